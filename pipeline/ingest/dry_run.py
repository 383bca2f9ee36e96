"""What an import would cost, counted without storing a turn or calling a model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

from pipeline.extract.context import CONTEXT_TURNS
from pipeline.extract.estimate import estimate
from pipeline.extract.packs import PACK_TOKENS, packs
from pipeline.extract.window_text import WindowText
from pipeline.ingest.turns import BATCH_RECORDS, admitted, batches, people_in, redacted_turns
from pipeline.records.schemas import Deletion, TurnRecord
from pipeline.window.breaks import OPENING_CHARACTERS, BreakPolicy, cut
from storage import dry_run, tenants, tombstones
from storage.database import Connection, Database
from storage.rows import Turn
from storage.windows import UncutTurn

PAGE_TURNS = 200


@dataclass
class Cost:
    read: int = 0
    turns: int = 0
    """The new or edited turns, which would be processed."""
    redacted: int = 0
    gated: int = 0
    windows: int = 0
    calls: int = 0
    tokens: int = 0
    """The tokens of the prompts."""


def count_cost(
    database: Database,
    records: Iterable[TurnRecord | Deletion],
    default_tenant: str,
    policy: BreakPolicy,
    *,
    hosted: bool,
) -> Cost:
    cost, owners = Cost(), set()
    with database.transaction() as connection:
        dry_run.begin(connection)
        for tenant, batch in batches(records, default_tenant, BATCH_RECORDS):
            incoming, redacted = redacted_turns(batch)
            deleted = [(record.channel, record.id) for record in batch if isinstance(record, Deletion)]
            said_in = {turn.channel for turn in incoming}
            blocked = tombstones.among(connection, tenant, {"channel": said_in, "person": people_in(incoming)})
            dry_run.add(connection, tenant, admitted(incoming, blocked), deleted)
            owners.add(tenant)
            cost.read += len(batch)
            cost.redacted += redacted
        for tenant in owners:
            catalogue, instructions = tenants.prompt_settings(connection, tenant)
            for pack in packs(_windows(connection, tenant, policy, instructions), PACK_TOKENS):
                expected = estimate(pack, catalogue, hosted=hosted)
                cost.windows += len(pack)
                cost.turns += sum(len(window.turns) for window in pack)
                cost.gated += expected.gated_turns
                cost.calls += expected.calls
                cost.tokens += expected.prompt_tokens
    return cost


def _windows(connection: Connection, tenant: str, policy: BreakPolicy, instructions: str) -> Iterator[WindowText]:
    for _, conversation in groupby(dry_run.unread(connection, tenant), lambda row: (row[0].channel, row[0].thread)):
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
