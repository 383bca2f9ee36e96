"""The turns that are worded as requests to forget, and what came of each."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from storage import turns
from storage.database import Connection, one
from storage.named_queries import as_json, load
from storage.rows import Turn
from storage.turns import Incoming, TurnKey

SQL = load("forget_requests")

Outcome = Literal["new", "not_to_a_bot", "unclear", "forgot_turn", "forgot_facts"]


@dataclass(frozen=True, slots=True)
class StoredRequest:
    turn: Turn
    outcome: Outcome
    forgot_from: datetime | None
    """The time of the turn that it removed."""
    is_direct: bool
    is_alone: bool
    """Whether it was said in a DM in which no other person has spoken."""


def note(connection: Connection, tenant: str, asking: Collection[Incoming]) -> None:
    """Mark the stored turns that have these texts as requests, unless they are marked already."""
    if asking:
        rows = [{"channel": turn.channel, "id": turn.id, "text": turn.text} for turn in asking]
        connection.execute(SQL["note"], {"tenant": tenant, "rows": as_json(rows)})


def due(
    connection: Connection, tenant: str, added: Collection[Incoming], before: timedelta, after: timedelta
) -> list[TurnKey]:
    """List the requests that are new, or whose meaning these turns may change by falling just before or after them."""
    if not added:
        return []
    times = [turn.ts for turn in added]
    scope = {"tenant": tenant, "channels": list({turn.channel for turn in added}), "before": before, "after": after}
    return turns.keys_of(
        connection.execute(SQL["due"], scope | {"first": min(times), "last": max(times)}, prepare=True)
    )


def find(connection: Connection, tenant: str, key: TurnKey) -> StoredRequest | None:
    row = connection.execute(SQL["find"], _scope(tenant, key)).fetchone()
    turn = turns.find(connection, tenant, key) if row else None
    return StoredRequest(turn, **row) if row and turn else None


def settle(connection: Connection, tenant: str, key: TurnKey, outcome: Outcome, forgot_from: datetime | None) -> None:
    connection.execute(SQL["settle"], _scope(tenant, key) | {"outcome": outcome, "forgot_from": forgot_from})


def reword(connection: Connection, tenant: str, key: TurnKey, text: str) -> None:
    """Replace a request's text, and keep no revision."""
    connection.execute(SQL["reword"], _scope(tenant, key) | {"text": text})


def is_bot(connection: Connection, tenant: str, id_: str) -> bool:
    return bool(one(connection.execute(SQL["is_bot"], {"tenant": tenant, "id": id_}))["is_bot"])


def _scope(tenant: str, key: TurnKey) -> dict[str, object]:
    return {"tenant": tenant, "channel": key[0], "id": key[1]}
