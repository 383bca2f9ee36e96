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

from storage.channels import PUBLIC, may_see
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


@dataclass(frozen=True)
class Standing:
    """What has become of some turns since they were read."""

    changed: set[TurnKey]
    """Those that have been edited or have gone."""
    reworded: set[TurnKey]
    """Those that have only been edited."""
    withheld: set[TurnKey]
    """Those whose words may be copied nowhere."""
    audiences: dict[str, str]
    """The audience of each of their channels that is not public."""

    def are_unchanged(self, turns: Iterable[Turn], channel: str) -> bool:
        """Say whether the channel's readers can still see all these turns, with the same text."""
        return all(
            (turn.channel, turn.id) not in self.changed and may_see(channel, self.audiences.get(turn.channel, PUBLIC))
            for turn in turns
        )

    def may_be_copied(self, turns: Collection[Turn], channel: str) -> bool:
        is_withheld = any((turn.channel, turn.id) in self.withheld for turn in turns)
        return self.are_unchanged(turns, channel) and not is_withheld


def standing(connection: Connection, tenant: str, turns: Collection[Turn]) -> Standing:
    rows = as_json([{"channel": turn.channel, "id": turn.id, "text": turn.text} for turn in turns])
    found = connection.execute(SQL["unusual"], {"tenant": tenant, "rows": rows}).fetchall()
    return Standing(
        changed=set(keys_of(row for row in found if row["is_changed"])),
        reworded=set(keys_of(row for row in found if row["is_reworded"])),
        withheld=set(keys_of(row for row in found if row["withheld"] and not row["is_changed"])),
        audiences={row["channel"]: row["audience"] for row in found if row["audience"]},
    )


def find(connection: Connection, tenant: str, key: TurnKey) -> Turn | None:
    row = connection.execute(SQL["find"], {"tenant": tenant, "channel": key[0], "id": key[1]}).fetchone()
    return Turn(**row) if row else None


def before(connection: Connection, tenant: str, turn: Turn, limit: int) -> list[Turn]:
    """Load the turns just before one in its conversation, with the thread's root, whether or not they are cut."""
    scope = {"tenant": tenant, "channel": turn.channel, "thread": turn.thread or "", "ts": turn.ts, "id": turn.id}
    return [Turn(**row) for row in connection.execute(SQL["before"], scope | {"limit": limit})][-limit:]


def of_windows(
    connection: Connection, tenant: str, window_ids: Collection[int], earlier: int
) -> dict[int, tuple[list[Turn], list[Turn]]]:
    """Load each window's own turns and its context, which has up to that many earlier turns."""
    found: dict[int, tuple[list[Turn], list[Turn]]] = {id_: ([], []) for id_ in window_ids}
    for row in connection.execute(SQL["of_windows"], {"tenant": tenant, "windows": list(found), "earlier": earlier}):
        own_window, shown_with = row.pop("window_id"), row.pop("shown_with")
        turn = Turn(**row)
        for id_ in shown_with:
            found[id_][id_ != own_window].append(turn)
    return found


def history_of(connection: Connection, tenant: str, turn: Turn, limit: int) -> list[Turn]:
    """Load the author's earlier turns, newest first, from public channels or the turn's own."""
    scope = {"tenant": tenant, "author": turn.author, "ts": turn.ts, "channel": turn.channel, "limit": limit}
    return [Turn(**row) for row in connection.execute(SQL["history"], scope)]


def keys_of(rows: Iterable[Row]) -> list[TurnKey]:
    return [(row["channel"], row["id"]) for row in rows]


def keyed(tenant: str, keys: Collection[TurnKey]) -> dict[str, object]:
    return {"tenant": tenant, "channels": [channel for channel, _ in keys], "ids": [id_ for _, id_ in keys]}
