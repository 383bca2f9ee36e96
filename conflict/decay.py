"""Weight = confidence × authority × reinforcement × 2^(−age ÷ half-life)."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from conflict.claims import Authority, Claim

AUTHORITY_FACTOR = {Authority.HEARSAY: 0.5, Authority.OWN_WORD: 1.0, Authority.RULING: 1.0}
REINFORCEMENT_STEP = 0.1
# With this cap the best-repeated rumour weighs 0.65, so it cannot beat a person's fresh word.
MAX_SPEAKER_DAYS = 4
DORMANT_BELOW = 0.05
"""The weight under which the night marks a fact dormant. `is_dormant` in the schema has the same number."""


def decayed(weight: float, confirmed_at: datetime, half_life_days: float, at: datetime) -> float:
    age_days = max(0.0, (at - confirmed_at) / timedelta(days=1))
    return float(weight * 2 ** (-age_days / half_life_days))


@dataclass(frozen=True, slots=True)
class Strength:
    """How well a value is attested."""

    word: Claim
    """The latest claim at the best authority: age counts from it."""
    authority: Authority
    confidence: float
    sure: bool
    speaker_days: frozenset[str]
    pinned: bool = False
    vouched_at: datetime | None = None
    """When an analyst confirmed or set the value, or the person last repeated it after that."""

    @classmethod
    def of(cls, claim: Claim, min_confidence: float, *, accepted: bool = False) -> Self:
        # Agents are one voice, whomever they name, and a list is none.
        day = f"{claim.said_at.date()} {'' if claim.secondhand else claim.speaker}"
        days = frozenset(() if claim.is_listed else [day])
        if accepted:
            return cls(claim, Authority.RULING, 1.0, True, days)
        sure = claim.confidence >= min_confidence and claim.doubt is None
        return cls(claim, claim.authority, claim.confidence, sure, days)

    @property
    def undecayed(self) -> float:
        reinforcement = 1 + REINFORCEMENT_STEP * max(0, len(self.speaker_days) - 1)
        return self.confidence * AUTHORITY_FACTOR[self.authority] * reinforcement

    @property
    def confirmed_at(self) -> datetime:
        return max(self.word.said_at, self.vouched_at or self.word.said_at)

    def weight(self, half_life_days: float, at: datetime) -> float:
        return decayed(self.undecayed, self.confirmed_at, half_life_days, at)

    def holds_off(self, challenger: Self) -> bool:
        """Whether this is pinned, and no analyst has accepted the challenger."""
        return self.pinned and challenger.authority is not Authority.RULING

    def overrules_list(self, challenger: Self) -> bool:
        """Whether this is the person's own word or a ruling, however old, and the challenger only a list's entry."""
        return challenger.word.is_listed and challenger.authority is Authority.HEARSAY < self.authority

    def reinforced_by(self, other: Self) -> Self:
        return replace(self, speaker_days=frozenset(sorted(self.speaker_days | other.speaker_days)[:MAX_SPEAKER_DAYS]))

    def merged(self, other: Self) -> Self:
        weaker, stronger = sorted((self, other), key=lambda each: (each.sure, each.authority, each.word.order))
        if (weaker.sure, weaker.authority) == (stronger.sure, stronger.authority):
            stronger = replace(stronger, confidence=max(weaker.confidence, stronger.confidence))
        if (stronger.vouched_at or weaker.vouched_at) and weaker.sure and weaker.authority > Authority.HEARSAY:
            stronger = replace(stronger, vouched_at=max(stronger.confirmed_at, weaker.confirmed_at))
        return replace(stronger, pinned=self.pinned or other.pinned).reinforced_by(weaker)
