"""The turns that episodes and digests are made from."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from storage.database import Connection, Row
from storage.named_queries import composed, fragments, load
from storage.reading import Reader
from storage.rows import Turn

SQL = load("conversations")
_QUERIES = {name: composed(query, **fragments(SQL, "columns")).as_bytes() for name, query in SQL.items()}


@dataclass
class Said:
    turns: list[Turn] = field(default_factory=list)
    """Oldest first, and without the withheld ones."""
    roots: set[Turn] = field(default_factory=set)
    """Those that began a thread."""
    count: int = 0
    """How many were found, withheld ones too."""


def in_windows(connection: Connection, tenant: str, windows: Collection[int]) -> Said:
    return _said(connection.execute(_QUERIES["in_windows"], {"tenant": tenant, "windows": list(windows)}))


def in_span(reader: Reader, since: datetime, until: datetime, limit: int, *, latest: bool) -> Said:
    """Load the first or the latest of the people's turns that a reader may see."""
    scope = {"tenant": reader.tenant, "audience": reader.audience, "since": since, "until": until}
    return _said(reader.connection.execute(_QUERIES["in_span"], scope | {"limit": limit, "latest": latest}))


def with_ids(connection: Connection, tenant: str, channel: str, ids: Collection[str]) -> list[Turn]:
    scope = {"tenant": tenant, "channel": channel, "ids": list(ids)}
    return _said(connection.execute(_QUERIES["with_ids"], scope)).turns if ids else []


def before(connection: Connection, tenant: str, turn: Turn, reach: timedelta, limit: int) -> list[Turn]:
    """Load the turns just before one in its channel, outside threads."""
    scope = {"tenant": tenant, "channel": turn.channel, "ts": turn.ts, "reach": reach, "limit": limit}
    return _said(connection.execute(_QUERIES["before"], scope)).turns


def _said(rows: Iterable[Row]) -> Said:
    said = Said()
    for row in rows:
        said.count += 1
        is_root = row.pop("is_root")
        if not row.pop("withheld"):
            said.turns.append(Turn(**row))
            if is_root:
                said.roots.add(said.turns[-1])
    said.turns.sort(key=lambda turn: (turn.ts, len(turn.id), turn.id))
    return said
