"""Hold leases for as long as their work takes, and recover those whose worker has gone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import psycopg
import structlog

from storage import locks, queue
from storage.database import Database
from storage.queue import Lease

log = structlog.get_logger()


class LeaseKeeper:
    """The leases of one worker process."""

    def __init__(self, database: Database, duration: timedelta) -> None:
        self._database = database
        self._duration = duration
        self._held: set[Lease] = set()
        self._stopped = threading.Event()
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    @contextmanager
    def next_lease(self, only_live: bool = False) -> Iterator[Lease | None]:
        lease = None
        if not self._stopped.is_set():
            with self._database.connection() as connection:
                lease = queue.lease_next(connection, self._duration, only_live)
        if lease is None:
            yield None
            return
        self._held.add(lease)
        try:
            yield lease
        finally:
            self._held.discard(lease)

    def stop(self) -> None:
        """Hand back what is held, so that a shutdown costs neither an attempt nor the wait for expiry."""
        self._stopped.set()
        for lease in list(self._held):
            with self._database.connection() as connection:
                queue.give_back(connection, lease)

    def _keep_renewing(self) -> None:
        while not self._stopped.wait(self._duration.total_seconds() / 4):
            try:
                for lease in list(self._held):
                    with self._database.connection() as connection:
                        queue.renew(connection, lease, self._duration)
            except psycopg.Error as error:
                log.warning("leases not renewed", error=type(error).__name__)


def recover_expired(database: Database) -> None:
    with database.connection() as connection:
        expired = queue.expired(connection)
    for lease in expired:
        with database.transaction() as connection:
            locks.share_tenant(connection, lease.tenant)
            if queue.hold(connection, lease):
                action = queue.fail(connection, lease, "its worker stopped without finishing")
                log.warning("lease expired", tenant=lease.tenant, window=lease.window_id, action=action)
