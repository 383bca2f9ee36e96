"""The receivers of webhooks: how far each has got, who is delivering to it, and when it is tried again."""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from storage import tenants
from storage.database import Connection, Row
from storage.events import Log
from storage.named_queries import composed, fragments, load

SQL = load("webhooks")

TIMES = {
    "lease": timedelta(seconds=30),
    "first": timedelta(seconds=2),  # The first backoff, which doubles up to the longest.
    "longest": timedelta(hours=1),
    "pause": timedelta(minutes=1),  # Between two notices of skipped events.
    "stalled_after": tenants.STALLED_AFTER,
}


@dataclass(frozen=True, slots=True)
class Progress:
    """schema.sql says what each field means."""

    cursor: UUID
    backfill_from: datetime | None
    backfill_sent: int
    skipped_after: UUID | None
    skipped_because: Literal["backfill", "lost"] | None


@dataclass(frozen=True, slots=True)
class Lease:
    tenant: str
    id: str
    token: UUID
    url: str = field(repr=False)
    secret: str = field(repr=False)
    types: list[str]
    channel: str | None
    progress: Progress

    @property
    def scope(self) -> Row:
        return {"tenant": self.tenant, "id": self.id, "token": self.token} | TIMES


def add(connection: Connection, tenant: str, url: str, types: Sequence[str], channel: str | None) -> Row:
    """Add a receiver of what happens from now on, and return its id and secret."""
    tenants.register(connection, tenant)
    made = {"id": secrets.token_hex(6), "secret": f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"}
    wanted = {"tenant": tenant, "url": url, "types": list(types), "channel": channel}
    connection.execute(SQL["add"], made | wanted | {"cursor": Log(connection, tenant, channel).newest()})
    return made


def of_tenant(connection: Connection, tenant: str) -> list[Row]:
    query = composed(SQL["of_tenant"], **fragments(SQL, "with_state"))
    return connection.execute(query, {"tenant": tenant} | TIMES).fetchall()


def remove(connection: Connection, tenant: str, id_: str) -> bool:
    return connection.execute(SQL["remove"], {"tenant": tenant, "id": id_}).rowcount > 0


def due(connection: Connection) -> list[Row]:
    """List every tenant's receivers that have something to be sent now, the longest waiting first."""
    return connection.execute(SQL["due"], TIMES).fetchall()


def tenants_with_work(connection: Connection) -> list[str]:
    return sorted({row["tenant"] for row in due(connection)})


def lease(connection: Connection, tenant: str, id_: str) -> Lease | None:
    """Take a receiver that is due, unless another worker has."""
    row = connection.execute(SQL["lease"], {"tenant": tenant, "id": id_} | TIMES).fetchone()
    if row is None:
        return None
    progress = Progress(**{each.name: row[each.name] for each in fields(Progress)})
    return Lease(tenant, id_, row["lease_token"], row["url"], row["secret"], row["types"], row["channel"], progress)


def notice_time(connection: Connection, held: Lease) -> datetime | None:
    """Return the time if the receiver may be told of skipped events now."""
    row = connection.execute(SQL["is_notice_due"], held.scope).fetchone()
    return row["now"] if row and row["is_due"] else None


def advance(connection: Connection, held: Lease, progress: Progress, *, is_notice: bool = False) -> bool:
    """Record progress and renew the lease. Returns False if the lease was lost or the receiver removed."""
    return connection.execute(SQL["advance"], held.scope | asdict(progress) | {"is_notice": is_notice}).rowcount > 0


def note_success(connection: Connection, held: Lease) -> None:
    connection.execute(SQL["note_success"], held.scope)


def release(connection: Connection, held: Lease) -> None:
    connection.execute(SQL["release"], held.scope)


def fail(connection: Connection, held: Lease, reason: str, asked: timedelta, *, is_gone: bool) -> None:
    """Back off for at least as long as the receiver asked, or for ever if it is gone."""
    connection.execute(SQL["fail"], held.scope | {"reason": reason, "asked": asked, "is_gone": is_gone})
