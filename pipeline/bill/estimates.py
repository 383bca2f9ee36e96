"""Estimate what only a model can tell: its replies, and the work that its claims lead to.

docs/how-to/import.md states the method. The constants describe a usual workspace, and no chat in particular.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from pipeline.reconcile.changes import PAIRS_A_CALL
from pipeline.reconcile.hosted import CHANGES
from pipeline.text.tokens import BYTES_PER_TOKEN
from storage.rows import Turn

BYTES_A_CLAIM = 1500
CHANGING_SHARE = 0.03
"""Of the turns, those that sound like a change of something said before."""
USUAL_KEYS = 6
"""How many keys most of a person's claims fall under."""
CLAIMS_A_CHANGE = 3
"""How many of its author's earlier claims a change is compared with, if they have made enough."""

EMPTY_REPLY_TOKENS, CLAIM_REPLY_TOKENS = 8, 62
PAIR_TOKENS, VERDICT_TOKENS = 65, 7
EPISODE_TOKENS, EPISODE_FRAME_TOKENS = 120, 35
"""The most that an episode's text usually takes, and the JSON around it. It is never longer than its conversation."""
FACT_TOKENS, COMPARED_TOKENS = 8, 40


@dataclass
class Spending:
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0

    def add(self, calls: float = 0, prompt_tokens: float = 0, reply_tokens: float = 0) -> None:
        self.calls += round(calls)
        self.prompt_tokens += round(prompt_tokens)
        self.reply_tokens += round(reply_tokens)


@dataclass
class ExpectedClaims:
    """How much each member has said that is worth reading, and what that usually leads to."""

    turns: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)

    def note(self, turns: Iterable[Turn]) -> None:
        for turn in turns:
            self.turns[turn.author] += 1
            self.sizes[turn.author] += len(turn.text.encode())

    @property
    def count(self) -> float:
        return self.sizes.total() / BYTES_A_CLAIM

    @property
    def pairs(self) -> float:
        """A claim is compared with one earlier claim under its key, if there is one, and a change with a few."""
        pairs = 0.0
        for author, size in self.sizes.items():
            claims = size / BYTES_A_CLAIM
            first_under_a_key = USUAL_KEYS * -math.expm1(-claims / USUAL_KEYS)
            pairs += claims - first_under_a_key + CHANGING_SHARE * self.turns[author] * min(claims / 2, CLAIMS_A_CHANGE)
        return pairs

    @property
    def members_with_a_choice(self) -> int:
        """Count those with so many claims that vectors are needed to choose among them, which takes a call each."""
        return sum(size / BYTES_A_CLAIM > CLAIMS_A_CHANGE for size in self.sizes.values())

    def add_judging(self, spending: Spending) -> None:
        pairs = round(self.pairs)
        calls = math.ceil(pairs / PAIRS_A_CALL[0])
        spending.add(calls, calls * len(CHANGES) / BYTES_PER_TOKEN + pairs * PAIR_TOKENS, pairs * VERDICT_TOKENS)
