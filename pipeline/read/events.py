"""The feed of events. Each is worded as it is read, from what its reader may see then."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal
from uuid import UUID

from conflict.facts import Status
from storage import events
from storage.database import Database, Row
from storage.events import CONFLICT_OPENED, FACT_ADDED, FACT_ENDED, MEMBER_ERASED, MEMBER_FORGOT, UNTOLD, Log
from storage.reading import Reader

PAGE = 500
_OF_A_FACT = ("id", "subject", "key", "value", "status", "valid_from", "valid_to", "sources")


def read_events(
    database: Database,
    tenant: str,
    channel: str | None,
    granted: Collection[str] | None,
    cursor: UUID | Literal["latest"] | None = None,
    limit: int = PAGE,
) -> Row:
    """Read the events after a cursor, or from the oldest that is kept. Raises CursorGone."""
    with database.snapshot() as connection:
        reader = Reader.for_channel(connection, tenant, channel, granted)
        # By the grant and not the audience, so that a channel's events are still heard once it has been opened.
        log = Log(connection, tenant, reader.channel if granted is None or reader.channel in granted else None)
        reached = cursor if isinstance(cursor, UUID) else log.newest() if cursor else log.oldest()
        found: list[Row] = []
        more = True
        while more and not found:
            stored = log.after(reached, limit + 1)
            more, stored = len(stored) > limit, stored[:limit]
            found = worded(reader, stored)
            reached = stored[-1]["id"] if stored else reached
    return {"events": found, "cursor": str(reached), "more": more}


def type_of(event: Row) -> str:
    return MEMBER_FORGOT if event["type"] == MEMBER_ERASED else str(event["type"])


def worded(reader: Reader, stored: Sequence[Row]) -> list[Row]:
    """Word stored events for a reader, and leave out those that are no longer true or may no longer be seen."""
    heard = [event for event in stored if not event["is_overlaid"]]
    referred: dict[str, Row] = {}
    if ids := [event["reference"] for event in heard if event["type"] in (FACT_ADDED, FACT_ENDED)]:
        referred |= {fact["id"]: fact for fact in reader.facts(ids=ids, history=True) if fact["status"] not in UNTOLD}
    if ids := [event["reference"] for event in heard if event["type"] == CONFLICT_OPENED]:
        referred |= {row["id"]: row for row in events.conflicts(reader.connection, reader.tenant, reader.audience, ids)}
    return [
        {"id": str(event["id"]), "type": type_of(event), "timestamp": event["at"], "data": data}
        for event in heard
        if (data := _data(reader, event["type"], event["reference"], referred.get(event["reference"])))
    ]


def _data(reader: Reader, type_: str, reference: str, referred: Row | None) -> Row | None:
    if type_ in (FACT_ADDED, FACT_ENDED):
        if referred is None:
            return {"id": reference, "status": "removed"} if type_ == FACT_ENDED else None
        runs_on = referred["valid_to"] is None and referred["status"] in (Status.CURRENT, Status.UPCOMING)
        return None if type_ == FACT_ENDED and runs_on else {name: referred[name] for name in _OF_A_FACT}
    if type_ == CONFLICT_OPENED:
        return referred
    if type_ in (MEMBER_FORGOT, MEMBER_ERASED):
        subject = events.person_hashed(reader.connection, reader.tenant, reader.audience, reference)
        return {"subject": subject, "subject_sha256": reference, "everything": type_ == MEMBER_ERASED}
    return {"started_at": datetime.fromisoformat(reference)}
