"""Move stored turns into windows."""

import math
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from pipeline.window.breaks import BreakPolicy, closing, cut
from pipeline.window.topics import topic_starts
from storage import locks, statistics, windows
from storage.database import Connection, Database, now
from storage.windows import Conversation, Cut, Span, UncutTurn

# A live correction waits for one page at most.
PAGE_TURNS = 400


def close_due_windows(
    database: Database,
    tenant: str,
    policy: BreakPolicy,
    *,
    everything: bool = False,
    only_live: bool = False,
    deadline: float = math.inf,
) -> datetime | None:
    """Cut waiting turns into windows, and return when the first of those left open is due.

    `everything` also closes those not yet due, and `only_live` skips backfills. No further page is begun after
    `deadline`, on the monotonic clock.
    """
    if not only_live:
        with database.connection() as connection:
            statistics.refresh(connection)
    start: Conversation | None = ("", "")
    left_open: list[datetime] = []
    while start is not None:
        with database.transaction() as connection:
            locks.lock_shared(connection, tenant)
            locks.lock_cutting(connection, tenant)
            start, due = _cut_page(connection, tenant, start, policy, everything, only_live)
        left_open += due
        if time.monotonic() > deadline:
            break
    return min(left_open, default=None)


def _cut_page(
    connection: Connection, tenant: str, start: Conversation, policy: BreakPolicy, everything: bool, only_live: bool
) -> tuple[Conversation | None, list[datetime]]:
    """Cut one page of turns. Returns the conversation at which the next starts, and when each open window is due."""
    # Longer than any window, so that a page holding one conversation always makes progress.
    limit = PAGE_TURNS + policy.max_turns
    page = windows.uncut(connection, tenant, start, limit, only_live)
    if not page:
        return None, []
    conversations = {name: list(turns) for name, turns in groupby(page, lambda turn: (turn.channel, turn.thread))}
    unfinished = next(reversed(conversations)) if len(page) == limit else None
    spans = windows.spans_near(connection, tenant, conversations.values(), policy.silence)
    moment = now(connection)
    starts = topic_starts(connection, tenant, conversations.values())

    cuts: list[Cut] = []
    left_open = []
    late: list[tuple[UncutTurn, int]] = []
    for name, turns in conversations.items():
        on_time, admitted = _sort_out_late(turns, spans.get(name, []), policy)
        late += admitted
        closed, rest = cut(on_time, policy, starts)
        cuts += closed
        if rest and name != unfinished:
            due, reason = closing(rest, policy)
            if due <= moment or everything:
                cuts.append(Cut(rest, reason if due <= moment else "drain"))
            else:
                left_open.append(due)
    if late:
        windows.admit(connection, tenant, late)
    if cuts:
        windows.create(connection, tenant, cuts)
    return unfinished, left_open


def _sort_out_late(
    turns: Sequence[UncutTurn], spans: Sequence[Span], policy: BreakPolicy
) -> tuple[list[UncutTurn], list[tuple[UncutTurn, int]]]:
    """Pick out late turns. One in or just before a closed window joins it, until that is twice the usual cap."""
    on_time, late = [], []
    joined = Counter[int]()
    for turn in turns:
        index = bisect_right(spans, turn.ts, key=lambda span: span.last_ts)
        span = spans[index] if index < len(spans) else None
        if span and span.first_ts - turn.ts < policy.silence and span.turns + joined[span.id] < 2 * policy.max_turns:
            joined[span.id] += 1
            late.append((turn, span.id))
        else:
            on_time.append(turn)
    return on_time, late
