"""What the benchmarks share: a home of their own, the installed program, and made-up chat."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil

from factfold.embedded.home import stop_all
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis
from pipeline.ingest.claims import BATCH_CLAIMS, Remembered, remember_batch
from pipeline.ingest.turns import BATCH_RECORDS, Stored, batches, store_batch
from pipeline.records.schemas import ClaimRecord, turn_or_deletion
from pipeline.window.assign import close_due_windows
from pipeline.window.breaks import BreakPolicy
from storage import queue
from storage.database import Database
from workers.celery import make_app
from workers.settings import Settings

WORDS = ("the", "a", "deploy", "is", "we", "lunch", "tomorrow", "anyone", "seen", "that", "thanks", "failing", "I")
STATED_KEYS = ("lives_in", "employer", "team", "likes", "uses", "owns")
START = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Harness:
    folder: Path
    settings: Settings
    database_url: str
    database: Database
    environment: dict[str, str]
    started: list[psutil.Popen]

    def command(self, *arguments: object) -> list[str]:
        return [str(Path(sys.executable).with_name("factfold")), *map(str, arguments)]

    def run(self, *arguments: object, **variables: str) -> list[dict[str, Any]]:
        done = subprocess.run(
            self.command(*arguments, "--json"), env=self.environment | variables, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"factfold {arguments[0]} failed: {done.stderr}")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def start(self, *command: object, **variables: str) -> psutil.Popen:
        """A process of one's own, on the home's servers. It ends with the harness."""
        servers = {"FACTFOLD_DATABASE_URL": self.database_url, "FACTFOLD_REDIS_URL": ensure_redis(self.settings)}
        with (self.folder / f"{len(self.started)}.log").open("w") as log:
            environment = self.environment | servers | variables
            self.started.append(psutil.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log))
        return self.started[-1]

    def log(self, process: psutil.Popen) -> Path:
        return self.folder / f"{self.started.index(process)}.log"

    def celery(self, kind: str, *options: str, **variables: str) -> psutil.Popen:
        name = f"{kind}-{len(self.started)}"
        own = [f"--schedule={self.folder / name}"] if kind == "beat" else [f"--hostname={name}", "--without-mingle"]
        return self.start(sys.executable, "-m", "celery", "-A", "workers", kind, *own, *options, **variables)

    def wait_for_workers(self, count: int) -> None:
        with make_app(Settings(redis_url=ensure_redis(self.settings))) as app:
            wait_until(lambda: len(app.control.ping(limit=count, timeout=0.5) or ()) >= count, 120)

    def cut(self, tenant: str) -> None:
        close_due_windows(self.database, tenant, BreakPolicy(), everything=True)

    def wake(self) -> None:
        """As `import` does, without waiting for beat."""
        self.send("factfold.sweep")

    def send(self, task: str, *arguments: str) -> None:
        with make_app(Settings(redis_url=ensure_redis(self.settings))) as app:
            app.send_task(task, arguments)

    def pending(self, tenant: str) -> int:
        with self.database.connection() as connection:
            return queue.backlog(connection, [tenant]).pending

    def file(self, records: Iterable[dict[str, Any]]) -> Path:
        path = self.folder / "records.jsonl"
        with path.open("w") as lines:
            lines.writelines(f"{json.dumps(record)}\n" for record in records)
        return path

    def store(self, tenant: str, records: Iterable[dict[str, Any]]) -> None:
        for _, batch in batches(map(turn_or_deletion, records), tenant, BATCH_RECORDS):
            store_batch(self.database, tenant, batch, Stored())

    def remember(self, tenant: str, records: Iterable[dict[str, Any]]) -> None:
        for _, batch in batches(map(ClaimRecord.model_validate, records), tenant, BATCH_CLAIMS):
            remember_batch(self.database, tenant, batch, Remembered())

    def sql(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.database.connection() as connection:
            cursor = connection.execute(query.encode(), parameters or None)
            return [tuple(row.values()) for row in cursor] if cursor.description else []


@contextmanager
def harness(disk: Path | None = None, /, **variables: str) -> Iterator[Harness]:
    """Nothing of the caller's own settings but the cache is used. `disk` is where the home goes."""
    for name in [name for name in os.environ if name.startswith(("FACTFOLD_", "OPENAI_")) and name != "FACTFOLD_CACHE"]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory(dir=disk) as home:
        settings = Settings(home=Path(home))
        ours = {"FACTFOLD_HOME": str(settings.home), "FACTFOLD_LOG_LEVEL": "WARNING"}
        started: list[psutil.Popen] = []
        try:
            url = ensure_postgres(settings)
            with Database(url) as database:
                yield Harness(Path(name), settings, url, database, os.environ | ours | variables, started)
        finally:
            for process in started:
                if process.poll() is None:
                    process.kill()
                    process.wait()
            stop_all(settings)


def made_up_turns(count: int, *, channels: int = 20, people: int = 500, first: int = 0) -> Iterator[dict[str, Any]]:
    """Make short turns quickly, for measuring storage. One in ten states a fact, as `default_script` reads."""
    chance = random.Random(first)
    for number in range(first, first + count):
        author = chance.randrange(people)
        chatter = " ".join(chance.choices(WORDS, k=chance.randint(2, 30)))
        statement = f"{chance.choice(STATED_KEYS)} = place {chance.randrange(1000)}"
        yield {
            "id": str(10**17 + number),
            "channel": f"C{chance.randrange(channels)}",
            "author": f"U{author}",
            "author_name": f"Member {author}",
            "ts": (START + timedelta(seconds=2 * number)).isoformat(),
            "text": statement if chance.random() < 0.1 else chatter,
        }


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def percentile(samples: Sequence[float], percent: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[percent - 1]


def wait_until(condition: Callable[[], object], patience: float = 1800) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {patience:g} s")
        time.sleep(0.2)
