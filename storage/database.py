"""The connection pool. Open it in the process that uses it, never before a fork."""

import math
import select
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Any, Self
from uuid import uuid4

import psycopg
from psycopg.rows import DictRow
from psycopg_pool import ConnectionPool

from storage.connection import CONNECT_SECONDS as CONNECT_SECONDS
from storage.connection import ReadOnly, WatchedConnection, options_for
from storage.migrate import due_migrations, migrate
from storage.requirements import UnfitDatabase, check_server, naming_missing_rights

Connection = psycopg.Connection[DictRow]
Row = DictRow

POOL_SECONDS = 30
RECONNECT_SECONDS = 4
READ_ONLY_SECONDS = 0.5
"""How long read-only connections are kept. They go on serving reads, and are not made again for each refused write."""
ONLY_IF_ASKED = 2**62
BATCH_ROWS = 1000


class MigrationsDue(UnfitDatabase):
    def __init__(self) -> None:
        super().__init__(
            "the database has not been migrated to this release",
            "Stop any process of an earlier release, and run `factfold migrate`",
        )


class Database:
    def __init__(
        self,
        url: str,
        *,
        connections: int = 4,
        frozen_after: float = 0,
        lock_patience: float = 0,
        prepared: bool = False,
        may_migrate: bool = True,
    ) -> None:
        """Check the server, migrate it or raise MigrationsDue, and open the pool.

        If they are set, Postgres ends a transaction that is idle for `frozen_after` seconds, and a statement that has
        waited `lock_patience` seconds for a lock raises LockNotAvailable.
        """
        # A direct connection first: its error names the cause, where the pool would only time out.
        with WatchedConnection.open(url) as connection:
            make_ready(connection, may_migrate=may_migrate)
            self._shares_sessions = connection.shares_sessions()
        self._url = url
        # Compiling a plan takes longer than any of these queries run.
        self._settings = ["jit = off"]
        if frozen_after:
            self._settings.append(f"idle_in_transaction_session_timeout = {frozen_after * 1000:.0f}")
        if lock_patience:
            self._settings.append(f"lock_timeout = {lock_patience * 1000:.0f}")
        self._read_only_from: float | None = None
        self._recovery_seconds = frozen_after / 2
        self._recovered_at = -math.inf
        # A worker repeats its queries. A reader's have optional filters, and must be planned for their values.
        threshold = 2 if prepared else ONLY_IF_ASKED
        self._pool = ConnectionPool(
            url,
            connection_class=WatchedConnection,
            min_size=1,
            max_size=connections,
            # Whether a pooler carries prepared statements over depends on settings that its clients cannot read.
            kwargs=options_for(url) | {"prepare_threshold": None if self._shares_sessions else threshold},
            configure=self._configure,
            timeout=POOL_SECONDS,
            # The pool's pauses between tries double without limit, so it starts afresh.
            reconnect_timeout=RECONNECT_SECONDS,
            check=_check,
            open=True,
        )

    def connection(self, patience: float | None = None) -> AbstractContextManager[WatchedConnection]:
        if (since := self._read_only_from) is not None and time.monotonic() - since > READ_ONLY_SECONDS:
            self._read_only_from = None
            self._pool.drain()
        return self._pool.connection(patience)

    @contextmanager
    def transaction(self) -> Iterator[WatchedConnection]:
        with self.connection() as connection, connection.transaction():
            yield connection

    def check_writable(self, patience: float | None = None) -> None:
        """Raise an OperationalError unless a write would be taken now."""
        with self.connection(patience) as connection:
            if connection.is_read_only():
                self._note_outage(error := ReadOnly())
                raise error

    @property
    def is_recovering(self) -> bool:
        """Whether an outage is so recent that a living worker may not have renewed its leases yet."""
        return bool(self._recovery_seconds) and time.monotonic() < self._recovered_at + self._recovery_seconds

    @contextmanager
    def snapshot(self) -> Iterator[WatchedConnection]:
        """Open a read-only transaction in which all queries see one state."""
        with self.transaction() as connection:
            connection.execute("set transaction isolation level repeatable read, read only")
            yield connection

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _configure(self, connection: WatchedConnection) -> None:
        connection.introduce(self._url)
        if connection.is_read_only():
            self._note_outage(ReadOnly())
        elif self._recovered_at == math.inf:
            self._recovered_at = time.monotonic()
        if self._shares_sessions:
            connection.transaction_settings = "; ".join(f"set local {each}" for each in self._settings).encode()
        else:
            connection.execute("; ".join(f"set {each}" for each in self._settings).encode())
        connection.on_outage = self._note_outage

    def _note_outage(self, error: psycopg.Error) -> None:
        """Replace every connection, since they all lead where this one does."""
        self._recovered_at = math.inf
        if not isinstance(error, ReadOnly):
            self._pool.drain()
        elif self._read_only_from is None:
            self._read_only_from = time.monotonic()


def make_ready(connection: WatchedConnection, *, may_migrate: bool) -> None:
    """Refuse a server that cannot work. Then migrate it, or raise MigrationsDue."""
    check_server(connection)
    if not due_migrations(connection):
        return
    if not may_migrate:
        raise MigrationsDue
    with naming_missing_rights(connection):
        migrate(connection)


def one(cursor: psycopg.Cursor[DictRow]) -> dict[str, Any]:
    """Return the row of a query that always has one."""
    (row,) = cursor.fetchall()
    return row


def in_batches(connection: Connection, query: bytes, parameters: Mapping[str, object]) -> Iterator[list[Row]]:
    """Stream a query's rows inside a transaction, which may change them between batches without changing the result."""
    with connection.cursor(f"batches_{uuid4().hex}") as cursor:
        cursor.execute(query, parameters)
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield rows


def now(connection: Connection) -> datetime:
    """Read the server's clock, which all workers share."""
    moment: datetime = one(connection.execute("select clock_timestamp() as now"))["now"]
    return moment


def _check(connection: Connection) -> None:
    """Test a connection only if the server has written to it or closed it, which saves a round trip."""
    waiting = select.poll()
    waiting.register(connection.fileno(), select.POLLIN)
    if waiting.poll(0):
        ConnectionPool.check_connection(connection)
