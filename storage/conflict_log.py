"""The conflict log and its counts, as one audience may read them, or over all that a caller was granted."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Literal

from psycopg import sql

from conflict.claims import source_of
from conflict.values import normal
from storage import rulings, versions
from storage.database import Connection, Row, one
from storage.named_queries import composed, fragments, load, spread

SQL = load("conflict_log")

Order = Literal["oldest_first", "newest_first"]
Place = tuple[datetime, str, str, bool, str]
"""Where an entry stands in the order `oldest_first`."""

COUNTED_BY = ("rule", "key", "outcome", "extractor", "week", "day")
NO_EXTRACTOR = "none"
"""What a filter calls the extractor of a ready-made claim."""

READ_FOR_A_PAGE = 20_000
LEAST_COUNTED = 1000
READ_AT_ONCE = 500
_RULING_SHOWN = ("id", "action", "value", "pinned", "actor", "reason", "ruled_at")


@dataclass(frozen=True, kw_only=True)
class Filter:
    id: str | None = None
    subject: str | None = None
    key: str | None = None
    outcome: str | None = None
    rule: str | None = None
    extractor: str | None = None
    """That of the challenging claim."""
    said_in: str | None = None
    """The channel of the challenging claim."""
    since: datetime | None = None
    until: datetime | None = None
    only_open: bool = False
    without_void: bool = False
    claims: list[str] | None = None
    before_at: datetime | None = None
    before_id: str | None = None
    """With `before_at`, the last entry of the page before."""
    after: Place | None = None
    granted: tuple[str, ...] | None = ()
    """Private channels whose logs are read together with the public one, in place of one audience's. None is all."""


def entries(
    connection: Connection,
    tenant: str,
    audience: str,
    asked: Filter,
    order: Order = "oldest_first",
    limit: int | None = None,
) -> Generator[Row, None, None]:
    """Yield the entries that match the filter, each with the `ruling` that is in force on it."""
    query = _entries_query(order, asked.granted != ())
    scope = _scope(tenant, audience, asked) | {"limit": limit}
    if limit is not None or asked.id or asked.claims is not None:
        yield from _with_rulings(connection, tenant, audience, connection.execute(query, scope).fetchall())
        return
    with connection.transaction(), connection.cursor("log") as cursor:
        cursor.execute(query, scope)
        while rows := cursor.fetchmany(READ_AT_ONCE):
            yield from _with_rulings(connection, tenant, audience, rows)


def place_of(entry: Row) -> Place:
    return entry["decided_at"], entry["subject"], entry["key"], entry["outcome"] != "unmatched", entry["id"]


def counts(connection: Connection, tenant: str, audience: str, asked: Filter, fields: Sequence[str]) -> list[Row]:
    """Count the entries that match for each combination of these fields, the greatest first. A week is its Monday."""
    names = sql.SQL(", ").join(map(sql.Identifier, fields))
    query = composed(SQL["counts"], fields=names, fitting=_fitting(asked.granted != ()))
    return connection.execute(query, _scope(tenant, audience, as_counted(asked, fields))).fetchall()


def as_counted(asked: Filter, fields: Sequence[str]) -> Filter:
    """Leave out void entries, which are no longer conflicts, unless the outcome sets them apart."""
    return asked if asked.outcome or "outcome" in fields else replace(asked, without_void=True)


def recent_start(connection: Connection, tenant: str, audience: str, asked: Filter) -> datetime | None:
    """Return the midnight from which a page counts, so that its work does not grow with the log.

    The days from then to the newest match hold `READ_FOR_A_PAGE` entries of any kind, and `LEAST_COUNTED` that match.
    It is None if no match is older.
    """
    query = composed(SQL["nth_newest"], fitting=_fitting(asked.granted != ()))

    def nth_newest(among: Filter, place: int) -> datetime | None:
        row = connection.execute(query, _scope(tenant, audience, among) | {"offset": place - 1}).fetchone()
        return row["decided_at"] if row else None

    if (least := nth_newest(asked, LEAST_COUNTED)) is None:
        return None
    any_kind = Filter(since=asked.since, until=nth_newest(asked, 1), granted=asked.granted)
    if (most := nth_newest(any_kind, READ_FOR_A_PAGE)) is None:
        return None
    start = min(least, most).replace(hour=0, minute=0, second=0, microsecond=0)
    return start if nth_newest(replace(asked, until=start - timedelta.resolution), 1) else None


def open_count(connection: Connection, tenant: str, audience: str, at_most: int) -> int:
    return int(
        one(connection.execute(SQL["open_count"], {"tenant": tenant, "audience": audience, "limit": at_most}))["count"]
    )


def _scope(tenant: str, audience: str, asked: Filter) -> dict[str, object]:
    granted = None if asked.granted is None else list(asked.granted)
    return vars(asked) | spread("after", asked.after, 5) | {"tenant": tenant, "audience": audience, "granted": granted}


def _with_rulings(connection: Connection, tenant: str, audience: str, rows: list[Row]) -> list[Row]:
    by_audience = defaultdict(list)
    for row in rows:
        by_audience[row["audience"] or audience].append(row)
    ruled = {row["id"]: row for each, own in by_audience.items() for row in _ruled(connection, tenant, each, own)}
    return [ruled[row["id"]] for row in rows]


def _ruled(connection: Connection, tenant: str, audience: str, rows: list[Row]) -> Iterable[Row]:
    """Attach each entry's ruling, found by the entry's id or, after a new extraction, by its turn and value."""
    made = rulings.in_force(connection, tenant, audience, {row["subject"] for row in rows})
    by_id = {each["decision_id"]: each for each in made}
    by_source = {
        (each["subject"], each["key"], each["ends"], source, normal(each["value"])): each
        for each in made
        for source in each["sources"]
    }
    tags = versions.of_entries(connection, tenant, audience, rows)
    for row in rows:
        row["version"] = tags[row["id"]]
        ruling = by_id.get(row["id"])
        if by_source and ruling is None:
            source = source_of(row["challenger_claim"], row["challenger_channel"], row["challenger_turn"])
            ruling = by_source.get(
                (row["subject"], row["challenger_key"], row["challenger_ends"], source, normal(row["challenger_value"]))
            )
        yield row | {"ruling": ruling and {name: ruling[name] for name in _RULING_SHOWN}}


@cache
def _entries_query(order: Order, all_audiences: bool) -> bytes:
    sides = {side: sql.SQL(SQL["side"].decode().replace("SIDE", side)) for side in ("holder", "challenger")}
    return composed(
        SQL["entries"],
        fitting=_fitting(all_audiences),
        order=sql.SQL(SQL[order].decode()),
        reader=sql.Identifier("decision", "audience") if all_audiences else sql.Placeholder("audience"),
        **sides,
    ).as_bytes()


def _fitting(all_audiences: bool) -> sql.Composed:
    log = sql.SQL(SQL["of_all_audiences" if all_audiences else "of_one_audience"].decode())
    return composed(SQL["fitting"], log=log, **fragments(SQL, "oldest_first"))
