"""Beat's scheduler. It only wakes the workers, who ask Postgres what is due, so it reads no calendar clock."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog
from celery.beat import Scheduler

AT_START = ("sweep", "expire")
"""Beat may be restarted sooner than an interval, and old text must go all the same."""

log = structlog.get_logger()


class SteadyScheduler(Scheduler):
    def __init__(self, *args: Any, schedule_filename: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sign_of_life = schedule_filename
        self._broker: Any = None
        self._entries: dict[str, Any] = dict(self.app.conf.beat_schedule)
        started = time.monotonic()
        self._due = {name: started + (name not in AT_START) * each["schedule"] for name, each in self._entries.items()}

    def setup_schedule(self) -> None:
        pass

    def tick(self, *_: Any, **__: Any) -> float:
        """Send what is due, and return the seconds until the next."""
        for name, entry in self._entries.items():
            if self._due[name] <= time.monotonic():
                self._due[name] = time.monotonic() + (entry["schedule"] if self._send(entry["task"]) else 1)
        return max(min(self._due.values()) - time.monotonic(), 0.001)

    def sync(self) -> None:
        """Touch the schedule file, which holds nothing. Beat calls this every three minutes."""
        if self._sign_of_life:
            with suppress(OSError):
                Path(self._sign_of_life).touch()

    def _send(self, task: str) -> bool:
        try:
            self._broker = self._broker or self.app.connection_for_write().ensure_connection(max_retries=0)
            # So that wake-ups do not pile up while no worker runs.
            queue = self.app.conf.task_default_queue
            newest = self._broker.default_channel.client.lrange(queue, -len(self._entries) - 1, -1)
            if not any(f'"task": {json.dumps(task)}'.encode() in message for message in newest):
                self.app.send_task(task, connection=self._broker, retry=False)
        except Exception:
            if self._broker:
                self._broker.collect()
            self._broker = None
            log.warning("Redis is away; beat will try again", exc_info=True)
            return False
        return True
