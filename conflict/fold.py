"""The fold: a slot's claims, in the order they were said, become fact versions and decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from conflict import decisions
from conflict.book import Book
from conflict.claims import Authority, Claim, Op
from conflict.decay import Strength
from conflict.decisions import Decision, Outcome, Rule
from conflict.facts import Fact, Standing
from conflict.rules import SlotRules
from conflict.rulings import Action
from conflict.state import NeedsReplay, SlotState, Track, Version


@dataclass(frozen=True)
class Folded:
    """After `replay`, the whole slot. After `advance`, only the part of it that the step could have changed."""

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


class _Fold:
    def __init__(self, state: SlotState, rules: SlotRules) -> None:
        self.state = state
        self.rules = rules
        self.resumed = state.last is not None
        self.book = Book(state, rules)

    def run(self, claims: Iterable[Claim]) -> Folded:
        for claim in sorted({claim.id: claim for claim in claims}.values(), key=lambda claim: claim.order):
            if self.state.last is not None and claim.order <= self.state.last:
                raise NeedsReplay
            self._step(claim)
            self.state.last = claim.order
        versions = [*self.book.never_true, *(each for track in self.book.touched.values() for each in track.versions())]
        return Folded(
            facts={fact.id: fact for fact in self.book.facts()},
            evidence={claim: id_ for version in versions for id_ in [version.id] for claim in version.evidence},
            decisions=self.book.decisions,
            state=self.state.trimmed(self.book.touched),
        )

    def _step(self, claim: Claim) -> None:
        ruling = self.rules.ruling_on(claim)
        accepted = ruling is not None and ruling.accepts
        new = Version(
            first=claim,
            key=self.rules.catalogue.canonical(claim.key),
            strength=Strength.of(claim, self.rules.spec(claim.key).min_confidence, accepted=accepted),
            start=claim.valid_from or claim.said_at,
            declared_end=claim.valid_to,
            pinned=self.rules.is_pinned(claim, ruling),
            evidence=[claim.id],
        )
        track = self.book.track_for(new.key, claim.value)
        self.book.answer_reviews(track, new)
        if claim.op is Op.RETRACT:
            self._retract(track, new)
        elif ruling and ruling.action is Action.BOTH:
            self._keep_both(track, new)
        elif claim.op is Op.CORRECT:
            self._correct(track, new)
        else:
            self._assert(track, new)
        if claim.op is not Op.RETRACT:
            self.state.latest[claim.speaker] = (new.key, claim.value)
        if ruling:
            self.book.keep_id(track, new, ruling)

    def _keep_both(self, track: Track, new: Version) -> None:
        overlapping = track.overlapping(new.start, max(new.start, new.first.said_at))
        rivals = [version for version in overlapping if not self.book.agrees(version, new)]
        corrected = self._correction_target(new) if new.first.op is Op.CORRECT else None
        for holder in [corrected[1]] if corrected else rivals[-1:]:
            self.book.log(track, decisions.KEPT_BOTH, new.strength, holder.strength)
        self._assert(self.book.open_beside(new) if rivals else track, new)

    # Assertions

    def _assert(self, track: Track, new: Version) -> None:
        if new.first.is_history:
            self._record_history(track, new)
        else:
            until = max(new.start, new.first.said_at)
            self._contest(track, new, track.overlapping(new.start, until), until)

    def _contest(self, track: Track, new: Version, overlapping: Sequence[Version], until: datetime) -> None:
        """`new` vouches for the span from its start to `until`."""
        rivals = [version for version in overlapping if not self.book.agrees(version, new)]
        agreeing = [version for version in overlapping if self.book.agrees(version, new)]
        waiting = self.book.filed(track.waiting, new.key, new.first.value)
        challenger = new.strength.reinforced_by(waiting.strength) if waiting else new.strength

        if obstacle := self.rules.obstacle(challenger, rivals):
            rule, holder = obstacle
            if agreeing and not rivals and rule.outcome is Outcome.HELD:
                self.book.absorb(agreeing[-1], new)
            else:
                self._set_aside(track, new, rule, holder.strength if holder else None)
            return
        denial = self.book.filed(track.denials, new.key, new.first.value)
        if denial and not agreeing and not self.rules.prevails(challenger, denial):
            self._set_aside(track, new, decisions.DENIED_EARLIER, denial)
            return

        for rival in rivals:
            self.book.log(track, self.rules.superseding(new, rival), challenger, rival.strength)
            if rival.start >= new.start:
                self.book.strike(track, rival, new)
        # Keeping both was a ruling on two values, and yields to a third.
        if self.rules.one_valued and track is self.state.tracks.get("") and not agreeing and new.first.op is Op.ASSERT:
            for beside in self.book.tracks_beside():
                self._end(beside, beside.timeline[-1], new, new.start, decisions.NEWER_WORD)
        self._dispute_announced(track, new, until)
        if waiting:
            self.book.close_reviews(track, waiting.reviews)
        self._draw(track, new, until, waiting)

    def _dispute_announced(self, track: Track, new: Version, until: datetime) -> None:
        """Hearsay about the future must not end what the person has said since."""
        for later in track.timeline[track.position(max(until, new.first.said_at)) :]:
            if new.declared_end is not None and new.declared_end <= later.start:
                return
            if self.book.agrees(later, new) or self.rules.prevails(later.strength, new.strength):
                return
            if self.resumed:
                raise NeedsReplay  # It may merge with a waiting version.
            track.remove(later)
            self._set_aside(track, later, decisions.LOWER_AUTHORITY, new.strength)

    def _draw(self, track: Track, new: Version, until: datetime, waiting: Version | None) -> None:
        """Put a version on the timeline, as one with the versions of the same value that it touches."""
        kin = [version for version in track.overlapping(new.start, until) if self.book.agrees(version, new)]
        following = track.timeline[track.position(until) :][:1]
        if kin:
            stated = kin[-1].declared_end
            may_set_end = new.declared_end is not None and self.rules.prevails(new.strength, kin[-1].strength)
            if not may_set_end:
                still_ends = stated is not None and stated > until
                new.declared_end, new.ended_by = (stated, kin[-1].ended_by) if still_ends else (None, None)
        for successor in following:
            if self.book.agrees(successor, new) and (new.declared_end is None or new.declared_end >= successor.start):
                kin.append(successor)
                new.declared_end, new.ended_by = successor.declared_end, successor.ended_by

        start, end, ended_by = min(each.start for each in (new, *kin)), new.declared_end, new.ended_by
        postponed = kin and kin[0].start > new.first.said_at and self.rules.prevails(new.strength, kin[0].strength)
        start = new.start if postponed else start
        parts = [*kin, waiting] if waiting else kin
        if self.resumed and len(parts) > 1:
            raise NeedsReplay  # One id disappears, and with it the home of evidence that is not in the state.
        index = track.index(kin[0]) if kin else track.position(start)
        for part in reversed(parts):
            track.remove(part)
        drawn, *others = sorted((new, *parts), key=lambda version: version.first.order)
        for other in others:
            self.book.absorb(drawn, other)
        drawn.standing, drawn.start, drawn.declared_end, drawn.ended_by = Standing.TIMELINE, start, end, ended_by
        track.timeline.insert(index, drawn)

    def _set_aside(self, track: Track, new: Version, rule: Rule, holder: Strength | None) -> None:
        if rule.outcome is Outcome.REJECTED:
            new.standing = Standing.CORRECTED
            self.book.never_true.append(new)
            self.book.log(track, rule, new.strength, holder)
            return
        waiting = self.book.filed(track.waiting, new.key, new.first.value)
        challenger = new.strength.reinforced_by(waiting.strength) if waiting else new.strength
        standing = Standing(rule.outcome.value)
        # Saying it again is more evidence for the entry that is already open, not another entry.
        repeated = waiting and waiting.standing is standing and waiting.reviews
        review = () if repeated else (self.book.log(track, rule, challenger, holder),)
        if waiting:
            self.book.absorb(waiting, new)
        else:
            waiting = track.waiting[self.book.label(new)] = new
        waiting.standing, waiting.reviews = standing, waiting.reviews + review

    # History

    def _record_history(self, track: Track, new: Version) -> None:
        """History ends that same value and displaces no other."""
        claim = new.first
        assert new.declared_end is not None
        running = track.overlapping(claim.said_at, claim.said_at)
        dated = track.overlapping(new.start, new.declared_end) if claim.valid_from else []
        # A dated spell that is over before today's began is another spell: "Leeds, 2010 to 2012" said in Leeds.
        same = [version for version in (dated if claim.valid_from else running) if self.book.agrees(version, new)]
        if same and same[-1] in running:
            if self._end(track, same[-1], new, new.declared_end, decisions.TOLD_AS_HISTORY):
                self.book.absorb(same[-1], new)
        elif known := (same[-1] if same else None if claim.valid_from else self.book.find(track, new.key, claim.value)):
            if known.standing in (Standing.HELD, Standing.DISPUTED) and not self.rules.reason_to_hold(new.strength):
                self._end(track, known, new, new.declared_end, decisions.TOLD_AS_HISTORY)
            self.book.absorb(known, new)
        elif obstacle := self.rules.obstacle(new.strength, []):
            self._set_aside(track, new, obstacle[0], None)
        else:
            self._shelve(track, new, dated)

    def _shelve(self, track: Track, new: Version, in_the_way: Sequence[Version]) -> None:
        """A spell with known dates goes on the timeline for as long as that is free; the rest stays beside it."""
        if new.first.valid_from and (not in_the_way or in_the_way[0].start > new.start):
            track.insert(new)
            return
        new.standing = Standing.HISTORY
        label = self.book.label(new)
        if new.first.valid_from and label in track.history:
            label = f"{label} {new.first.valid_from} {new.declared_end}"
        if label in track.history:
            self.book.absorb(track.history[label], new)
        else:
            track.history[label] = new

    # Corrections

    def _correct(self, track: Track, new: Version) -> None:
        claim = new.first
        found = self._correction_target(new)
        if found is None:
            self.book.log(track, decisions.NOTHING_TO_CORRECT, new.strength, None)
            self._assert(track, new)
            return
        old_track, old = found
        if self.book.agrees(old, new) and claim.valid_from in (None, old.start):
            self._assert(track, new)
            return
        if obstacle := self._obstacle_to_ending(old, new):
            self._set_aside(track, new, obstacle, old.strength)
            return

        if self.rules.one_valued and any(old_track is each for each in self.book.tracks_beside()):
            track = self.book.open_beside(new)
        self.book.log(track, decisions.CORRECTION, new.strength, old.strength)
        self.book.close_reviews(old_track, old.reviews)
        old_track.denials[self.book.label(old)] = new.strength
        # Someone else's rumour supplies no date, and no start can follow the end that the correction gives.
        is_rumour = old.standing in (Standing.HELD, Standing.DISPUTED) and old.first.speaker != claim.speaker
        if not (claim.valid_from or claim.is_history or is_rumour or (claim.valid_to and claim.valid_to <= old.start)):
            new.start = old.start
        if old.standing is not Standing.TIMELINE or claim.is_history:
            was_history = old.standing is Standing.HISTORY
            self.book.strike(old_track, old, new)
            if was_history and claim.valid_to is None and claim.valid_from is None:
                new.declared_end = old.declared_end
                self._shelve(track, new, [])
            else:
                self._assert(track, new)
            return

        old_end = old_track.end(old_track.index(old))
        until = max(new.start, claim.said_at) if old_end is None or old_end > claim.said_at else new.start
        if claim.valid_to is None and old.declared_end and old.declared_end >= new.start:
            new.declared_end, new.ended_by = old.declared_end, old.ended_by
        # Looked up while the old version still stands: what it had already displaced is not contested again.
        overlapping = [version for version in track.overlapping(new.start, until) if version is not old]
        self.book.strike(old_track, old, new)
        self._contest(track, new, overlapping, until)

    def _correction_target(self, new: Version) -> tuple[Track, Version] | None:
        claim = new.first
        if claim.target is not None:
            wanted = [(key, claim.target) for key in sorted(self.rules.keys, key=lambda key: key != new.key)]
        else:
            wanted = [self.state.latest[claim.speaker]] if claim.speaker in self.state.latest else []
        for key, value in wanted:
            track = self.book.track_for(key, value)
            if version := self.book.find(track, key, value):
                return track, version
        return None

    # Retractions

    def _retract(self, track: Track, new: Version) -> None:
        claim = new.first
        if claim.value:
            old = self.book.find(track, new.key, claim.value)
        else:
            old = next((each for each in track.overlapping(claim.said_at, claim.said_at) if each.key == new.key), None)
        at = claim.valid_to or claim.valid_from or claim.said_at
        if self.rules.is_ruled_out(claim):
            self.book.log(track, decisions.RULED_OUT, new.strength, old.strength if old else None)
        elif old is None:
            self.book.log(track, decisions.NOTHING_TO_RETRACT, new.strength, None)
            if claim.value and new.strength.sure and new.strength.authority > Authority.HEARSAY:
                track.denials[self.book.label(new)] = new.strength
        elif not self.book.over_by(track, old, at if at > old.start else claim.said_at):
            self._end(track, old, new, at, decisions.RETRACTION)

    def _end(self, track: Track, old: Version, ending: Version, at: datetime, rule: Rule) -> bool:
        if obstacle := self._obstacle_to_ending(old, ending):
            self.book.log(track, obstacle, ending.strength, old.strength)
            return False
        said_at = ending.first.said_at
        self.book.log(track, rule, ending.strength, old.strength)
        self.book.close_reviews(track, old.reviews)
        track.denials[self.book.label(old)] = ending.strength
        if old.standing is not Standing.TIMELINE and rule is decisions.TOLD_AS_HISTORY:
            track.remove(old)
            old.standing, old.declared_end = Standing.HISTORY, at
            track.history[self.book.label(old)] = old
        elif old.standing is not Standing.TIMELINE or max(at, said_at) <= old.start > said_at:
            self.book.strike(track, old, ending)
        else:
            old.declared_end, old.ended_by = at if at > old.start else said_at, ending.first.id
        return True

    def _obstacle_to_ending(self, old: Version, new: Version) -> Rule | None:
        # What never counted as true needs no confirmation to be taken back.
        is_waiting = old.standing in (Standing.HELD, Standing.DISPUTED)
        if is_waiting and new.strength.authority >= old.strength.authority and not self.rules.is_ruled_out(new.first):
            return None
        obstacle = self.rules.obstacle(new.strength, [old])
        return obstacle[0] if obstacle else None
