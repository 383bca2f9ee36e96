"""A bot's side of Redis: a plain Celery app, and a look at what still waits."""

from collections.abc import Sequence

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis

from evals.chaos.chat import Record
from evals.harness import wait_until
from workers.broker import tasks_with_turns
from workers.celery import CONTROL_QUEUE, make_app
from workers.settings import Settings
from workers.transport import Channel

KEYS = (CONTROL_QUEUE, Channel.unacked_key, Channel.unacked_index_key)
# A flush that took those too would lose them, whatever the workers did.
FLUSH_ALL_BUT_TURNS = """
for _, key in ipairs(redis.call('KEYS', '*')) do
    if key:find(KEYS[1], 1, true) ~= 1 and key ~= KEYS[2] and key ~= KEYS[3] then redis.call('DEL', key) end
end
for _, task in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do
    if not task:find('factfold.ingest', 1, true) then redis.call('LREM', KEYS[1], 1, task) end
end
"""


class Sender:
    def __init__(self, url: str) -> None:
        self._url = url
        self._app = Celery(broker=url, set_as_current=False)

    def deliver(self, records: Sequence[Record]) -> None:
        """Until the broker accepts it, and never after."""

        def is_accepted() -> bool:
            try:
                self._app.send_task("factfold.ingest", ["default", records], queue=CONTROL_QUEUE, retry=False)
            except OperationalError:
                return False
            return True

        wait_until(is_accepted, 300)

    def waiting(self) -> int:
        with make_app(Settings(redis_url=self._url)) as app:
            return tasks_with_turns(app)

    def flush_all_but_turns(self) -> None:
        with Redis.from_url(self._url) as redis:
            redis.eval(FLUSH_ALL_BUT_TURNS, len(KEYS), *KEYS)
