"""The episodic log: adding, revising and deleting turns."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Protocol

from psycopg import sql
from psycopg.types.json import Jsonb

from storage.database import Connection, Row, one
from storage.named_queries import as_json, composed, fragments, load
from storage.rows import Role, Turn

SQL = load("turns")

TurnKey = tuple[str, str]
"""Channel and id."""

_INCOMING_COLUMNS = re.findall(r"turn ->> .* as (\w+),", SQL["incoming"].decode())
SMALL_BATCH = 100
"""Up to this many turns, planning the insert costs enough that its plan is kept."""


class Incoming(Protocol):
    channel: str
    id: str
    thread: str | None
    author: str
    author_name: str | None
    role: Role
    ts: datetime
    text: str
    reply_to: str | None
    timezone: str | None
    mentions: dict[str, str] | None
    edited_ts: datetime | None
    ends_thread: bool
    used: str | None


@dataclass
class Added:
    new: int = 0
    left_out: list[TurnKey] = field(default_factory=list)
    """Turns that a tombstone or an excluded channel kept out."""
    edited: list[TurnKey] = field(default_factory=list)
    returned: list[TurnKey] = field(default_factory=list)
    """Expired turns that an edit has brought back."""
    clashes: list[TurnKey] = field(default_factory=list)
    """Turns that came again with other text but no later `edited_ts`. The stored text stays."""


def add(connection: Connection, tenant: str, turns: Iterable[Incoming], *, live: bool) -> Added:
    """Store new turns and apply edits. A batch of only new and repeated turns takes one statement."""
    turns = list(turns)
    scope = {"tenant": tenant, "live": live, "rows": as_batch(turns)}
    counts = one(connection.execute(over_batch(SQL["add"]), scope, prepare=len(turns) <= SMALL_BATCH))
    added = Added(new=counts["new"])
    if edits := [turn for turn in turns if turn.edited_ts]:
        of_edits = scope | {"rows": as_batch(edits)}
        added.returned = keys_of(connection.execute(over_batch(SQL["returned"]), of_edits))
        added.edited = keys_of(connection.execute(over_batch(SQL["apply_edits"]), of_edits))
    if added.new + counts["repeated"] < len(turns):
        added.clashes = keys_of(connection.execute(over_batch(SQL["keep_older_revisions"]), scope))
        added.left_out = keys_of(connection.execute(over_batch(SQL["left_out"]), scope))
    return added


def as_batch(turns: Iterable[Incoming]) -> Jsonb:
    """Encode turns as the `rows` parameter of a query over a batch."""
    return as_json(list(map(attrgetter(*_INCOMING_COLUMNS), turns)))


@cache
def over_batch(query: bytes) -> bytes:
    """Fill in the fragments that an import and a dry run share."""
    columns = sql.SQL(", ").join(map(sql.Identifier, _INCOMING_COLUMNS))
    return composed(query, columns=columns, **fragments(SQL, "incoming", "with_stored", "may_be_added")).as_bytes()


def delete(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> list[int | None]:
    """Delete turns, and return the window of each one that was stored."""
    return [row["window_id"] for row in connection.execute(SQL["delete"], keyed(tenant, keys))]


def withhold(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> None:
    if keys:
        connection.execute(SQL["withhold"], keyed(tenant, keys))


def end_conversation(connection: Connection, tenant: str, channel: str, thread: str) -> None:
    """Mark the conversation's last uncut turn as its end, so that its window closes."""
    connection.execute(SQL["end_conversation"], {"tenant": tenant, "channel": channel, "thread": thread})


def deleted_among(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> set[TurnKey]:
    return set(keys_of(connection.execute(SQL["deleted_among"], keyed(tenant, keys))))


def windows_of(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> set[int]:
    return {row["window_id"] for row in connection.execute(SQL["windows_of"], keyed(tenant, keys))}


def check(connection: Connection, tenant: str, channel: str, turns: Collection[Turn]) -> tuple[bool, set[TurnKey]]:
    """Say whether the channel's readers can still see all these turns with the same text, and which are withheld."""
    rows = as_json([{"channel": turn.channel, "id": turn.id, "text": turn.text} for turn in turns])
    found = connection.execute(
        SQL["changed_or_withheld"], {"tenant": tenant, "channel": channel, "rows": rows}
    ).fetchall()
    return not any(row["is_changed"] for row in found), set(keys_of(row for row in found if not row["is_changed"]))


def find(connection: Connection, tenant: str, key: TurnKey) -> Turn | None:
    row = connection.execute(SQL["find"], {"tenant": tenant, "channel": key[0], "id": key[1]}).fetchone()
    return Turn(**row) if row else None


def before(connection: Connection, tenant: str, turn: Turn, limit: int) -> list[Turn]:
    """Load the turns just before one in its conversation, with the thread's root, whether or not they are cut."""
    scope = {"tenant": tenant, "channel": turn.channel, "thread": turn.thread or "", "ts": turn.ts, "id": turn.id}
    return [Turn(**row) for row in connection.execute(SQL["before"], scope | {"limit": limit})][-limit:]


def of_window(connection: Connection, tenant: str, window_id: int) -> list[Turn]:
    return [Turn(**row) for row in connection.execute(SQL["of_window"], {"tenant": tenant, "window": window_id})]


def context_of(connection: Connection, tenant: str, turns: list[Turn], earlier: int) -> list[Turn]:
    """Load the turns just before these in their conversation, their thread's root, and what they reply to."""
    first = turns[0]
    own = [turn.id for turn in turns]
    parents = list({parent for turn in turns for parent in (turn.reply_to, turn.thread) if parent})
    scope = {"tenant": tenant, "channel": first.channel, "thread": first.thread or "", "ts": first.ts, "id": first.id}
    rows = connection.execute(SQL["context"], scope | {"own": own, "parents": parents, "earlier": earlier})
    return [Turn(**row) for row in rows]


def history_of(connection: Connection, tenant: str, turn: Turn, limit: int) -> list[Turn]:
    """Load the author's earlier turns, newest first, from public channels or the turn's own."""
    scope = {"tenant": tenant, "author": turn.author, "ts": turn.ts, "channel": turn.channel, "limit": limit}
    return [Turn(**row) for row in connection.execute(SQL["history"], scope)]


def keys_of(rows: Iterable[Row]) -> list[TurnKey]:
    return [(row["channel"], row["id"]) for row in rows]


def keyed(tenant: str, keys: Collection[TurnKey]) -> dict[str, object]:
    return {"tenant": tenant, "channels": [channel for channel, _ in keys], "ids": [id_ for _, id_ in keys]}
