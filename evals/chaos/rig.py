"""Real workers, two beats and an API on a stand, with the means to hurt each."""

import random
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta

import httpx2
import psutil
import psycopg
from redis import Redis

from evals.chaos.chat import Record
from evals.chaos.pooler import Pooler
from evals.chaos.sender import Sender
from evals.harness import Harness, wait_until
from evals.scripted_model import Request, Response, completion, cut_json, default_script, delayed, status_error
from factfold.embedded.daemons import Daemon
from factfold.embedded.endpoints import LOOPBACK, choose_endpoint
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.processes import is_alive
from factfold.embedded.redis import ensure_redis

LEASE_SECONDS = 2
TIMEOUT_SECONDS = 2
WORKERS = 2
LONGEST_CALL_SECONDS = 0.4
FAILOVER_SECONDS = 0.4
FREEZES_TO_AN_ABANDONMENT = 20
LAST_WORDS_CHARACTERS = 5000
VARIABLES = {
    "FACTFOLD_EMBEDDER": "none",
    "FACTFOLD_LEASE_SECONDS": str(LEASE_SECONDS),
    "FACTFOLD_LLM_TIMEOUT": str(TIMEOUT_SECONDS),
}


class MoodyModel:
    def __init__(self, seed: int, longest_call: float) -> None:
        self._chance = random.Random(seed)
        self._longest_call = longest_call
        self._next: deque[Response] = deque()

    def __call__(self, request: Request) -> Response:
        with suppress(IndexError):
            return self._next.popleft()
        return delayed(self._chance.uniform(0, self._longest_call), default_script(request))

    def fault(self, response: Response) -> Callable[[], None]:
        return lambda: self._next.append(response)


class Rig:
    def __init__(
        self,
        home: Harness,
        model: MoodyModel,
        seed: int,
        *,
        unfenced: bool = False,
        step_clock: Callable[[], None] = lambda: None,
    ) -> None:
        self._home = home
        self._chance = random.Random(seed)
        self._options = ["--include=evals.chaos.unfenced"] * unfenced
        self._replacing_api = threading.Lock()
        self._thawing: list[threading.Timer] = []
        (issued,) = home.run("token", "create", "--scope", "write", "--scope", "read")
        self._headers = {"Authorization": f"Bearer {issued['token']}"}
        self._port = choose_endpoint(home.folder).port
        self.sender = Sender(ensure_redis(home.settings))
        self._pooler, self._freezes = Pooler(home.database_url), 0
        self._pooled = {"FACTFOLD_DATABASE_URL": self._pooler.url}
        assert self._pooler.url != home.database_url
        self._api = self._start_api()
        self._workers = [self._start_worker() for _ in range(WORKERS)]
        home.celery("beat")
        home.wait_for_workers(WORKERS)
        # Each with its share of a hundred faults. Those that start a process take seconds, and so are rarer.
        self.faults: dict[str, tuple[int, Callable[[], object]]] = {
            "Postgres read-only": (8, self._fail_over_postgres),
            "Redis a replica": (10, self._fail_over_redis),
            "the pooler frozen": (6, self._freeze_pooler),
            "a step of Postgres's clock": (14, lambda: self._step_clock(step_clock)),
            "a worker killed": (3, self._kill_worker),
            "a worker frozen past its lease": (5, self._freeze_worker),
            "the API killed": (2, self._kill_api),
            "Redis flushed of all but turns": (12, self.sender.flush_all_but_turns),
            "Redis restarted": (5, lambda: self._restart("redis", signal.SIGKILL)),
            # Its immediate shutdown: the next start has to replay the log.
            "Postgres restarted": (3, lambda: self._restart("postgres", signal.SIGQUIT)),
            "a model timeout": (8, model.fault(delayed(2 * TIMEOUT_SECONDS, completion("{}")))),
            "a rate limit": (8, model.fault(status_error(429, retry_after=1))),
            "a refusal": (8, model.fault(completion(None, refusal="No."))),
            "cut JSON": (8, model.fault(cut_json())),
        }

    def storm(self, count: int) -> list[str]:
        """Choose this many faults, with one of each kind before any comes twice."""
        more = [name for name, (share, _) in self.faults.items() for _ in range(share - 1)]
        self._chance.shuffle(more)
        chosen = ([*self.faults, *more] * (count // 100 + 1))[:count]
        self._chance.shuffle(chosen)
        return chosen

    def client(self) -> httpx2.Client:
        return httpx2.Client(
            base_url=f"http://127.0.0.1:{self._port}", headers=self._headers, trust_env=False, timeout=90
        )

    def deliver(self, http: httpx2.Client, records: Sequence[Record]) -> None:
        """As a bot would: again and again, until it is acknowledged, and never after."""

        def is_acknowledged() -> bool:
            self.keep_api_running()
            return offer(http, records) == 200

        wait_until(is_acknowledged, 300)

    def thaw(self) -> None:
        for timer in self._thawing:
            timer.join()

    def check_survivors(self) -> None:
        """Fail, with the end of its log, if a worker has exited or Postgres has crashed without being made to."""
        if "was terminated by signal" in (log := Daemon(self._home.settings.home, "postgres").log.read_text()):
            raise SystemExit(f"Postgres crashed by itself:\n{log[-LAST_WORDS_CHARACTERS:]}")
        for worker in self._workers:
            if worker.poll() is not None:
                last_words = self._home.log(worker).read_text()[-LAST_WORDS_CHARACTERS:]
                raise SystemExit(f"A worker exited by itself, with status {worker.returncode}:\n{last_words}")

    def _start_api(self) -> psutil.Popen:
        return self._home.start(*self._home.command("serve", "--port", self._port), **self._pooled)

    def _start_worker(self) -> psutil.Popen:
        return self._home.celery("worker", *self._options, **self._pooled)

    def keep_api_running(self) -> None:
        """As a supervisor would, since the API exits if it starts while Postgres is away."""
        with self._replacing_api:
            if self._api.poll() is not None:
                self._api = self._start_api()

    def _kill_api(self) -> None:
        with self._replacing_api:
            self._api.kill()
            self._api.wait()
            self._api = self._start_api()

    def _kill_worker(self) -> None:
        victim = self._workers.pop(0)
        victim.kill()
        victim.wait()
        self._workers.append(self._start_worker())

    def _freeze_worker(self) -> None:
        def resume() -> None:
            with suppress(psutil.NoSuchProcess):
                victim.resume()

        victim = self._chance.choice(self._workers)
        victim.suspend()
        self._thawing.append(threading.Timer(2.5 * LEASE_SECONDS, resume))
        self._thawing[-1].start()

    def _fail_over_postgres(self) -> None:
        """End every session. Those that begin in the next moment stay read-only for good, as on a demoted primary."""
        with psycopg.connect(self._home.database_url, autocommit=True) as admin:
            admin.execute("alter database factfold set default_transaction_read_only = on")
            others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
            admin.execute(f"select pg_terminate_backend(pid) {others}")
            time.sleep(FAILOVER_SECONDS)
            admin.execute("alter database factfold reset default_transaction_read_only")

    def _fail_over_redis(self) -> None:
        # Its primary never answers, so it keeps its data.
        with socket.create_server((LOOPBACK, 0)) as primary, Redis.from_url(ensure_redis(self._home.settings)) as redis:
            redis.replicaof(*primary.getsockname())
            time.sleep(FAILOVER_SECONDS)
            redis.replicaof("NO", "ONE")

    def _step_clock(self, step: Callable[[], None]) -> None:
        with psycopg.connect(self._home.database_url, autocommit=True) as connection:
            ((before,),) = connection.execute("select now()")
            step()
            ((after,),) = connection.execute("select now()")
        assert abs(after - before) > timedelta(hours=1), "the step did not reach Postgres"

    def _freeze_pooler(self) -> None:
        self._pooler.freeze(self._chance.uniform(0, LEASE_SECONDS))
        if self._freezes % FREEZES_TO_AN_ABANDONMENT == 0:
            self._pooler.abandon()
        self._freezes += 1

    def _restart(self, kind: str, how: signal.Signals) -> None:
        server = Daemon(self._home.settings.home, kind).process()
        assert server
        server.send_signal(how)
        wait_until(lambda: not is_alive(server))
        time.sleep(self._chance.random() / 2)
        (ensure_redis if kind == "redis" else ensure_postgres)(self._home.settings)


def offer(http: httpx2.Client, records: Sequence[Record]) -> int | None:
    """The status, or None if there was no answer."""
    try:
        return http.post("/v1/turns", json={"turns": records}).status_code
    except httpx2.TransportError:
        return None
