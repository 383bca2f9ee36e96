"""The stored events. Each is a reference that is written in the commit which causes it, and holds no text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from conflict.facts import Standing
from storage.channels import PUBLIC
from storage.database import Connection, Row, one
from storage.named_queries import as_json, load

SQL = load("events")

FACT_ADDED, FACT_ENDED, CONFLICT_OPENED, MEMBER_FORGOT, CONSOLIDATION_FINISHED = TYPES = (
    "fact.added",
    "fact.ended",
    "conflict.opened",
    "member.forgot",
    "consolidation.finished",
)
MEMBER_ERASED = "member.erased"
"""Only stored. It is read as a `member.forgot` of everything."""
UNTOLD = (Standing.HELD.value, Standing.DISPUTED.value)
"""Versions that are not believed, and so are not announced."""
KEPT = timedelta(days=30)


class CursorGone(Exception):
    """Events after a cursor are missing, or it was never one of this log's."""


class Event(NamedTuple):
    audience: str
    type: str
    reference: str
    unless: Sequence[str] = ()


@dataclass(frozen=True)
class Log:
    """The public events, and those of one channel. Read it in a snapshot."""

    connection: Connection
    tenant: str
    channel: str | None

    def oldest(self) -> UUID:
        """Return the cursor before the oldest event that is kept."""
        cursor: UUID = one(self.connection.execute(SQL["oldest"], self._scope))["id"]
        return cursor

    def newest(self) -> UUID:
        last = self.connection.execute(SQL["newest"], self._scope).fetchone()
        return last["id"] if last else self.oldest()

    def after(self, cursor: UUID, limit: int) -> list[Row]:
        """List the events that follow a cursor, in the order of their commits. Raises CursorGone."""
        oldest = one(self.connection.execute(SQL["oldest"], self._scope))
        place: Row | None = oldest
        if cursor != oldest["id"]:
            place = self.connection.execute(SQL["position"], self._scope | {"id": cursor}).fetchone()
        if place is None or place["position"] < oldest["position"]:
            raise CursorGone
        page = {"position": place["position"], "limit": limit}
        return self.connection.execute(SQL["after"], self._scope | page).fetchall()

    @property
    def _scope(self) -> Row:
        return {"tenant": self.tenant, "audiences": [PUBLIC, self.channel] if self.channel else [PUBLIC]}


def add(connection: Connection, tenant: str, events: Sequence[Event], at: datetime, *, backfill: bool) -> None:
    if events:
        rows = as_json([event._asdict() for event in events])
        connection.execute(SQL["add"], {"tenant": tenant, "rows": rows, "now": at, "backfill": backfill})


def add_removals(connection: Connection, tenant: str, claims: Collection[str]) -> None:
    """End the versions that begin with these claims. Call it before the claims are deleted, which takes them along."""
    if claims:
        connection.execute(SQL["add_removals"], {"tenant": tenant, "claims": list(claims), "untold": list(UNTOLD)})


def add_forgetting(connection: Connection, tenant: str, person: str, audiences: Collection[str]) -> None:
    """Tell the audiences which have lost something of a person's that it was forgotten."""
    _add_for_member(connection, tenant, MEMBER_FORGOT, person, audiences)


def add_erasure(connection: Connection, tenant: str, person: str) -> None:
    """Tell the audiences which know of a person that they are erased. Call it while they are still known."""
    knowing = connection.execute(SQL["audiences_knowing"], {"tenant": tenant, "person": person})
    _add_for_member(connection, tenant, MEMBER_ERASED, person, {row["audience"] for row in knowing})


def person_hashed(connection: Connection, tenant: str, audience: str, hash_: str) -> str | None:
    """Find the id with this SHA-256 among the people whom an audience knows."""
    row = connection.execute(SQL["person_hashed"], {"tenant": tenant, "audience": audience, "hash": hash_}).fetchone()
    return row["id"] if row else None


def conflicts(connection: Connection, tenant: str, audience: str, ids: list[str]) -> list[Row]:
    return connection.execute(SQL["conflicts"], {"tenant": tenant, "audience": audience, "ids": ids}).fetchall()


def expire(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["expire"], {"tenant": tenant, "kept": KEPT})


def restart(connection: Connection, tenant: str) -> None:
    """Drop a tenant's events and end every cursor, as its memory was replaced without any."""
    connection.execute(SQL["restart"], {"tenant": tenant})


def _add_for_member(connection: Connection, tenant: str, type_: str, person: str, audiences: Collection[str]) -> None:
    told = [PUBLIC] if PUBLIC in audiences else sorted(audiences)
    connection.execute(SQL["add_forgetting"], {"tenant": tenant, "type": type_, "person": person, "audiences": told})
