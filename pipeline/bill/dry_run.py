"""What an import and its first night would cost, stage by stage. The prompts are built as a real run builds them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, field
from itertools import groupby

from pipeline.bill import estimates
from pipeline.bill.estimates import ExpectedClaims, Spending
from pipeline.bill.windows import UnreadChat
from pipeline.consolidate.calls import packed
from pipeline.consolidate.hosted import Transcript, call_for
from pipeline.extract.estimate import TEMPLATE_TOKENS_PER_MESSAGE, estimate
from pipeline.extract.gate import worth_reading
from pipeline.extract.packs import packs
from pipeline.ingest.turns import BATCH_RECORDS, admitted, batches, people_in, redacted_turns
from pipeline.read.excerpts import is_worth_telling
from pipeline.read.search.indexing import PASSAGES_AT_ONCE
from pipeline.records.schemas import Deletion, TurnRecord
from pipeline.text.tokens import BYTES_PER_TOKEN
from pipeline.window.breaks import BreakPolicy
from storage import channels, dry_run, tenants, tombstones
from storage.channels import PUBLIC
from storage.database import Connection, Database
from storage.indexing import PASSAGE_CHARACTERS
from storage.rows import Turn

STAGES = ("extraction", "reconciling", "embedding", "night")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The settings that a cost depends on."""

    policy: BreakPolicy
    pack_tokens: int
    hosted: bool
    judge: bool = True
    hosted_embedder: bool = False


@dataclass
class Cost:
    read: int = 0
    turns: int = 0
    """The new or edited turns, which would be processed."""
    redacted: int = 0
    gated: int = 0
    windows: int = 0
    stages: dict[str, Spending] = field(default_factory=lambda: {stage: Spending() for stage in STAGES})

    @property
    def total(self) -> Spending:
        return Spending(*map(sum, zip(*map(astuple, self.stages.values()), strict=True)))


def count_cost(database: Database, records: Iterable[TurnRecord | Deletion], default_tenant: str, plan: Plan) -> Cost:
    cost = Cost()
    private: dict[str, set[str]] = defaultdict(set)
    with database.transaction() as connection:
        dry_run.begin(connection)
        for tenant, batch in batches(records, default_tenant, BATCH_RECORDS):
            incoming, redacted = redacted_turns(batch)
            deleted = [(record.channel, record.id) for record in batch if isinstance(record, Deletion)]
            said_in = {turn.channel for turn in incoming}
            blocked = tombstones.among(connection, tenant, {"channel": said_in, "person": people_in(incoming)})
            dry_run.add(connection, tenant, admitted(incoming, blocked), deleted)
            private[tenant] |= {turn.channel for turn in incoming if turn.visibility in ("private", "dm")}
            private[tenant] |= channels.private_among(connection, tenant, said_in)
            cost.read += len(batch)
            cost.redacted += redacted
        dry_run.prepare(connection)
        for tenant, closed in private.items():
            _TenantsCost(connection, tenant, closed, plan, cost).count()
    return cost


class _TenantsCost:
    def __init__(self, connection: Connection, tenant: str, private: Collection[str], plan: Plan, cost: Cost) -> None:
        self._chat = UnreadChat(connection, tenant, private, plan.policy)
        self._catalogue, self._instructions = tenants.prompt_settings(connection, tenant)
        self._private = private
        self._plan = plan
        self._cost = cost
        self._claims = ExpectedClaims()
        self._passages = self._passage_tokens = 0.0

    def count(self) -> None:
        self._count_extraction()
        if self._plan.hosted:
            self._count_night()
            self._cost.stages["extraction"].add(reply_tokens=self._claims.count * estimates.CLAIM_REPLY_TOKENS)
        if self._plan.hosted and self._plan.judge:
            self._claims.add_judging(self._cost.stages["reconciling"])
        if self._plan.hosted_embedder:
            self._count_embedding()

    def _audience(self, turn: Turn) -> str:
        return turn.channel if turn.channel in self._private else PUBLIC

    def _count_extraction(self) -> None:
        cost, hosted = self._cost, self._plan.hosted
        windows = self._chat.for_reading(self._instructions)
        for _, together in groupby(windows, lambda window: self._audience(window.turns[0])):
            for pack in packs(together, self._plan.pack_tokens):
                expected = estimate(pack, self._catalogue, hosted=hosted)
                reply_tokens = hosted * expected.calls * estimates.EMPTY_REPLY_TOKENS
                cost.stages["extraction"].add(expected.calls, expected.prompt_tokens, reply_tokens)
                cost.gated += expected.gated_turns
                cost.windows += len(pack)
                for window in pack:
                    cost.turns += len(window.turns)
                    self._claims.note(worth_reading(window))
                    for turn in window.turns:
                        passage = f"{turn.author_name or turn.author}: {turn.text}"[:PASSAGE_CHARACTERS]
                        self._add_passages(bool(turn.text.strip()), _tokens(passage))

    def _count_night(self) -> None:
        transcripts = (Transcript(each) for each in self._chat.for_telling() if is_worth_telling(each.turns))
        for call in packed((each, self._audience(each.conversation.turns[0]), each) for each in transcripts):
            prompt = sum(_tokens(each["content"]) + TEMPLATE_TOKENS_PER_MESSAGE for each in call_for(call).messages)
            texts = sum(min(_tokens(each.lines), estimates.EPISODE_TOKENS) for each in call)
            self._cost.stages["night"].add(1, prompt, texts + len(call) * estimates.EPISODE_FRAME_TOKENS)
            self._add_passages(len(call), texts / len(call))

    def _count_embedding(self) -> None:
        self._add_passages(self._claims.count, estimates.FACT_TOKENS)
        embedding = self._cost.stages["embedding"]
        embedding.add(math.ceil(self._passages / PASSAGES_AT_ONCE), self._passage_tokens)
        if self._plan.judge:
            embedding.add(self._claims.members_with_a_choice, self._claims.pairs * estimates.COMPARED_TOKENS)

    def _add_passages(self, count: float, tokens_each: float) -> None:
        self._passages += count
        self._passage_tokens += count * tokens_each


def _tokens(text: str) -> float:
    return len(text.encode()) / BYTES_PER_TOKEN
