"""The turns that may change an earlier claim, and their comparisons with those claims."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from psycopg import sql

from conflict.claims import SHARED_SUBJECT_PREFIXES, Claim, Relation
from storage import claims
from storage.database import Connection, Row, one
from storage.named_queries import as_json, composed, fragments, load
from storage.rows import Turn
from storage.sources import Source
from storage.turns import TurnKey, keyed

SQL = load("statements")

GROUPS = ""
"""Stands for every channel, project and team, since any member may change what a group has decided."""
MAX_ATTEMPTS = 3
_TURN_FIELDS = ("channel", "id", "author", "text", "thread")


@dataclass(frozen=True, slots=True)
class NewStatement:
    channel: str
    turn_id: str
    subject: str
    """A change is also taken to be about its author, whomever it mentions, and the groups."""
    is_change: bool
    words_start: int
    words_end: int
    question_id: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Statement:
    turn: Turn
    subject: str
    audience: str
    is_change: bool
    span: tuple[int, int]
    question: Turn | None
    is_withheld: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredClaim:
    claim: Claim
    given_subject: str
    quote: str | None
    sources: list[Source]
    audience: str
    is_retired: bool


@dataclass(frozen=True, slots=True)
class Verdict:
    relation: Relation
    confidence: float = 1.0


@dataclass(frozen=True, slots=True)
class Waiting:
    attempts: int
    is_live: bool


@dataclass(frozen=True, slots=True)
class Unjudged:
    waiting: int
    parked: int
    """Those of them that have had too many bad replies."""


def about(subject: str) -> str:
    """Return the subject under which statements about this one are kept."""
    return GROUPS if subject.startswith(SHARED_SUBJECT_PREFIXES) else subject


def replace(connection: Connection, tenant: str, turns: Collection[TurnKey], new: Sequence[NewStatement]) -> None:
    """Store the statements of turns that have just been read."""
    connection.execute(SQL["replace"], keyed(tenant, turns) | {"rows": as_json(new)})


def outdate(connection: Connection, tenant: str, changed: Iterable[tuple[str, datetime | None]]) -> None:
    """Have statements compared again after their subject's claims have changed, from a time on or altogether."""
    since: dict[str, datetime | None] = {}
    for subject, at in changed:
        earliest = since.get(about(subject), at)
        since[about(subject)] = min(at, earliest) if at and earliest else None
    if since:
        scope = {"tenant": tenant, "subjects": list(since), "since": list(since.values())}
        connection.execute(_query("outdate"), scope)


def outdate_channels(connection: Connection, tenant: str, channels: Collection[str]) -> None:
    """Have the statements of channels compared again after these were closed or opened."""
    connection.execute(_query("outdate_channels"), {"tenant": tenant, "channels": list(channels)})


def outdate_answers(connection: Connection, tenant: str, questions: Collection[TurnKey]) -> None:
    """Have statements compared again after the turns that they answer were edited, withheld or removed."""
    if questions:
        connection.execute(SQL["outdate_answers"], keyed(tenant, questions))


def next_subject(connection: Connection, tenant: str) -> str | None:
    row = connection.execute(_query("next_subject"), {"tenant": tenant}).fetchone()
    return row["subject"] if row else None


def due(connection: Connection, tenant: str, subject: str, limit: int) -> list[Statement]:
    """Lock and return a subject's earliest statements that are due."""
    rows = connection.execute(_query("due"), {"tenant": tenant, "subject": subject, "limit": limit})
    return [_statement(row) for row in rows]


def claims_up_to(
    connection: Connection, tenant: str, person: str, first: datetime, last: datetime, earlier: int
) -> list[StoredClaim]:
    """Load a subject's claims between two times, and up to `earlier` before them for each audience."""
    query = composed(
        SQL["claims_up_to"], subjects=sql.SQL(SQL["of_groups" if person == GROUPS else "of_person"].decode())
    )
    scope = {"tenant": tenant, "person": person, "first": first, "last": last, "limit": earlier}
    return [_stored_claim(row) for row in connection.execute(query, scope)]


def settle(
    connection: Connection,
    tenant: str,
    settled: Sequence[Statement],
    chosen: Mapping[str, tuple[Statement, StoredClaim]],
) -> list[Row]:
    """Give one subject's statements the chosen comparisons, and return the verdicts that they had."""
    scope = keyed(tenant, [(each.turn.channel, each.turn.id) for each in settled]) | {"subject": settled[0].subject}
    rows = [
        {"id": id_, "channel": later.turn.channel, "turn_id": later.turn.id, "claim_id": earlier.claim.id}
        for id_, (later, earlier) in chosen.items()
    ]
    had = connection.execute(SQL["replace_comparisons"], scope | {"rows": as_json(rows)}).fetchall()
    connection.execute(SQL["settle"], scope)
    return had


def is_backfilling(connection: Connection, tenant: str) -> bool:
    """Say whether windows of a backfill are still to be read."""
    return bool(one(connection.execute(SQL["is_backfilling"], {"tenant": tenant}))["is_backfilling"])


def live_among(connection: Connection, tenant: str, subjects: Collection[str]) -> set[str]:
    """Find the subjects that a live turn has said something about."""
    rows = connection.execute(SQL["live_among"], {"tenant": tenant, "subjects": list(set(map(about, subjects)))})
    found = {row["subject"] for row in rows}
    return {subject for subject in subjects if about(subject) in found}


def next_comparisons(connection: Connection, tenant: str, limit: int) -> dict[str, Waiting]:
    """Lock and return some comparisons to judge, those of live turns first."""
    rows = connection.execute(SQL["next_comparisons"], {"tenant": tenant, "limit": limit, "attempts": MAX_ATTEMPTS})
    return {row.pop("id"): Waiting(**row) for row in rows}


def lease(connection: Connection, tenant: str, ids: Collection[str], duration: timedelta) -> None:
    connection.execute(SQL["lease"], {"tenant": tenant, "ids": list(ids), "lease": duration})


def unjudged_among(
    connection: Connection, tenant: str, ids: Collection[str]
) -> dict[str, tuple[Statement, StoredClaim]]:
    rows = connection.execute(_query("comparisons"), {"tenant": tenant, "ids": list(ids)})
    return {row["comparison"]: (_statement(row), _stored_claim(row)) for row in rows}


def decide(connection: Connection, tenant: str, verdicts: Mapping[str, Verdict], judge: str) -> None:
    rows = [{"id": id_, "relation": each.relation, "confidence": each.confidence} for id_, each in verdicts.items()]
    connection.execute(SQL["decide"], {"tenant": tenant, "judge": judge, "rows": as_json(rows)})


def release(connection: Connection, tenant: str, ids: Collection[str], *, failed: bool) -> None:
    connection.execute(SQL["release"], {"tenant": tenant, "ids": list(ids), "failed": failed})


def drop_outdated(connection: Connection, tenant: str, ids: Collection[str]) -> None:
    if ids:
        connection.execute(SQL["drop_outdated"], {"tenant": tenant, "ids": list(ids)})


def unpark(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["unpark"], {"tenant": tenant})


def unjudged(connection: Connection, tenants: Collection[str]) -> Unjudged:
    """Count the statements, comparisons and look-alikes that wait for the judge."""
    return Unjudged(**one(connection.execute(SQL["waiting"], {"tenants": list(tenants), "attempts": MAX_ATTEMPTS})))


def tenants_with_work(connection: Connection) -> list[str]:
    return [row["id"] for row in connection.execute(_query("tenants_with_work"), {"attempts": MAX_ATTEMPTS})]


def _statement(row: Row) -> Statement:
    return Statement(
        turn=_turn(row["turn"]),
        subject=row["about"],
        audience=row["turn_audience"],
        is_change=row["is_change"],
        span=(row["words_start"], row["words_end"]),
        question=_turn(row["question"]) if row["question"] else None,
        is_withheld=row["withheld"],
    )


def _turn(row: Row) -> Turn:
    return Turn(**{name: row[name] for name in _TURN_FIELDS}, ts=datetime.fromisoformat(row["ts"]))


def _stored_claim(row: Row) -> StoredClaim:
    return StoredClaim(
        claim=claims.from_row(row),
        given_subject=row["given_subject"] or row["subject"],
        quote=row["quote"],
        sources=row["source_turns"],
        audience=row["audience"],
        is_retired=row["retired_at"] is not None,
    )


@cache
def _query(name: str) -> bytes:
    return composed(SQL[name], **fragments(SQL, "ready", "columns", "may_be_outdated")).as_bytes()
