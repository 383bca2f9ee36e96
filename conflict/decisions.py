"""The conflict log: each rule, its outcome, and the sentence that explains it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from conflict.catalogue import KeySpec
from conflict.claims import Authority, Claim, Op, Relation, content_id
from conflict.decay import Strength
from conflict.values import normal


class Outcome(StrEnum):
    SUPERSEDED = "superseded"
    CORRECTED = "corrected"
    RETRACTED = "retracted"
    UNMATCHED = "unmatched"
    DISPUTED = "disputed"
    HELD = "held"
    REJECTED = "rejected"
    ACCEPTED = "accepted"
    BOTH = "both"


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    outcome: Outcome
    sentence: str
    needs_review: bool = False


NEWER_WORD = Rule(
    "newer_word",
    Outcome.SUPERSEDED,
    "{new} replaces {old}: {key} holds one value at a time, and the newer word has at least the same authority.",
)
OVERLAPPING_SPAN = Rule(
    "overlapping_span",
    Outcome.SUPERSEDED,
    "{new} replaces {old}: it was said later and covers all the time that {old} was thought true.",
)
OPPOSITE_KEY = Rule("opposite_key", Outcome.SUPERSEDED, "{new} ends its opposite, {old}, because it is the newer word.")
DENIAL = Rule("denial", Outcome.SUPERSEDED, "{new} ends {old}: one denies the other, and this is the newer word.")
OUTWEIGHED = Rule(
    "outweighed",
    Outcome.SUPERSEDED,
    "{new} has lower authority but replaces {old}, whose weight had decayed to {old_weight:.2f} "
    "against its {new_weight:.2f}.",
)
PERMANENT_KEY = Rule(
    "permanent_key",
    Outcome.SUPERSEDED,
    "{new} replaces {old}, but {key} should never change and nobody called it a correction, so it is flagged.",
    needs_review=True,
)
CORRECTION = Rule("correction", Outcome.CORRECTED, "{old} was a mistake: a correction puts {new} in its place.")
RETRACTION = Rule("retraction", Outcome.RETRACTED, "{old} was withdrawn, and nothing replaces it.")
TOLD_AS_HISTORY = Rule("told_as_history", Outcome.RETRACTED, "{old} ends: it was spoken of as a thing of the past.")
JUDGED_REPLACED = Rule(
    "judged_replaced", Outcome.SUPERSEDED, "{old} ends: a later message puts something in its place."
)
JUDGED_ENDED = Rule("judged_ended", Outcome.RETRACTED, "{old} ends: a later message says that it no longer holds.")
JUDGED_MISTAKE = Rule("judged_mistake", Outcome.CORRECTED, "{old} was never true: a later message calls it a mistake.")
NOTHING_TO_CORRECT = Rule(
    "nothing_to_correct", Outcome.UNMATCHED, "The correction matches no earlier claim, so {new} counts as a new one."
)
NOTHING_TO_RETRACT = Rule("nothing_to_retract", Outcome.UNMATCHED, "{act} matches no earlier claim, so nothing ends.")
LOWER_AUTHORITY = Rule(
    "lower_authority",
    Outcome.DISPUTED,
    "{act} has lower authority than {old}, and its weight of {new_weight:.2f} does not beat {old_weight:.2f}.",
    needs_review=True,
)
DENIED_EARLIER = Rule(
    "denied_earlier",
    Outcome.DISPUTED,
    "{new} was denied earlier on higher authority, and its weight of {new_weight:.2f} does not beat {old_weight:.2f}.",
    needs_review=True,
)
ONLY_LISTED = Rule(
    "only_listed",
    Outcome.DISPUTED,
    "{act} is only what the user list has, which yields to the person's own word and to an analyst's.",
)
PINNED = Rule("pinned", Outcome.DISPUTED, "{act} contests {old}, which an analyst has pinned.", needs_review=True)
PINNED_REJECTION = Rule(
    "pinned_rejection", Outcome.DISPUTED, "{act} repeats what an analyst has rejected with a pin.", needs_review=True
)
HIGH_IMPACT_HEARSAY = Rule(
    "high_impact_hearsay",
    Outcome.HELD,
    "{act} comes from someone else, and {key} matters too much to take on hearsay, so it waits for confirmation.",
    needs_review=True,
)
LOW_CONFIDENCE = Rule(
    "low_confidence",
    Outcome.HELD,
    "{act} has a confidence of {confidence:.2f}, below {min_confidence:g}, so it waits for confirmation.",
    needs_review=True,
)
IN_DOUBT = Rule("in_doubt", Outcome.HELD, "{act} waits for confirmation because {doubt}.", needs_review=True)
RULED_OUT = Rule("ruled_out", Outcome.REJECTED, "{act} was rejected by an analyst.")
RULED_IN = Rule("ruled_in", Outcome.ACCEPTED, "{act} was accepted by an analyst.")
KEPT_BOTH = Rule("kept_both", Outcome.BOTH, "{new} and {old} both hold, by an analyst's ruling.")

OF_PINS = (PINNED.name, PINNED_REJECTION.name)
OF_RELATION = {
    None: RETRACTION,
    Relation.REPLACED: JUDGED_REPLACED,
    Relation.ENDED: JUDGED_ENDED,
    Relation.UNSURE: JUDGED_ENDED,
    Relation.MISTAKE: JUDGED_MISTAKE,
}
"""The rule by which a retraction ends a value."""

_WHEN_RULED_IN = {
    Outcome.SUPERSEDED: "{new} replaces {old}, by an analyst's ruling.",
    Outcome.CORRECTED: "{old} was a mistake and {new} takes its place, by an analyst's ruling.",
    Outcome.RETRACTED: "{old} ends, by an analyst's ruling.",
}
RULES = {rule.name: rule for rule in list(globals().values()) if isinstance(rule, Rule)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    id: str
    key: str
    outcome: Outcome
    rule: str
    reason: str
    challenger_claim: str
    challenger_weight: float
    holder_claim: str | None
    holder_weight: float | None
    decided_at: datetime
    open: bool
    channel: str | None = None
    """Where the challenger was said."""


def decide(
    rule: Rule, challenger: Strength, holder: Strength | None, *, key: str, holder_key: str, spec: KeySpec
) -> Decision:
    claim, half_life_days = challenger.word, spec.half_life_days
    if challenger.authority is Authority.RULING and rule.outcome in _WHEN_RULED_IN:
        rule = Rule(RULED_IN.name, rule.outcome, _WHEN_RULED_IN[rule.outcome])
    new_weight = challenger.weight(half_life_days, claim.said_at)
    old_weight = holder.weight(half_life_days, claim.said_at) if holder else None
    holder_claim = holder.word.id if holder else None
    reason = rule.sentence.format(
        **_wording(rule, claim, holder.word if holder else None, key, holder_key),
        key=key,
        new_weight=new_weight,
        old_weight=old_weight,
        confidence=claim.confidence,
        min_confidence=spec.min_confidence,
        doubt=claim.doubt,
    )
    return Decision(
        id=content_id("decision", claim.id, holder_claim, rule.outcome is Outcome.UNMATCHED),
        key=key,
        outcome=rule.outcome,
        rule=rule.name,
        reason=reason,
        challenger_claim=claim.id,
        challenger_weight=new_weight,
        holder_claim=holder_claim,
        holder_weight=old_weight,
        decided_at=claim.said_at,
        open=rule.needs_review,
        channel=claim.channel,
    )


def _wording(rule: Rule, claim: Claim, holder: Claim | None, key: str, holder_key: str) -> dict[str, str]:
    """Name the two sides so that a sentence tells them apart, even if their values are equal."""
    new, old = f"“{claim.value}”", f"“{holder.value}”" if holder else ""
    if key != holder_key:
        new, old = f"{key} {new}", f"{holder_key} {old}"
    if holder and ("{new}" in rule.sentence or "{act}" in rule.sentence):
        if holder.ends:
            old = f"the ending of {old}" if holder.value else "the retraction"
        elif normal(new) == normal(old):
            old = "the earlier claim"
        if rule.sentence.startswith("{old}") and old.startswith("the "):
            old = f"T{old[1:]}"
    if claim.ends:
        act = f"The ending of {new}" if claim.value else "The retraction"
    else:
        act = f"The correction to {new}" if claim.op is Op.CORRECT else new
    return {"new": new, "old": old, "act": act}
