"""Hold leases for as long as their work takes, and recover those whose worker has gone."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import structlog
from psycopg.errors import LockNotAvailable

from pipeline.models.heartbeat import start_heartbeat
from storage import locks, queue
from storage.database import Connection, Database
from storage.queue import Lease

log = structlog.get_logger()


class LeaseKeeper:
    """The leases of one worker process. Given `tenants`, it takes only their windows."""

    def __init__(self, database: Database, duration: timedelta, tenants: Collection[str] | None = None) -> None:
        self._database = database
        self._duration = duration
        self._tenants = tenants
        self._held: set[Lease] = set()
        self._stopped = start_heartbeat(database, duration, self._renew)

    @contextmanager
    def next_lease(self, only_live: bool = False, pack_bytes: int = 0) -> Iterator[Lease | None]:
        lease = None
        if not self._stopped.is_set():
            with self._database.connection() as connection:
                lease = queue.lease_next(connection, self._duration, only_live, self._tenants, pack_bytes)
        if lease is None:
            yield None
            return
        self._held.add(lease)
        try:
            yield lease
        finally:
            self._held.discard(lease)

    @property
    def is_stopped(self) -> bool:
        return self._stopped.is_set()

    def stop(self) -> None:
        """Hand back what is held, so that a shutdown costs neither an attempt nor the wait for expiry."""
        self._stopped.set()
        for lease in list(self._held):
            with self._database.connection() as connection:
                queue.release(connection, lease)

    def _renew(self, connection: Connection) -> None:
        for lease in list(self._held):
            queue.renew(connection, lease, self._duration)


def recover_expired(database: Database, tenants: Collection[str] | None = None) -> None:
    """Put back the windows whose leases have run out. Those of a tenant that stays locked wait for the next call."""
    if database.is_recovering:
        return
    with database.connection() as connection:
        expired = [lease for lease in queue.expired(connection) if tenants is None or lease.tenant in tenants]
    for lease in expired:
        with suppress(LockNotAvailable), database.transaction() as connection:
            locks.lock_shared(connection, lease.tenant)
            if queue.hold(connection, lease):
                action = queue.fail(connection, lease, "its worker stopped without finishing")
                log.warning("lease expired", tenant=lease.tenant, windows=lease.window_ids, action=action)
