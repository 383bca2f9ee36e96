"""The episodic log: adding, revising and deleting turns."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from storage.database import Connection, one
from storage.named_queries import as_json, load
from storage.rows import Role, Turn

SQL = load("turns")

TurnKey = tuple[str, str]
"""Channel and id."""

Removal = Literal["turn", "expired", "forgotten"]
"""The kind of tombstone. Only a deleted `turn` takes all its claims with it."""

_STAGED_TYPES = ["text"] * 6 + ["timestamptz", "text", "text", "text", "jsonb", "timestamptz", "bool"]


class Incoming(Protocol):
    @property
    def channel(self) -> str: ...
    @property
    def id(self) -> str: ...
    @property
    def thread(self) -> str | None: ...
    @property
    def author(self) -> str: ...
    @property
    def author_name(self) -> str | None: ...
    @property
    def role(self) -> Role: ...
    @property
    def ts(self) -> datetime: ...
    @property
    def text(self) -> str: ...
    @property
    def reply_to(self) -> str | None: ...
    @property
    def timezone(self) -> str | None: ...
    @property
    def mentions(self) -> dict[str, str] | None: ...
    @property
    def edited_ts(self) -> datetime | None: ...
    @property
    def ends_thread(self) -> bool: ...


@dataclass
class Added:
    new: int = 0
    edited: list[TurnKey] = field(default_factory=list)
    returned: list[TurnKey] = field(default_factory=list)
    """Expired turns that an edit has brought back."""
    clashes: list[TurnKey] = field(default_factory=list)
    """Turns that came again with other text but no later `edited_ts`. The stored text stays."""


def add(connection: Connection, tenant: str, turns: Iterable[Incoming], *, live: bool) -> Added:
    """Once in a transaction."""
    connection.execute(SQL["create_stage"])
    staged, has_edits = 0, False
    with connection.cursor().copy(SQL["copy_to_stage"]) as copy:
        copy.set_types(_STAGED_TYPES)
        for turn in turns:
            staged += 1
            has_edits |= turn.edited_ts is not None
            copy.write_row(
                (
                    turn.channel,
                    turn.id,
                    turn.thread or "",
                    turn.author,
                    turn.author_name,
                    turn.role,
                    turn.ts,
                    turn.text,
                    turn.reply_to,
                    turn.timezone,
                    turn.mentions or None,
                    turn.edited_ts,
                    turn.ends_thread,
                )
            )
    scope = {"tenant": tenant, "live": live}
    added = Added(new=connection.execute(SQL["insert_staged"], scope).rowcount)
    if added.new and has_edits:
        added.returned = [(row["channel"], row["id"]) for row in connection.execute(SQL["returned"], scope)]
    if added.new < staged:
        connection.execute(SQL["analyze_stage"])
        edits = connection.execute(SQL["apply_edits"], scope)
        added.edited = [(row["channel"], row["id"]) for row in edits if row["text_changed"]]
        added.clashes = [(row["channel"], row["id"]) for row in connection.execute(SQL["file_the_rest"], scope)]
    return added


def add_plain(
    connection: Connection, tenant: str, token: str, turns: Collection[object], people: Collection[object]
) -> int | None:
    """Live turns, and their authors' names, in one statement. None if they need `add`, or the token is revoked."""
    given = {"tenant": tenant, "token": token, "turns": as_json(turns), "people": as_json(people)}
    added: int | None = one(connection.execute(SQL["add_plain"], given, prepare=True))["added"]
    return added


def delete(connection: Connection, tenant: str, keys: Collection[TurnKey], removal: Removal) -> list[int | None]:
    """Leave a tombstone for each, and return the window of each turn that was there."""
    return [row["window_id"] for row in connection.execute(SQL["delete"], keyed(tenant, keys) | {"removal": removal})]


def end_conversation(connection: Connection, tenant: str, channel: str, thread: str) -> None:
    """Have its open window closed."""
    connection.execute(SQL["end_conversation"], {"tenant": tenant, "channel": channel, "thread": thread})


def buried(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> set[TurnKey]:
    return {(row["channel"], row["id"]) for row in connection.execute(SQL["buried"], keyed(tenant, keys))}


def windows_of(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> set[int]:
    return {row["window_id"] for row in connection.execute(SQL["windows_of"], keyed(tenant, keys))}


def unchanged(connection: Connection, tenant: str, turns: Collection[Turn]) -> bool:
    """Whether all are still stored with the same text."""
    rows = as_json([{"channel": turn.channel, "id": turn.id, "text": turn.text} for turn in turns])
    return connection.execute(SQL["first_changed"], {"tenant": tenant, "rows": rows}).fetchone() is None


def of_window(connection: Connection, tenant: str, window_id: int) -> list[Turn]:
    return [Turn(**row) for row in connection.execute(SQL["of_window"], {"tenant": tenant, "window": window_id})]


def context_of(connection: Connection, tenant: str, turns: list[Turn], earlier: int) -> list[Turn]:
    """The turns just before these in their conversation, their thread's root, and what they reply to."""
    first = turns[0]
    own = [turn.id for turn in turns]
    parents = list({parent for turn in turns for parent in (turn.reply_to, turn.thread) if parent})
    scope = {"tenant": tenant, "channel": first.channel, "thread": first.thread or "", "ts": first.ts, "id": first.id}
    rows = connection.execute(SQL["context"], scope | {"own": own, "parents": parents, "earlier": earlier})
    return [Turn(**row) for row in rows]


def history_of(connection: Connection, tenant: str, turn: Turn, limit: int) -> list[Turn]:
    """Its author's earlier turns, newest first, in public or in its own channel."""
    scope = {"tenant": tenant, "author": turn.author, "ts": turn.ts, "channel": turn.channel, "limit": limit}
    return [Turn(**row) for row in connection.execute(SQL["history"], scope)]


def keyed(tenant: str, keys: Collection[TurnKey]) -> dict[str, object]:
    return {"tenant": tenant, "channels": [channel for channel, _ in keys], "ids": [id_ for _, id_ in keys]}
