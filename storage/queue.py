"""The work queue: windows that are ready, leased, done or parked."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from storage import windows
from storage.database import Connection, one
from storage.named_queries import load

SQL = load("queue")

MAX_ATTEMPTS = 3
MAX_STALLS = 4


@dataclass(frozen=True, slots=True)
class Lease:
    tenant: str
    window_id: int
    token: UUID
    attempts: int
    stalls: int

    @property
    def scope(self) -> dict[str, object]:
        return {"tenant": self.tenant, "window": self.window_id, "token": self.token}


def lease_next(connection: Connection, duration: timedelta, only_live: bool = False) -> Lease | None:
    """Take the most urgent window and count the attempt, so that one that kills its worker runs out of them too."""
    scope = {"duration": duration, "only_live": only_live}
    for tenant in connection.execute(SQL["tenants_in_turn"], scope).fetchall():
        if row := connection.execute(SQL["lease"], scope | tenant).fetchone():
            return Lease(**row)
    return None


def renew(connection: Connection, lease: Lease, duration: timedelta) -> None:
    connection.execute(SQL["renew"], lease.scope | {"duration": duration})


def hold(connection: Connection, lease: Lease) -> bool:
    """Lock the window until the transaction ends. False if the lease has passed on: then nothing may be written."""
    return connection.execute(SQL["hold"], lease.scope).fetchone() is not None


def complete(connection: Connection, lease: Lease, claims: int = 0) -> None:
    connection.execute(SQL["complete"], lease.scope | {"claims": claims})


def give_back(connection: Connection, lease: Lease) -> None:
    """The window was not at fault, so the attempt is returned."""
    _leave(connection, lease, "ready", lease.attempts - 1, None)


def stall(connection: Connection, lease: Lease, error: str) -> str:
    """The server failed on this window. That costs no attempt, but cannot go on for ever."""
    connection.execute(SQL["stall"], lease.scope)
    if lease.stalls + 1 >= MAX_STALLS:
        return fail(connection, lease, error, for_good=True)
    give_back(connection, lease)
    return "retried"


def fail(connection: Connection, lease: Lease, error: str, *, for_good: bool = False) -> str:
    """Retry the window, or else split it, or else park its one turn. Returns which."""
    if lease.attempts < MAX_ATTEMPTS and not for_good:
        _leave(connection, lease, "ready", lease.attempts, error)
        return "retried"
    if one(connection.execute(SQL["hold"], lease.scope))["turns"] == 1:
        _leave(connection, lease, "parked", lease.attempts, error)
        return "parked"
    # The halves start one attempt down, which bounds what a model that always fails can cost.
    _leave(connection, lease, "ready", 1, error)
    windows.split(connection, lease.tenant, lease.window_id)
    return "split"


def expired(connection: Connection) -> list[Lease]:
    return [Lease(**row) for row in connection.execute(SQL["expired"])]


def unpark(connection: Connection, tenant: str) -> int:
    """Returns the number of turns put back."""
    return sum(row["turns"] for row in connection.execute(SQL["unpark"], {"tenant": tenant}))


def ready_count(connection: Connection, at_most: int) -> int:
    return int(one(connection.execute(SQL["ready_count"], {"limit": at_most}))["count"])


@dataclass(frozen=True, slots=True)
class Backlog:
    """In turns."""

    pending: int
    parked: int

    @property
    def unfinished(self) -> bool:
        return bool(self.pending or self.parked)


def backlog(connection: Connection, tenants: Collection[str]) -> Backlog:
    return Backlog(**one(connection.execute(SQL["backlog"], {"tenants": list(tenants)})))


def deferred(connection: Connection, tenants: Collection[str]) -> int:
    """The pending turns that wait for their tenant's budget."""
    return int(one(connection.execute(SQL["deferred"], {"tenants": list(tenants)}))["turns"])


def _leave(connection: Connection, lease: Lease, state: str, attempts: int, error: str | None) -> None:
    connection.execute(SQL["leave"], lease.scope | {"state": state, "attempts": attempts, "error": error})
