"""The versions of facts as an analyst works on them: a page at a time, with their claims, and a tag for their state."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from conflict.claims import Claim, content_id
from storage.claims import from_row
from storage.database import Connection, Row
from storage.named_queries import load

SQL = load("versions")

VERSIONS_TAGGED = 100
AFTER_EVERY_ID = "g"


def copies(connection: Connection, tenant: str, prefix: str, audience: str | None) -> list[Row]:
    """Find facts by a prefix of their id, the live and public ones first. Audience None sees them all."""
    rows = connection.execute(SQL["copies"], {"tenant": tenant, "prefix": prefix.lower(), "audience": audience})
    return [row for row in rows if row["id"].startswith(prefix.lower())]


def of_slots(
    connection: Connection, tenant: str, audience: str, slots: Collection[tuple[str, str]]
) -> dict[tuple[str, str], str]:
    """Give each subject's slot a tag that differs once its latest versions, or a ruling on it, have changed."""
    asked = {"subjects": [subject for subject, _ in slots], "slots": [slot for _, slot in slots]}
    rows = connection.execute(SQL["tags"], asked | {"tenant": tenant, "audience": audience, "limit": VERSIONS_TAGGED})
    return {(row["subject"], row["slot"]): row["tag"] for row in rows}


def of_entries(connection: Connection, tenant: str, audience: str, entries: Sequence[Row]) -> dict[str, str]:
    """Give each entry of the log a tag that differs once it, or its slot, has changed."""
    if not entries:
        return {}
    scope = {"tenant": tenant, "audience": audience, "ids": [entry["id"] for entry in entries]}
    names = {row["id"]: row["slot"] for row in connection.execute(SQL["slots_of_entries"], scope)}
    slots = {entry["id"]: (entry["subject"], names.get(entry["id"], "")) for entry in entries}
    tags = of_slots(connection, tenant, audience, set(slots.values()))
    return {
        entry["id"]: content_id(tags[slots[entry["id"]]], entry["outcome"], entry["rule"], entry["open"])
        for entry in entries
    }


@dataclass(frozen=True)
class Versions:
    """One subject's versions, as an audience is told them now or was at `known_at`."""

    connection: Connection
    tenant: str
    audience: str
    subject: str
    known_at: datetime | None = None

    def slots(self, start: str, limit: int) -> list[str]:
        return [row["slot"] for row in self._rows("slots", start=start, limit=limit)]

    def latest(
        self, slots: Sequence[str], limit: int, until: datetime | None = None, last_id: str = AFTER_EVERY_ID
    ) -> dict[str, list[str]]:
        """List the ids of each slot's latest versions that start by `until`, the latest first."""
        found: dict[str, list[str]] = {}
        for row in self._rows("latest", slots=list(slots), limit=limit, until=until, last_id=last_id):
            found.setdefault(row["slot"], []).append(row["id"])
        return found

    def not_over(self, at: datetime, limit: int) -> list[str]:
        """List the ids of the versions that hold at a time, and then of those that begin later."""
        return [row["id"] for row in self._rows("holding", at=at, limit=limit)]

    def stored(self, ids: Collection[str]) -> dict[str, Row]:
        """Say for each version in whose fold it is stored, and which claim ended it."""
        return {row["id"]: row for row in self._rows("stored", ids=list(ids))}

    def evidence(self, facts: Collection[Row]) -> dict[str, list[Claim]]:
        """List each version's claims, in the order said."""
        found: dict[str, list[Claim]] = {fact["id"]: [] for fact in facts}
        for row in self._rows("evidence", slots=[fact["slot"] for fact in facts], ids=[fact["id"] for fact in facts]):
            found[row["fact_id"]].append(from_row(row))
        return {id_: sorted(claims, key=lambda claim: claim.order) for id_, claims in found.items()}

    def _rows(self, query: str, **parameters: object) -> list[Row]:
        scope = {"tenant": self.tenant, "audience": self.audience, "subject": self.subject, "known_at": self.known_at}
        # Not prepared, since only a plan that knows `known_at` can drop half of `on_record`.
        return self.connection.execute(SQL[query], scope | parameters, prepare=False).fetchall()
