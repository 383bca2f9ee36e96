"""Everything besides its claims that a slot's fold depends on, and who may overrule whom."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from conflict import decisions
from conflict.catalogue import NOTE, Catalogue, KeySpec
from conflict.claims import Authority, Claim, Op, content_id
from conflict.decay import Strength
from conflict.decisions import Rule
from conflict.negation import denied_by, plain_form
from conflict.rulings import Action, Ruling
from conflict.state import Version
from conflict.values import Sameness

# Raise it with any change to the fold's outcomes or to SlotState: stored states are then replayed, not trusted.
FOLD_VERSION = 4

Obstacle = tuple[Rule, Strength | None]


@dataclass(frozen=True)
class SlotRules:
    catalogue: Catalogue
    keys: tuple[str, ...]
    """The slot's key, and its opposite if it has one."""
    sameness: Sameness = field(default_factory=Sameness)
    rulings: Sequence[Ruling] = ()

    @property
    def one_valued(self) -> bool:
        return self.spec(self.keys[0]).cardinality == "one"

    @cached_property
    def reads_denials(self) -> bool:
        """Whether a value ends the one that it denies. Not for tastes: one can like running, and not running.

        Nor for notes, which are all kept.
        """
        return not self.one_valued and len(self.keys) == 1 and self.keys != (NOTE,)

    @cached_property
    def values(self) -> Sameness:
        """Which values are one: those that a verdict joins, and the wordings of one denial."""
        return Sameness(self.sameness.pairs, plain_form) if self.reads_denials else self.sameness

    @property
    def fingerprint(self) -> str:
        rulings = [(ruling.ruled_at, ruling.value, ruling.action, ruling.pinned) for ruling in self.rulings]
        return content_id(FOLD_VERSION, [self.spec(key) for key in self.keys], self.sameness.pairs, sorted(rulings))

    def spec(self, key: str) -> KeySpec:
        return self.catalogue.spec(key)

    def timeline_names(self, value: str) -> list[str]:
        """The names of the timelines that a value may be on, its own first. A denial is on that of what it denies."""
        if self.one_valued:
            return [""]
        return self.values.forms((self.reads_denials and denied_by(value)) or value)

    def labels(self, key: str, value: str) -> Iterator[str]:
        """The labels under which a value may be stored, its own first."""
        return (f"{key} {form}" for form in self.values.forms(value))

    def is_value(self, version: Version, key: str, value: str) -> bool:
        return version.key == key and self.values.same(version.first.value, value)

    def strength(self, claim: Claim, *, confirmed: bool = False) -> Strength:
        """Weigh a claim, with any ruling on it. One that is `confirmed` needs no confidence of its own."""
        ruling = self.ruling_on(claim)
        least = 0 if confirmed else self.spec(claim.key).min_confidence
        strength = Strength.of(claim, least, accepted=ruling is not None and ruling.accepts)
        if ruling and ruling.amends and ruling.accepts:
            strength = replace(strength, vouched_at=ruling.ruled_at)
        return replace(strength, pinned=True) if self._is_pinned(claim, ruling) else strength

    def ruling_on(self, claim: Claim) -> Ruling | None:
        """Find the latest ruling that accepts or rejects a claim."""
        return self._latest(claim, (each for each in self.rulings if each.action is not Action.ENDED))

    def entry_ruling_on(self, claim: Claim) -> Ruling | None:
        """Find the latest ruling that was made on a log entry. Confirming the fact leaves its "both" and its pin."""
        return self._latest(claim, (each for each in self.rulings if not each.amends))

    def keeps_both(self, claim: Claim) -> bool:
        ruling = self.entry_ruling_on(claim)
        return ruling is not None and ruling.action is Action.BOTH

    def ending_of(self, claim: Claim) -> Ruling | None:
        return self._latest(claim, (each for each in self.rulings if each.action is Action.ENDED))

    def _latest(self, claim: Claim, rulings: Iterable[Ruling]) -> Ruling | None:
        covering = (each for each in rulings if claim.source in each.sources and self._is_about(each, claim))
        return max(covering, key=lambda ruling: (ruling.ruled_at, ruling.action), default=None)

    def _is_about(self, ruling: Ruling, claim: Claim) -> bool:
        return (
            (claim.op is not Op.RETRACT if ruling.amends else ruling.ends == claim.ends)
            and self.catalogue.canonical(ruling.key) == self.catalogue.canonical(claim.key)
            and self.values.same(ruling.value, claim.value)
        )

    def _repeats_pinned_rejection(self, claim: Claim) -> bool:
        """Whether a claim says again what an analyst rejected with a pin, and none has accepted since."""
        earlier = (
            each
            for each in self.rulings
            if (each.pinned or each.accepts) and each.action is not Action.ENDED
            if each.since <= claim.said_at and self._is_about(each, claim)
        )
        last = max(earlier, key=lambda ruling: (ruling.since, ruling.ruled_at, ruling.action), default=None)
        return last is not None and not last.accepts

    def _is_pinned(self, claim: Claim, ruling: Ruling | None) -> bool:
        """Whether a claim is pinned: by its own ruling, or as the holder that a ruling on another claim kept."""
        own = (ruling, self.entry_ruling_on(claim)) if ruling and ruling.accepts else ()
        return any(each and each.accepts and each.pinned for each in own) or any(
            each.pins_holder
            and each.holder_source == claim.source
            and self.values.same(each.holder_value or "", claim.value)
            for each in self.rulings
        )

    def is_ruled_out(self, claim: Claim) -> bool:
        ruling = self.ruling_on(claim)
        return ruling is not None and not ruling.accepts

    def reason_to_hold(self, challenger: Strength) -> Rule | None:
        claim = challenger.word
        if not challenger.sure:
            is_low = claim.confidence < self.spec(claim.key).min_confidence
            return decisions.LOW_CONFIDENCE if is_low else decisions.IN_DOUBT
        if challenger.authority is Authority.HEARSAY and self.spec(claim.key).impact == "high":
            return decisions.HIGH_IMPACT_HEARSAY
        return None

    def prevails(self, challenger: Strength, holder: Strength) -> bool:
        # An unpinned ruling yields to the person's later word, so it ranks no higher here.
        if challenger.authority >= min(holder.authority, Authority.OWN_WORD):
            return True
        if holder.overrules_list(challenger):
            return False
        half_life, at = self.spec(holder.word.key).half_life_days, challenger.word.said_at
        return challenger.weight(half_life, at) > holder.weight(half_life, at)

    def obstacle(self, challenger: Strength, holders: Sequence[Version]) -> Obstacle | None:
        """What keeps a claim from taking effect against these holders, and the holder that it concerns."""
        last = holders[-1].strength if holders else None
        if self.is_ruled_out(challenger.word):
            return decisions.RULED_OUT, last
        if rule := self.reason_to_hold(challenger):
            return rule, last
        for holder in reversed(holders):
            if holder.strength.holds_off(challenger):
                return decisions.PINNED, holder.strength
            if holder.strength.overrules_list(challenger):
                return decisions.ONLY_LISTED, holder.strength
            if not self.prevails(challenger, holder.strength):
                return decisions.LOWER_AUTHORITY, holder.strength
        if challenger.authority is not Authority.RULING and self._repeats_pinned_rejection(challenger.word):
            return decisions.PINNED_REJECTION, None
        return None

    def superseding(self, challenger: Version, holder: Version) -> Rule:
        if challenger.key != holder.key and self.sameness.same(challenger.first.value, holder.first.value):
            return decisions.OPPOSITE_KEY
        if self.reads_denials and bool(denied_by(challenger.first.value)) != bool(denied_by(holder.first.value)):
            return decisions.DENIAL
        if self.spec(holder.key).permanent:
            return decisions.PERMANENT_KEY
        if challenger.strength.authority < min(holder.strength.authority, Authority.OWN_WORD):
            return decisions.OUTWEIGHED
        return decisions.OVERLAPPING_SPAN if holder.start >= challenger.start else decisions.NEWER_WORD
