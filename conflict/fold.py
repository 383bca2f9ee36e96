"""The fold: a slot's claims, in the order said, become fact versions and decisions. `cases.toml` has examples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

from conflict import decisions
from conflict.claims import Authority, Claim, Op
from conflict.decay import Strength
from conflict.decisions import Decision, Outcome, Rule
from conflict.drawing import Span, draw, span_of
from conflict.facts import Fact, Standing
from conflict.ledger import Ledger
from conflict.rules import Obstacle, SlotRules
from conflict.rulings import Action, Ruling
from conflict.state import NeedsReplay, SlotState, Timeline, Version
from conflict.turn import Turn, turn_of, vouched_until


@dataclass(frozen=True)
class Folded:
    """What a fold made: the whole slot after `replay`, and after `advance` only what the step could have changed."""

    facts: dict[str, Fact]
    evidence: dict[str, str]
    """Claim id to the id of the fact that it supports."""
    decisions: dict[str, Decision]
    state: SlotState


def replay(claims: Iterable[Claim], rules: SlotRules) -> Folded:
    return _Fold(SlotState(), rules).run(claims)


def advance(state: SlotState, claims: Iterable[Claim], rules: SlotRules) -> Folded:
    """Fold further claims into a stored state, which is used up. Raises NeedsReplay if it is not enough."""
    return _Fold(state, rules).run(claims)


def timelines_needed(state: SlotState, claims: Iterable[Claim], rules: SlotRules) -> set[str]:
    """Name the timelines that `advance` may look up by value. The state needs no other value's."""
    values = set()
    for claim in claims:
        _, latest = state.latest.get(claim.speaker, ("", ""))
        values |= {claim.value, claim.target or latest} if claim.op is Op.CORRECT else {claim.value}
    return {name for value in values for name in rules.timeline_names(value)}


class _Fold:
    def __init__(self, state: SlotState, rules: SlotRules) -> None:
        self.state = state
        self.rules = rules
        self.ledger = Ledger(state, rules)

    def run(self, claims: Iterable[Claim]) -> Folded:
        ordered = sorted({claim.id: claim for claim in claims}.values(), key=lambda claim: claim.order)
        last = self.state.last
        if last and ordered and (ordered[0].order <= last or turn_of(ordered[0].order) == turn_of(last)):
            raise NeedsReplay
        for _, together in groupby(ordered, lambda claim: turn_of(claim.order)):
            self.turn = Turn(together, self.rules)
            for claim in self.turn.claims:
                self._step(claim)
                self.state.last = claim.order
        versions = [
            *self.ledger.never_true,
            *(each for timeline in self.ledger.touched.values() for each in timeline.versions()),
        ]
        evidence = ((version.id, version.evidence) for version in versions)
        return Folded(
            facts={fact.id: fact for fact in self.ledger.facts()},
            evidence={claim: id_ for id_, claims in evidence for claim in claims},
            decisions=self.ledger.decisions,
            state=self.state.trimmed(self.ledger.touched),
        )

    def _step(self, claim: Claim) -> None:
        ruling = self.rules.ruling_on(claim)
        new = Version(
            first=claim,
            key=self.rules.catalogue.canonical(claim.key),
            strength=self.turn.strength(claim),
            start=claim.valid_from or claim.said_at,
            declared_end=claim.valid_to,
            evidence=[claim.id],
        )
        timeline = self.ledger.timeline_for(new.key, claim.value)
        self.ledger.answer_reviews(timeline, new)
        if claim.op is Op.RETRACT:
            self._retract(timeline, new)
        elif ruling and ruling.action is Action.WRONG:
            self._strike(timeline, new, ruling)
        elif self.rules.keeps_both(claim):
            self._keep_both(timeline, new)
        elif self.turn.corrects(claim):
            self._correct(timeline, new)
        elif self._is_second_value(timeline, new):
            self._assert(self.ledger.open_beside(new), new)
        else:
            self._assert(timeline, new)
        if ruling and ruling.action is Action.SET and claim.op is Op.ASSERT and claim.target:
            self._end_target(new, claim.target)
        if claim.op is not Op.RETRACT:
            self.state.latest[claim.speaker] = (new.key, claim.value)
        # A pinned ending holds even if nothing was left to end. A dated spell says nothing of today.
        if new.strength.pinned and claim.ends and not (claim.is_history and claim.valid_from):
            self.ledger.deny(new, new.strength)
        if ending := self.rules.ending_of(claim):
            self._end_by_ruling(new, ending)
        if on_entry := ruling and self.rules.entry_ruling_on(claim):
            self.ledger.keep_id(timeline, new, on_entry)

    # Rulings

    def _strike(self, timeline: Timeline, new: Version, ruling: Ruling) -> None:
        """Keep the claims of a fact that is wrong off the timeline, and together as one version."""
        if self.ledger.resumed:
            raise NeedsReplay  # The state keeps no version that was never true.
        if struck := self.ledger.struck.get(ruling):
            self.ledger.absorb(struck, new)
            return
        self.ledger.struck[ruling] = new
        holders = timeline.overlapping(new.start, vouched_until(new.first))
        self._set_aside(timeline, new, decisions.RULED_OUT, holders[-1].strength if holders else None)

    def _end_by_ruling(self, new: Version, ruling: Ruling) -> None:
        """End the version that a claim has joined. One that had not begun to hold by then never does."""
        claim, at = new.first, ruling.ruled_at
        touched = ((timeline, each) for timeline in self.ledger.touched.values() for each in timeline.versions())
        timeline, version = next((pair for pair in touched if claim.id in pair[1].evidence), (None, None))
        if timeline is None or version is None or version.standing is Standing.HISTORY:
            return
        if version.standing is not Standing.TIMELINE or version.start > at:
            self.ledger.close_reviews(timeline, version.reviews)
            self.ledger.mark_corrected(timeline, version, new)
        elif version.declared_end is None or version.declared_end > at:
            version.declared_end, version.ended_by = at, None
        self.ledger.deny(version, replace(Strength.of(claim, 0, accepted=True), vouched_at=at, pinned=ruling.pinned))

    def _end_target(self, new: Version, target: str) -> None:
        """End the value whose ending was in dispute when an analyst set another."""
        timeline = self.ledger.timeline_for(new.key, target)
        self.ledger.answer_reviews(timeline, new)
        old = self.ledger.find(timeline, new.key, target)
        if old and not self.ledger.agrees(old, new) and not self.ledger.over_by(timeline, old, new.start):
            self._end(timeline, old, new, new.start, decisions.NEWER_WORD)

    def _keep_both(self, timeline: Timeline, new: Version) -> None:
        overlapping = timeline.overlapping(new.start, max(new.start, new.first.said_at))
        rivals = [version for version in overlapping if not self.ledger.agrees(version, new)]
        corrected = self._correction_target(new) if new.first.op is Op.CORRECT else None
        for holder in [corrected[1]] if corrected else rivals[-1:]:
            self.ledger.log(timeline, decisions.KEPT_BOTH, new.strength, holder.strength)
        self._assert(self.ledger.open_beside(new) if rivals else timeline, new)

    def _is_second_value(self, timeline: Timeline, new: Version) -> bool:
        """Whether the turn also gives the value that holds: "a designer and a developer"."""
        claim, until = new.first, vouched_until(new.first)
        if not self.rules.one_valued or claim.is_history:
            return False
        holders = timeline.overlapping(new.start, until)
        older = [holder for holder in holders if holder.first.source != claim.source]
        is_second = any(self.turn.gives_beside(claim, holder) for holder in timeline.overlapping(until, until))
        return is_second and not self.rules.obstacle(new.strength, older)

    # Assertions

    def _assert(self, timeline: Timeline, new: Version) -> None:
        if new.first.is_history:
            self._record_history(timeline, new)
            return
        until = max(new.start, new.first.said_at)
        overlapping = timeline.overlapping(new.start, until)
        is_known = any(self.ledger.agrees(version, new) for version in overlapping)
        self._contest(timeline, new, overlapping, until, [] if is_known else self._displaced_beside(new, until))

    def _displaced_beside(self, new: Version, until: datetime) -> list[Timeline]:
        """Find the timelines beside the main one that a new value ends, as two values both yield to a third."""
        if not self.rules.one_valued or self.rules.keeps_both(new.first):
            return []
        return [
            each
            for each in self.ledger.timelines_beside()
            if each.last.start <= until
            and not self.ledger.over_by(each, each.last, new.start)
            and not self.turn.states(each.last)
        ]

    def _contest(
        self,
        timeline: Timeline,
        new: Version,
        overlapping: Sequence[Version],
        until: datetime,
        beside: Sequence[Timeline] = (),
    ) -> None:
        """Decide `new` against the versions that overlap the span it vouches for, from its start to `until`."""
        rivals = [version for version in overlapping if not self.ledger.agrees(version, new)]
        agreeing = [version for version in overlapping if self.ledger.agrees(version, new)]
        waiting = self.ledger.look_up(timeline.waiting, new.key, new.first.value)
        challenger = new.strength.reinforced_by(waiting.strength) if waiting else new.strength
        span, only_repeats = span_of(self.ledger, timeline, new, until), bool(agreeing) and not rivals

        obstacle = self.rules.obstacle(challenger, [*(each.last for each in beside), *rivals])
        if obstacle := obstacle or self._obstacle_in_own_past(timeline, new, challenger, span, only_repeats):
            rule, holder = obstacle
            if not only_repeats or rule.outcome is Outcome.REJECTED:
                self._set_aside(timeline, new, rule, holder)
            elif rule.outcome is Outcome.DISPUTED and not span.is_drawn_already:
                self.ledger.log(timeline, rule, challenger, holder)  # Only its dates are in dispute, as an ending's.
            else:
                self.ledger.absorb(agreeing[-1], new)
            return

        for rival in rivals:
            self.ledger.log(timeline, self.rules.superseding(new, rival), challenger, rival.strength)
            if rival.start >= new.start:
                self.ledger.mark_corrected(timeline, rival, new)
        for each in beside:
            self._end(each, each.last, new, new.start, decisions.NEWER_WORD)
        self._dispute_announced(timeline, new, until)
        if waiting:
            self.ledger.close_reviews(timeline, waiting.reviews)
        if challenger.authority is Authority.RULING and (span.undoes_an_end or not only_repeats):
            self.ledger.lift_denial(new)
        draw(self.ledger, timeline, new, until, waiting)

    def _obstacle_in_own_past(
        self, timeline: Timeline, new: Version, challenger: Strength, span: Span, only_repeats: bool
    ) -> Obstacle | None:
        """Find an earlier word on the same value that stands in the way: a pin on its dates, or its ending."""
        for version in span.joined:
            if span.moves_a_date and version.strength.holds_off(challenger):
                return decisions.PINNED, version.strength
        denial = self.ledger.denial_of(new)
        if denial and (span.undoes_an_end or not only_repeats):
            if denial.holds_off(challenger):
                return decisions.PINNED, denial
            if denial.overrules_list(challenger):
                return decisions.ONLY_LISTED, denial
            if not self.rules.prevails(challenger, denial):
                return decisions.DENIED_EARLIER, denial
        # "I used to be a designer", or "until March", denies nothing to a later speaker, but a list may just be stale.
        known = self.ledger.find(timeline, new.key, new.first.value) if new.first.is_listed else None
        if known and known.strength.overrules_list(challenger) and self.ledger.over_by(timeline, known, new.start):
            return decisions.ONLY_LISTED, known.strength
        return None

    def _dispute_announced(self, timeline: Timeline, new: Version, until: datetime) -> None:
        """Dispute hearsay about the future that would otherwise end what the person has said since."""
        for later in timeline.starting_after(max(until, new.first.said_at)):
            if new.declared_end is not None and new.declared_end <= later.start:
                return
            stands = later.strength.holds_off(new.strength) or self.rules.prevails(later.strength, new.strength)
            if stands or self.ledger.agrees(later, new):
                return
            if self.ledger.resumed:
                raise NeedsReplay  # It may merge with a waiting version.
            timeline.remove(later)
            self._set_aside(timeline, later, decisions.LOWER_AUTHORITY, new.strength)

    def _set_aside(self, timeline: Timeline, new: Version, rule: Rule, holder: Strength | None) -> None:
        if not timeline.timeline:  # Nothing would look for it on an empty one beside the main one.
            timeline = self.ledger.home_of(new.first.value)
        if rule.outcome is Outcome.REJECTED:
            new.standing = Standing.CORRECTED
            self.ledger.never_true.append(new)
            self.ledger.log(timeline, rule, new.strength, holder)
            return
        waiting = self.ledger.look_up(timeline.waiting, new.key, new.first.value)
        challenger = new.strength.reinforced_by(waiting.strength) if waiting else new.strength
        standing = Standing(rule.outcome.value)
        # Saying it again is more evidence for the entry that is already open, not another entry.
        repeated = waiting and waiting.standing is standing and waiting.reviews
        review = () if repeated else (self.ledger.log(timeline, rule, challenger, holder),)
        if waiting:
            self.ledger.absorb(waiting, new)
        else:
            waiting = timeline.waiting[self.ledger.label(new)] = new
        waiting.standing, waiting.reviews = standing, waiting.reviews + review

    # History

    def _record_history(self, timeline: Timeline, new: Version) -> None:
        """Fold a claim about the past. It ends that same value, and displaces no other."""
        claim = new.first
        assert new.declared_end is not None
        running = timeline.overlapping(claim.said_at, claim.said_at)
        dated = timeline.overlapping(new.start, new.declared_end) if claim.valid_from else []
        # A dated spell that is over before today's began is another spell: "Leeds, 2010 to 2012" said in Leeds.
        same = [version for version in (dated if claim.valid_from else running) if self.ledger.agrees(version, new)]
        if same and same[-1] in running:
            if self._end(timeline, same[-1], new, new.declared_end, decisions.TOLD_AS_HISTORY):
                self.ledger.absorb(same[-1], new)
        elif known := (
            same[-1] if same else None if claim.valid_from else self.ledger.find(timeline, new.key, claim.value)
        ):
            if known.standing in (Standing.HELD, Standing.DISPUTED) and not self.rules.reason_to_hold(new.strength):
                self._end(timeline, known, new, new.declared_end, decisions.TOLD_AS_HISTORY)
            self.ledger.absorb(known, new)
        elif obstacle := self.rules.obstacle(new.strength, []):
            self._set_aside(timeline, new, obstacle[0], None)
        else:
            self._place_history(timeline, new, dated)

    def _place_history(self, timeline: Timeline, new: Version, in_the_way: Sequence[Version]) -> None:
        """Put a past spell on the timeline if its start is known and free, and else keep it off the timeline."""
        if new.first.valid_from and (not in_the_way or in_the_way[0].start > new.start):
            timeline.insert(new, timeline.position(new.start))
            return
        new.standing = Standing.HISTORY
        label = self.ledger.label(new)
        if new.first.valid_from and label in timeline.history:
            label = f"{label} {new.first.valid_from} {new.declared_end}"
        if label in timeline.history:
            self.ledger.absorb(timeline.history[label], new)
        else:
            timeline.history[label] = new

    # Corrections

    def _correct(self, timeline: Timeline, new: Version) -> None:
        claim = new.first
        found = self._correction_target(new)
        if found is None:
            self.ledger.log(timeline, decisions.NOTHING_TO_CORRECT, new.strength, None)
            self._assert(timeline, new)
            return
        old_timeline, old = found
        if self.ledger.agrees(old, new) and claim.valid_from in (None, old.start):
            self._assert(timeline, new)
            return
        if obstacle := self._obstacle_to_ending(old, new):
            self._set_aside(timeline, new, obstacle, old.strength)
            return

        if self.rules.one_valued and any(old_timeline is each for each in self.ledger.timelines_beside()):
            timeline = self.ledger.open_beside(new)
        self.ledger.log(timeline, decisions.CORRECTION, new.strength, old.strength)
        self.ledger.close_reviews(old_timeline, old.reviews)
        if not self.ledger.agrees(old, new):
            self.ledger.deny(old, new.strength)
        # Someone else's rumour supplies no date, and no start can follow the end that the correction gives.
        is_anothers = (old.first.speaker, old.first.secondhand) != (claim.speaker, claim.secondhand)
        is_rumour = old.standing in (Standing.HELD, Standing.DISPUTED) and is_anothers
        if not (claim.valid_from or claim.is_history or is_rumour or (claim.valid_to and claim.valid_to <= old.start)):
            new.start = old.start
        if old.standing is not Standing.TIMELINE or claim.is_history:
            was_history = old.standing is Standing.HISTORY
            self.ledger.mark_corrected(old_timeline, old, new)
            if was_history and claim.valid_to is None and claim.valid_from is None:
                new.declared_end = old.declared_end
                self._place_history(timeline, new, [])
            else:
                self._assert(timeline, new)
            return

        old_end = old_timeline.end(old_timeline.index(old))
        until = max(new.start, claim.said_at) if old_end is None or old_end > claim.said_at else new.start
        if claim.valid_to is None and old.declared_end and old.declared_end >= new.start:
            new.declared_end, new.ended_by = old.declared_end, old.ended_by
        # Looked up while the old version still stands: what it had already displaced is not contested again.
        overlapping = [version for version in timeline.overlapping(new.start, until) if version is not old]
        self.ledger.mark_corrected(old_timeline, old, new)
        self._contest(timeline, new, overlapping, until)

    def _correction_target(self, new: Version) -> tuple[Timeline, Version] | None:
        claim = new.first
        if claim.target is not None:
            wanted = [(key, claim.target) for key in sorted(self.rules.keys, key=lambda key: key != new.key)]
        else:
            wanted = [self.state.latest[claim.speaker]] if claim.speaker in self.state.latest else []
        for key, value in wanted:
            timeline = self.ledger.timeline_for(key, value)
            if version := self.ledger.find(timeline, key, value):
                return timeline, version
        return None

    # Retractions

    def _retract(self, timeline: Timeline, new: Version) -> None:
        claim = new.first
        if claim.value:
            old = self.ledger.find(timeline, new.key, claim.value)
        else:
            running = timeline.overlapping(claim.said_at, claim.said_at)
            old = next((each for each in running if each.key == new.key and each.first.source != claim.source), None)
        at = claim.valid_to or claim.valid_from or claim.said_at
        if claim.relation and (old is None or self.ledger.over_by(timeline, old, at) or self.turn.states(old)):
            return  # The value has gone in another way, or the turn that was judged gives it anew.
        if self.rules.is_ruled_out(claim):
            self.ledger.log(timeline, decisions.RULED_OUT, new.strength, old.strength if old else None)
        elif old is None:
            self.ledger.log(timeline, decisions.NOTHING_TO_RETRACT, new.strength, None)
            if claim.value and new.strength.sure and new.strength.authority > Authority.HEARSAY:
                self.ledger.deny(new, new.strength)
        elif not self.ledger.over_by(timeline, old, at if at > old.start else claim.said_at):
            self._end(timeline, old, new, at, decisions.OF_RELATION[claim.relation])

    def _end(self, timeline: Timeline, old: Version, ending: Version, at: datetime, rule: Rule) -> bool:
        if obstacle := self._obstacle_to_ending(old, ending):
            self.ledger.log(timeline, obstacle, ending.strength, old.strength)
            return False
        said_at = ending.first.said_at
        self.ledger.log(timeline, rule, ending.strength, old.strength)
        self.ledger.close_reviews(timeline, old.reviews)
        self.ledger.deny(old, ending.strength)
        if old.standing is not Standing.TIMELINE and rule is decisions.TOLD_AS_HISTORY:
            timeline.remove(old)
            old.standing, old.declared_end = Standing.HISTORY, at
            label = self.ledger.label(old)
            timeline.history[f"{label} {old.id}" if label in timeline.history else label] = old
        elif (
            old.standing is not Standing.TIMELINE
            or rule is decisions.JUDGED_MISTAKE
            or max(at, said_at) <= old.start > said_at
        ):
            self.ledger.mark_corrected(timeline, old, ending)
        else:
            old.declared_end, old.ended_by = at if at > old.start else said_at, ending.first.id
        return True

    def _obstacle_to_ending(self, old: Version, new: Version) -> Rule | None:
        # What never counted as true needs no confirmation to be taken back.
        is_waiting = old.standing in (Standing.HELD, Standing.DISPUTED) and not old.strength.pinned
        if is_waiting and new.strength.authority >= old.strength.authority and not self.rules.is_ruled_out(new.first):
            return None
        obstacle = self.rules.obstacle(new.strength, [old])
        return obstacle[0] if obstacle else None
