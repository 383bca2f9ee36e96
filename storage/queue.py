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
MAX_SERVER_ERRORS = 4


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


def lease_next(
    connection: Connection, duration: timedelta, only_live: bool = False, tenants: Collection[str] | None = None
) -> Lease | None:
    """Take the most urgent window and count the attempt, so that one that kills its worker runs out of them too."""
    scope: dict[str, object] = {"duration": duration, "only_live": only_live}
    for tenant in connection.execute(SQL["tenants_in_turn"], scope | _among(tenants)).fetchall():
        if row := connection.execute(SQL["lease"], scope | tenant).fetchone():
            return Lease(**row)
    return None


def renew(connection: Connection, lease: Lease, duration: timedelta) -> None:
    connection.execute(SQL["renew"], lease.scope | {"duration": duration})


def hold(connection: Connection, lease: Lease) -> bool:
    """Lock the window until the transaction ends. False if the lease is lost, and then nothing may be written."""
    return connection.execute(SQL["hold"], lease.scope).fetchone() is not None


def complete(connection: Connection, lease: Lease, claims: int = 0, extractor: str | None = None) -> None:
    connection.execute(SQL["complete"], lease.scope | {"claims": claims, "extractor": extractor})


def release(connection: Connection, lease: Lease) -> None:
    """Put the window back in the queue without counting the attempt."""
    _leave(connection, lease, "ready", lease.attempts - 1, None)


def record_server_error(connection: Connection, lease: Lease, error: str) -> str:
    """Count a server error against the window, and release it. After too many, split or park it."""
    connection.execute(SQL["record_server_error"], lease.scope)
    if lease.stalls + 1 >= MAX_SERVER_ERRORS:
        return fail(connection, lease, error, for_good=True)
    release(connection, lease)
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
    """Queue the parked windows again, and return the number of their turns."""
    return sum(row["turns"] for row in connection.execute(SQL["unpark"], {"tenant": tenant}))


def ready_count(connection: Connection, at_most: int, tenants: Collection[str] | None = None) -> int:
    return int(one(connection.execute(SQL["ready_count"], {"limit": at_most} | _among(tenants)))["count"])


@dataclass(frozen=True, slots=True)
class Backlog:
    """How many turns wait to be extracted, and how many were given up on."""

    pending: int
    parked: int

    @property
    def unfinished(self) -> bool:
        return bool(self.pending or self.parked)


def backlog(connection: Connection, tenants: Collection[str]) -> Backlog:
    return Backlog(**one(connection.execute(SQL["backlog"], {"tenants": list(tenants)})))


def deferred(connection: Connection, tenants: Collection[str]) -> int:
    """Count the pending turns that wait for their tenant's budget."""
    return int(one(connection.execute(SQL["deferred"], {"tenants": list(tenants)}))["turns"])


def _among(tenants: Collection[str] | None) -> dict[str, object]:
    return {"tenants": None if tenants is None else list(tenants)}


def _leave(connection: Connection, lease: Lease, state: str, attempts: int, error: str | None) -> None:
    connection.execute(SQL["leave"], lease.scope | {"state": state, "attempts": attempts, "error": error})
