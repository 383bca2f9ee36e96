"""What an import would cost, counted without storing a turn or calling a model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

from pipeline.extraction.estimate import estimate
from pipeline.extraction.extractor import ProfileName
from pipeline.extraction.window import WindowText
from pipeline.intake.ingest import BATCH_RECORDS, admitted, batches, people_in, redacted_turns
from pipeline.records import Deletion, TurnRecord
from pipeline.windows.breaks import OPENING_CHARACTERS, BreakPolicy, cut
from pipeline.windows.window_reading import CONTEXT_TURNS
from storage import bars, rehearsal, tenants
from storage.database import Connection, Database
from storage.rows import Turn
from storage.windows import UncutTurn

PAGE_TURNS = 200


@dataclass
class Cost:
    read: int = 0
    turns: int = 0
    """New or edited: those that would be processed."""
    redacted: int = 0
    gated: int = 0
    windows: int = 0
    calls: int = 0
    tokens: int = 0
    """Of the prompts."""


def count_cost(
    database: Database,
    records: Iterable[TurnRecord | Deletion],
    default_tenant: str,
    policy: BreakPolicy,
    profile: ProfileName,
) -> Cost:
    cost, owners = Cost(), set()
    with database.transaction() as connection:
        rehearsal.begin(connection)
        for tenant, batch in batches(records, default_tenant, BATCH_RECORDS):
            incoming, redacted = redacted_turns(batch)
            deleted = [(record.channel, record.id) for record in batch if isinstance(record, Deletion)]
            barred = bars.among(connection, tenant, channels={t.channel for t in incoming}, people=people_in(incoming))
            rehearsal.add(connection, tenant, admitted(incoming, barred), deleted)
            owners.add(tenant)
            cost.read += len(batch)
            cost.redacted += redacted
        for tenant in owners:
            catalogue, instructions = tenants.prompt_settings(connection, tenant)
            for window in _windows(connection, tenant, policy, instructions):
                expected = estimate(profile, window, catalogue)
                cost.windows += 1
                cost.turns += len(window.turns)
                cost.gated += expected.gated_turns
                cost.calls += expected.calls
                cost.tokens += expected.prompt_tokens
    return cost


def _windows(connection: Connection, tenant: str, policy: BreakPolicy, instructions: str) -> Iterator[WindowText]:
    for _, conversation in groupby(rehearsal.unread(connection, tenant), lambda row: (row[0].channel, row[0].thread)):
        context: list[Turn] = []
        for turns in _cut_by_pages(conversation, policy):
            yield WindowText(turns, context, {}, instructions=instructions)
            context = [*context, *turns][-CONTEXT_TURNS:]


def _cut_by_pages(conversation: Iterator[tuple[Turn, bool]], policy: BreakPolicy) -> Iterator[list[Turn]]:
    waiting: dict[str, Turn] = {}
    rest: list[UncutTurn] = []
    while page := list(islice(conversation, PAGE_TURNS)):
        waiting |= {turn.id: turn for turn, _ in page}
        closed, rest = cut([*rest, *(_uncut(*row) for row in page)], policy)
        for window in closed:
            yield [waiting.pop(turn.id) for turn in window.turns]
    if waiting:
        yield list(waiting.values())


def _uncut(turn: Turn, ends_thread: bool) -> UncutTurn:
    return UncutTurn(
        channel=turn.channel,
        thread=turn.thread or "",
        id=turn.id,
        ts=turn.ts,
        role=turn.role,
        opening=turn.text[:OPENING_CHARACTERS],
        size=len(turn.text.encode()),
        ends_thread=ends_thread,
        live=False,
        received_at=turn.ts,
    )
