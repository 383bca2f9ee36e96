"""Which turns belong to which window."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from storage.database import Connection
from storage.named_queries import as_json, load

SQL = load("windows")

Conversation = tuple[str, str]
"""Channel and thread; the thread is '' in the channel itself."""


@dataclass(frozen=True, slots=True, kw_only=True)
class UncutTurn:
    channel: str
    thread: str
    id: str
    ts: datetime
    role: str
    opening: str
    """The first characters of the text, where a correction announces itself."""
    size: int
    """The size of the whole text, in bytes."""
    ends_thread: bool
    live: bool
    received_at: datetime
    reply_to: str | None = None
    is_answered_in_thread: bool = False
    """Whether a bot has replied, live, in the thread that a person's turn began."""


@dataclass(frozen=True, slots=True)
class Span:
    id: int
    first_ts: datetime
    last_ts: datetime
    turns: int


@dataclass(frozen=True, slots=True)
class Cut:
    turns: Sequence[UncutTurn]
    closed_by: str


def uncut_checksums(connection: Connection, tenants: Collection[str] | None) -> dict[str, int]:
    """Map each tenant with uncut turns to a number that changes with them. The tenant with fewest comes first."""
    rows = connection.execute(SQL["uncut_checksums"], {"tenants": None if tenants is None else list(tenants)})
    return {row["tenant"]: row["checksum"] for row in rows}


def uncut(connection: Connection, tenant: str, start: Conversation, limit: int, only_live: bool) -> list[UncutTurn]:
    scope = {"tenant": tenant, "channel": start[0], "thread": start[1], "limit": limit, "only_live": only_live}
    return [UncutTurn(**row) for row in connection.execute(SQL["uncut"], scope)]


def spans_near(
    connection: Connection, tenant: str, conversations: Collection[Sequence[UncutTurn]], silence: timedelta
) -> dict[Conversation, list[Span]]:
    """Find the windows that one of these turns could have belonged to, had it come in time."""
    asked = [
        {"channel": turns[0].channel, "thread": turns[0].thread, "first_ts": turns[0].ts, "last_ts": turns[-1].ts}
        for turns in conversations
    ]
    spans: dict[Conversation, list[Span]] = {}
    for row in connection.execute(SQL["spans_near"], {"tenant": tenant, "rows": as_json(asked), "silence": silence}):
        spans.setdefault((row.pop("channel"), row.pop("thread")), []).append(Span(**row))
    return spans


def create(connection: Connection, tenant: str, cuts: Sequence[Cut]) -> None:
    by_channel = defaultdict(list)
    for cut in cuts:
        by_channel[cut.turns[0].channel].append(
            {
                "thread": cut.turns[0].thread,
                "first_ts": cut.turns[0].ts,
                "last_ts": cut.turns[-1].ts,
                "closed_by": cut.closed_by,
                "live": any(turn.live for turn in cut.turns),
                "turn_ids": [turn.id for turn in cut.turns],
            }
        )
    scopes = [{"tenant": tenant, "channel": channel, "rows": as_json(rows)} for channel, rows in by_channel.items()]
    connection.cursor().executemany(SQL["create"], scopes)


def admit(connection: Connection, tenant: str, late: Sequence[tuple[UncutTurn, int]]) -> None:
    rows = [{"channel": turn.channel, "id": turn.id, "window_id": window_id} for turn, window_id in late]
    window_ids = {window_id for _, window_id in late}
    # Lock the windows before the turns, as a worker that splits one does, so that the two cannot deadlock.
    reopen(connection, tenant, window_ids)
    connection.execute(SQL["admit"], {"tenant": tenant, "rows": as_json(rows)})
    remeasure(connection, tenant, window_ids)


def reopen(connection: Connection, tenant: str, window_ids: Collection[int]) -> None:
    """Queue windows to be extracted again. A worker that holds one loses its lease."""
    connection.execute(SQL["reopen"], {"tenant": tenant, "windows": sorted(window_ids)})


def remeasure(connection: Connection, tenant: str, window_ids: Collection[int]) -> None:
    """Update the windows' sizes and times after turns have come or gone, and delete any that is empty."""
    connection.execute(SQL["remeasure"], {"tenant": tenant, "windows": sorted(window_ids)})


def split(connection: Connection, tenant: str, window_id: int) -> None:
    """Move the later half of its turns to a new window, with the same attempts and error."""
    halves = connection.execute(SQL["split"], {"tenant": tenant, "window": window_id}).fetchall()
    remeasure(connection, tenant, {window_id, *(row["window_id"] for row in halves)})
