"""The turns that episodes and digests are made from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from storage.database import Connection, Row
from storage.named_queries import composed, fragments, load
from storage.reading import Reader
from storage.rows import Turn
from storage.turns import TurnKey, keyed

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
    return in_each(connection, tenant, [windows])[0]


def in_each(connection: Connection, tenant: str, groups: Sequence[Collection[int]]) -> list[Said]:
    """Load the turns of several groups of windows."""
    scope = {"tenant": tenant, "windows": [window for group in groups for window in group]}
    found = _by_place(connection.execute(_QUERIES["in_windows"], scope))
    return [_said(row for window in group for row in found[window]) for group in groups]


def in_span(reader: Reader, since: datetime, until: datetime, limit: int, *, latest: bool) -> Said:
    """Load the first or the latest of the people's turns that a reader may see."""
    scope = {"tenant": reader.tenant, "audience": reader.audience, "since": since, "until": until}
    return _said(reader.connection.execute(_QUERIES["in_span"], scope | {"limit": limit, "latest": latest}))


def with_keys(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> dict[TurnKey, Turn]:
    found = _said(connection.execute(_QUERIES["with_keys"], keyed(tenant, keys))).turns if keys else []
    return {(turn.channel, turn.id): turn for turn in found}


def before(
    connection: Connection, tenant: str, turns: Sequence[Turn], reach: timedelta, limit: int
) -> dict[Turn, list[Turn]]:
    """Load the turns just before each of these in its channel, outside threads."""
    asked = {"channels": [turn.channel for turn in turns], "times": [turn.ts for turn in turns]}
    scope = {"tenant": tenant, "reach": reach, "limit": limit}
    found = _by_place(connection.execute(_QUERIES["before"], scope | asked) if turns else ())
    return {turn: _said(found[place]).turns for place, turn in enumerate(turns, 1)}


def _by_place(rows: Iterable[Row]) -> dict[int, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.pop("place")].append(row)
    return found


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
