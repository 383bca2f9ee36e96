"""The work queue: windows that are ready, leased, done or parked."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from uuid import UUID, uuid4

from storage import windows
from storage.database import Connection, one
from storage.named_queries import composed, fragments, load

SQL = load("queue")

MAX_ATTEMPTS = 3
MAX_SERVER_ERRORS = 4
PACK_TURNS = 100
"""The most turns in a pack, so that their claims fit in one reply."""


@dataclass(frozen=True, slots=True)
class Lease:
    """A hold on a pack: the windows of one tenant and one audience that go into one call."""

    tenant: str
    window_ids: tuple[int, ...]
    token: UUID
    attempts: int
    stalls: int
    """Attempts and server errors count only against a window that is alone."""

    @property
    def scope(self) -> dict[str, object]:
        return {"tenant": self.tenant, "windows": list(self.window_ids), "token": self.token}

    @property
    def is_pack(self) -> bool:
        return len(self.window_ids) > 1

    @property
    def is_last_attempt(self) -> bool:
        return not self.is_pack and (self.attempts >= MAX_ATTEMPTS or self.stalls + 1 >= MAX_SERVER_ERRORS)

    def of(self, window_ids: Iterable[int]) -> "Lease":
        return replace(self, window_ids=tuple(window_ids))


def lease_next(
    connection: Connection,
    duration: timedelta,
    only_live: bool = False,
    tenants: Collection[str] | None = None,
    pack_bytes: int = 0,
) -> Lease | None:
    """Take the most urgent window, with others up to that much text. This counts an attempt, in case it is fatal."""
    token = uuid4()
    scope = {"duration": duration, "only_live": only_live, "token": token, "turns": PACK_TURNS, "bytes": pack_bytes}
    for tenant in connection.execute(SQL["tenants_in_turn"], scope | _among(tenants)).fetchall():
        # One transaction and one round trip. Leases that ran side by side would each get a part of the same pack.
        with connection.pipeline():
            connection.execute(SQL["lock_leasing"], tenant)
            leased = connection.execute(SQL["lease"], scope | tenant)
        if rows := leased.fetchall():
            ids = tuple(sorted(row["id"] for row in rows))
            return Lease(tenant["tenant"], ids, token, rows[0]["attempts"], rows[0]["stalls"])
    return None


def renew(connection: Connection, lease: Lease, duration: timedelta) -> None:
    connection.execute(_query("renew"), lease.scope | {"duration": duration})


def hold(connection: Connection, lease: Lease) -> set[int]:
    """Lock the windows until the transaction ends, and return those still held. Nothing may be written for another."""
    return {row["id"] for row in connection.execute(SQL["hold"], lease.scope)}


def complete(connection: Connection, lease: Lease, claims: Mapping[int, int], extractor: str) -> None:
    """Mark some of a lease's windows as done, each with its number of claims."""
    scope = lease.of(claims).scope | {"claims": list(claims.values()), "extractor": extractor}
    connection.execute(_query("complete"), scope)


def release(connection: Connection, lease: Lease, pack_limit: int | None = None) -> None:
    """Put windows back in the queue without counting the attempt. Their next call may be limited to so many windows."""
    if lease.window_ids:
        _leave(connection, lease, "ready", None, None, pack_limit)


def record_server_error(connection: Connection, lease: Lease, error: str) -> str:
    """Count a server error against a window, and release it. After too many, split or park it."""
    connection.execute(_query("record_server_error"), lease.scope)
    if lease.stalls + 1 >= MAX_SERVER_ERRORS:
        return fail(connection, lease, error, for_good=True)
    _leave(connection, lease, "ready", None, None, pack_limit=1, keep_place=False)
    return "retried"


def fail(connection: Connection, lease: Lease, error: str, *, for_good: bool = False) -> str:
    """Halve a pack. Retry a window that was alone, or else split it, or else park its one turn. Returns which."""
    if lease.is_pack:
        release(connection, lease, pack_limit=(len(lease.window_ids) + 1) // 2)
        return "halved"
    if lease.attempts < MAX_ATTEMPTS and not for_good:
        _leave(connection, lease, "ready", lease.attempts, error, keep_place=False)
        return "retried"
    if one(connection.execute(SQL["hold"], lease.scope))["turns"] == 1:
        _leave(connection, lease, "parked", lease.attempts, error, keep_place=False)
        return "parked"
    # The halves start one attempt down, which bounds what a model that always fails can cost.
    _leave(connection, lease, "ready", 1, error, keep_place=False)
    windows.split(connection, lease.tenant, *lease.window_ids)
    return "split"


def expired(connection: Connection) -> list[Lease]:
    return [Lease(window_ids=tuple(row.pop("ids")), **row) for row in connection.execute(SQL["expired"])]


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


def _leave(
    connection: Connection,
    lease: Lease,
    state: str,
    attempts: int | None,
    error: str | None,
    pack_limit: int | None = 1,
    *,
    keep_place: bool = True,
) -> None:
    changes = {"state": state, "attempts": attempts, "error": error, "pack_limit": pack_limit, "keep_place": keep_place}
    connection.execute(_query("leave"), lease.scope | changes)


@cache
def _query(name: str) -> bytes:
    return composed(SQL[name], **fragments(SQL, "held")).as_bytes()
