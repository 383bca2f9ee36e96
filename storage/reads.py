"""The record of each context block: its arguments, and which lines it had."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from storage.database import Connection, Row
from storage.named_queries import as_json, load
from storage.reading import Reader

SQL = load("reads")

Span = tuple[int, int]


class LineRef(NamedTuple):
    """What it takes to word a line again."""

    kind: str
    id: str
    """That of the fact or summary. A turn's is stored as that of its passage."""
    channel: str = ""
    """A turn's channel, which is not stored."""
    spans: Sequence[Span] = ()
    """The parts of a turn that were quoted."""
    in_profile: bool = False
    checksum: int = 0
    """It tells whether the line still reads the same, and is too short to tell what it said."""
    served: bool = True


def add(reader: Reader, id_: str, arguments: Mapping[str, object], lines: Sequence[LineRef]) -> None:
    where = {"tenant": reader.tenant, "id": id_, "channel": reader.channel, "audience": reader.audience}
    listed = as_json([line._asdict() for line in lines])
    reader.connection.execute(SQL["add"], {**arguments, **where, "lines": listed}, prepare=True)


def used_by(reader: Reader, channel: str, turn: str) -> Row | None:
    """Find the read that a turn was made from, if the reader may see where it was made."""
    scope = {"tenant": reader.tenant, "audience": reader.audience, "channel": channel, "turn": turn}
    row = reader.connection.execute(SQL["used_by"], scope).fetchone()
    return row and row | {"lines": [LineRef(**line) for line in row["lines"]]}


def expire(connection: Connection, tenant: str, days: int) -> None:
    connection.execute(SQL["expire"], {"tenant": tenant, "days": days})
