"""A connection that tells an outage from a slow statement, and that works through a pooler in transaction mode."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import (
    ActiveSqlTransaction,
    ConnectionTimeout,
    IdleInTransactionSessionTimeout,
    ReadOnlySqlTransaction,
)
from psycopg.pq import TransactionStatus
from psycopg.rows import DictRow, dict_row

from storage.named_queries import load
from storage.priority import priority

SQL = load("connection")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
SILENCE_SECONDS: float = 5
"""A statement that is silent for this long is asked after, over a new connection that has as long to answer."""
QUEUED_SECONDS = 120
"""How long a pooler that still lets clients in may leave that question in its queue."""
_DEFAULTS = {
    "connect_timeout": CONNECT_SECONDS,
    # The kernel would otherwise take from 15 minutes to two hours to find that a host is gone.
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
}


class ReadOnly(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("the database is read-only, as a standby is, or a primary during a failover")


class Frozen(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("the database, its pooler or the network has stopped answering")


def is_outage(error: psycopg.Error) -> bool:
    """Whether the server could take no statement, as opposed to refusing this one."""
    return isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(("08", "57P"))


def options_for(url: str) -> dict[str, Any]:
    """Return the arguments of `connect`, leaving alone what the URL sets."""
    given = conninfo_to_dict(url)
    defaults = _DEFAULTS | ({"target_session_attrs": "read-write"} if "," in str(given.get("host")) else {})
    ours = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": None, "client_encoding": "UTF8"}
    return {name: value for name, value in defaults.items() if name not in given} | ours


class WatchedConnection(psycopg.Connection[DictRow]):
    """Raises ReadOnly and Frozen, which are OperationalErrors like every other outage."""

    url: str | None = None
    """Where to ask after a silent statement. Without it, silence alone counts as an outage."""
    backend: int | None = None
    """The server's process, unless a pooler is in between."""
    transaction_settings = b""
    """Statements that begin every transaction, where a session's settings would reach other clients."""
    on_outage: Callable[[psycopg.Error], None] | None = None

    @classmethod
    def open(cls, url: str) -> Self:
        """Connect outside any pool, in autocommit mode."""
        connection = cls.connect(url, **options_for(url))
        try:
            connection.introduce(url)
        except BaseException:
            connection.close()
            raise
        return connection

    def introduce(self, url: str) -> None:
        """Start watching a new connection, and set the formats that the driver reads."""
        self.url = url
        self.execute(SQL["set_formats"])
        if self.server_process() == self.info.backend_pid:
            self.backend = self.info.backend_pid

    def server_process(self) -> int:
        return int(self.execute(SQL["process"]).fetchall()[0]["pid"])

    def is_read_only(self) -> bool:
        return bool(self.execute(SQL["is_read_only"]).fetchall()[0]["is_read_only"])

    def shares_sessions(self) -> bool:
        """Whether a pooler in transaction mode is in between: it moves a client, or gives two the same process."""
        if self.backend or not self.url:
            return False
        with self.open(self.url) as other:
            seen = {(each is self, each.server_process()) for each in (self, self, other) * 4}
        return len(seen) != 2 or len({process for _, process in seen}) != 2

    @contextmanager
    def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> Iterator[psycopg.Transaction]:
        lacks_settings = self._lacks_settings()
        with super().transaction(savepoint_name, force_rollback) as transaction:
            if lacks_settings:
                super().execute(self.transaction_settings)
            yield transaction

    @contextmanager
    def pipeline(self) -> Iterator[psycopg.Pipeline]:
        # Its statements share one transaction, so `execute` must not give each its own.
        with self.transaction() if self._lacks_settings() else nullcontext(), super().pipeline() as pipeline:
            yield pipeline

    def execute(self, *arguments: Any, **options: Any) -> psycopg.Cursor[DictRow]:
        if self._lacks_settings():
            # A few statements, such as `create index concurrently`, refuse to run in a transaction.
            with suppress(ActiveSqlTransaction), self.transaction():
                return super().execute(*arguments, **options)
        return super().execute(*arguments, **options)

    def wait(self, gen: PQGen[Result], *arguments: Any, **options: Any) -> Result:
        """Wait for the server. Everything that psycopg sends or receives passes through here."""
        priority.before_query()
        try:
            try:
                return super().wait(self._watched(gen), *arguments, **options)
            except ReadOnlySqlTransaction as refusal:
                raise ReadOnly from refusal
            except IdleInTransactionSessionTimeout as ending:
                raise Frozen from ending
        except psycopg.Error as error:
            if isinstance(error, Frozen):
                self.pgconn.finish()
            if self.on_outage and is_outage(error):
                self.on_outage(error)
            raise

    def _lacks_settings(self) -> bool:
        return bool(self.transaction_settings) and self.pgconn.transaction_status == TransactionStatus.IDLE

    def _watched(self, steps: PQGen[Result]) -> PQGen[Result]:
        """Pass on psycopg's steps, which it resumes ten times a second even if the socket is not ready."""
        try:
            wanted = next(steps)
            heard_at = asked_at = time.monotonic()
            doubts = 0
            while True:
                if ready := (yield wanted):
                    heard_at = asked_at = time.monotonic()
                    doubts = 0
                elif time.monotonic() - asked_at > SILENCE_SECONDS:
                    # One doubt is not enough, since the answer may be on its way.
                    doubts = 0 if self._may_be_working(time.monotonic() - heard_at) else doubts + 1
                    if doubts == 2 or not self.url:
                        raise Frozen
                    asked_at = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as end:
            result: Result = end.value
            return result

    def _may_be_working(self, silent_for: float) -> bool:
        """Ask over a new connection whether the server is still at work on this one's statement."""
        if not self.url:
            return False
        options: dict[str, Any] = options_for(self.url) | {"connect_timeout": math.ceil(SILENCE_SECONDS)}
        try:
            with WatchedConnection.connect(self.url, **options) as asking:
                found = asking.execute(SQL["working"], {"backend": self.backend}).fetchall()
        except ConnectionTimeout:
            return False
        except Frozen:
            return self.backend is None and silent_for < QUEUED_SECONDS
        except psycopg.OperationalError:
            return True  # A refusal, such as of one connection too many, says nothing about the statement.
        return bool(found) or self.backend is None
