"""Sort a dry run's turns in a temporary table, so that the file's size costs no memory."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from storage import turns
from storage.database import Connection
from storage.named_queries import composed, fragments, load
from storage.rows import Turn
from storage.turns import Incoming, TurnKey, as_batch, keyed, over_batch

SQL = load("dry_run")
_OF_TURNS = {name: composed(SQL[name], **fragments(SQL, "turn")).as_bytes() for name in ("find", "history", "before")}

FETCHED_AT_ONCE = 200


class Unread(NamedTuple):
    turn: Turn
    ends_thread: bool
    is_root: bool


def begin(connection: Connection) -> None:
    connection.execute(over_batch(SQL["create"]))


def add(connection: Connection, tenant: str, new: Iterable[Incoming], deleted: Collection[TurnKey]) -> None:
    connection.execute(over_batch(SQL["add"]), {"tenant": tenant, "rows": as_batch(new)})
    connection.execute(SQL["add_deletions"], keyed(tenant, deleted))


def prepare(connection: Connection) -> None:
    """Make the turns quick to find, once all have been added."""
    connection.execute(SQL["prepare"])


def unread(connection: Connection, tenant: str, private: Collection[str] = ()) -> Iterator[Unread]:
    """Yield each turn that an import would extract from, by conversation and time. The private channels come last."""
    with connection.cursor("unread") as cursor:
        cursor.itersize = FETCHED_AT_ONCE
        for row in cursor.execute(over_batch(SQL["unread"]), {"tenant": tenant, "private": list(private)}):
            ends_thread, is_root = row.pop("ends_thread"), row.pop("is_root")
            yield Unread(Turn(**row), ends_thread, is_root)


def find(connection: Connection, tenant: str, key: TurnKey) -> Turn | None:
    """Find a turn in the file, or else among those that are stored."""
    scope = {"tenant": tenant, "channel": key[0], "id": key[1]}
    row = connection.execute(_OF_TURNS["find"], scope).fetchone()
    return Turn(**row) if row else turns.find(connection, tenant, key)


def before(connection: Connection, tenant: str, turn: Turn, reach: timedelta, limit: int) -> list[Turn]:
    """Load the file's turns just before one in its channel, outside threads."""
    scope = {"tenant": tenant, "channel": turn.channel, "ts": turn.ts, "reach": reach, "limit": limit}
    return [Turn(**row) for row in connection.execute(_OF_TURNS["before"], scope)][::-1]


def history(
    connection: Connection, tenant: str, private: Collection[str], turn: Turn, reach: timedelta, limit: int
) -> list[Turn]:
    """Load the author's recent turns in the file, newest first, from public channels or the turn's own."""
    scope = {"tenant": tenant, "private": list(private), "reach": reach, "limit": limit}
    rows = connection.execute(
        _OF_TURNS["history"], scope | {"author": turn.author, "channel": turn.channel, "ts": turn.ts}
    )
    return [Turn(**row) for row in rows]
