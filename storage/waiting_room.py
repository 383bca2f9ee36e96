"""Limit how many of a process's connections wait for tenants' locks, however many tenants are locked."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from psycopg.errors import LockNotAvailable, QueryCanceled

from storage.database import CONNECT_SECONDS, Connection

CANCEL_AGAIN_SECONDS = 0.1
"""Postgres ignores a cancellation that arrives before its statement."""

current: ContextVar["WaitingRoom | None"] = ContextVar("waiting_room", default=None)


class WaitingRoom:
    """When it is full, the longest wait gives way to a new one. So a lock that is held briefly is still waited for."""

    def __init__(self, seats: int) -> None:
        self.seats = seats
        self._waiting: list[Connection] = []
        self._changed = threading.Condition()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Have every wait for a tenant's lock in this context take a seat. It may then raise LockNotAvailable."""
        earlier = current.set(self)
        try:
            yield
        finally:
            current.reset(earlier)

    @contextmanager
    def seat(self, connection: Connection) -> Iterator[None]:
        with self._changed:
            while len(self._waiting) >= self.seats:
                # Its thread cannot leave meanwhile, so this reaches no later statement.
                self._waiting[0].cancel_safe(timeout=CONNECT_SECONDS)
                self._changed.wait(CANCEL_AGAIN_SECONDS)
            self._waiting.append(connection)
        try:
            yield
        except QueryCanceled:
            raise LockNotAvailable("the tenant is locked by other work") from None
        finally:
            with self._changed:
                self._waiting.remove(connection)
                self._changed.notify_all()
