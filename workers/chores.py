"""Keep one tenant's trouble from stopping a background job that goes round all of them."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import structlog
from psycopg.errors import LockNotAvailable
from psycopg_pool import PoolTimeout

from pipeline.models.hosted_embedder import BudgetSpent
from pipeline.models.store import ModelUnavailable
from storage import chores
from storage.database import Database

TENANTS_AT_ONCE = 3

log = structlog.get_logger()


class Chore:
    """A job that a few threads do for different tenants, so that a slow tenant holds up only its own thread."""

    def __init__(self, name: str, database: Database, pause: float = 0) -> None:
        """A tenant for which the job fails is paused for `pause` seconds."""
        self._name = name
        self._database = database
        self._pause = pause
        self._paused_until: dict[str, float] = {}
        self._busy: set[str] = set()
        self._choosing = threading.Lock()

    def each_free(self, tenants: Iterable[str]) -> Iterator[str]:
        """Yield the tenants that no other thread is on, each held until the next. Stops if enough threads are busy."""
        free = (each for each in tenants if each not in self._busy)
        while True:
            with self._choosing:
                # Threads may share one iterator, so a tenant is taken from it only if it can be served.
                if len(self._busy) >= TENANTS_AT_ONCE or (tenant := next(free, None)) is None:
                    return
                self._busy.add(tenant)
            try:
                yield tenant
            finally:
                self._busy.remove(tenant)

    def is_paused(self, tenant: str) -> bool:
        return time.monotonic() < self._paused_until.get(tenant, 0)

    @contextmanager
    def attempt(self, tenant: str) -> Iterator[None]:
        """Do one tenant's part, and record whether it failed. A later round finds what is left in Postgres."""
        failure = None
        with structlog.contextvars.bound_contextvars(tenant=tenant):
            try:
                yield
            except (LockNotAvailable, BudgetSpent) as error:
                log.debug(f"{self._name} put off", cause=type(error).__name__)
                return
            except PoolTimeout:
                raise  # Postgres is away, for the other tenants too.
            except ModelUnavailable as error:
                log.warning(f"{self._name} paused", reason=(failure := str(error)))
            except Exception as error:
                log.exception(f"{self._name} failed")
                failure = type(error).__name__  # Its message may quote chat.
        if failure:
            self._paused_until[tenant] = time.monotonic() + self._pause
        with self._database.connection() as connection:
            chores.note(connection, tenant, self._name, failure)
