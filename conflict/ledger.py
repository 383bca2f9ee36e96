"""The fold's bookkeeping: it finds, merges and corrects versions, and keeps the log. It decides nothing."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from conflict import decisions
from conflict.claims import Authority
from conflict.decay import Strength
from conflict.decisions import Decision, Rule
from conflict.facts import Fact, Standing
from conflict.rules import SlotRules
from conflict.rulings import Ruling
from conflict.state import BESIDE, NeedsReplay, SlotState, Timeline, Version

T = TypeVar("T")


class Ledger:
    def __init__(self, state: SlotState, rules: SlotRules) -> None:
        self.state = state
        self.rules = rules
        self.resumed = state.last is not None
        self.never_true: list[Version] = []
        self.struck: dict[Ruling, Version] = {}
        """The version that each amendment has marked as wrong."""
        self.decisions: dict[str, Decision] = {}
        self.touched: dict[str, Timeline] = {}
        """The timelines that this fold has looked at. No other can have changed."""

    def over_by(self, timeline: Timeline, version: Version, moment: datetime) -> bool:
        if version.standing is not Standing.TIMELINE:
            return version.standing is Standing.HISTORY
        end = timeline.end(timeline.index(version))
        return end is not None and end <= moment

    def timeline_for(self, key: str, value: str) -> Timeline:
        for timeline in self.timelines_beside():
            if self.rules.is_value(timeline.last, key, value):
                return timeline
        return self.home_of(value)

    def home_of(self, value: str) -> Timeline:
        """The timeline that a value is on unless it holds beside another."""
        names = self.rules.timeline_names(value)
        name = next((name for name in names if name in self.state.tracks), names[0])
        return self._open(name)

    def _open(self, name: str) -> Timeline:
        self.touched[name] = self.state.tracks.setdefault(name, Timeline())
        return self.touched[name]

    def open_beside(self, version: Version) -> Timeline:
        """Open a timeline for a value that holds beside its rivals, as one turn gave both or an analyst kept both."""
        return self._open(BESIDE + self.label(version))

    def timelines_beside(self) -> list[Timeline]:
        """The timelines that were opened beside the main one, and whose value has not ended."""
        may_have_any = self.rules.one_valued or self.rules.rulings
        names = [name for name in self.state.tracks if name.startswith(BESIDE)] if may_have_any else []
        kept = [timeline for timeline in map(self._open, names) if timeline.timeline]
        return [
            timeline
            for timeline in kept
            if not (self.state.last and self.over_by(timeline, timeline.last, self.state.last[0]))
        ]

    def find(self, timeline: Timeline, key: str, value: str) -> Version | None:
        """The latest version of a value, or failing that its waiting or undated one."""
        for index in reversed(range(len(timeline.timeline))):
            if timeline.trimmed and index == 0:
                raise NeedsReplay
            if self.rules.is_value(timeline.timeline[index], key, value):
                waiting = self.look_up(timeline.waiting, key, value)
                ended = waiting is not None and self.over_by(timeline, timeline.timeline[index], waiting.start)
                return waiting if ended else timeline.timeline[index]
        return self.look_up(timeline.waiting, key, value) or self.look_up(timeline.history, key, value)

    def look_up(self, by_label: Mapping[str, T], key: str, value: str) -> T | None:
        return next((by_label[label] for label in self.rules.labels(key, value) if label in by_label), None)

    def label(self, version: Version) -> str:
        return next(self.rules.labels(version.key, version.first.value))

    def agrees(self, version: Version, new: Version) -> bool:
        return self.rules.is_value(version, new.key, new.first.value)

    def denial_of(self, version: Version) -> Strength | None:
        return self.look_up(self.home_of(version.first.value).denials, version.key, version.first.value)

    def deny(self, version: Version, by: Strength) -> None:
        """Record the word that ended or corrected a value, unless a pinned one has."""
        standing = self.denial_of(version)
        if not (standing and standing.pinned):
            self.home_of(version.first.value).denials[self.label(version)] = by

    def lift_denial(self, version: Version) -> None:
        for label in self.rules.labels(version.key, version.first.value):
            self.home_of(version.first.value).denials.pop(label, None)

    def absorb(self, version: Version, other: Version) -> None:
        version.strength = version.strength.merged(other.strength)
        version.evidence += other.evidence

    def mark_corrected(self, timeline: Timeline, version: Version, by: Version) -> None:
        """Take a version that was never true off the timeline, and keep it on record."""
        timeline.remove(version)
        version.standing, version.ended_by = Standing.CORRECTED, by.first.id
        self.never_true.append(version)

    def log(self, timeline: Timeline, rule: Rule, challenger: Strength, holder: Strength | None) -> str:
        catalogue = self.rules.catalogue
        against = (holder or challenger).word.key
        decision = decisions.decide(
            rule,
            challenger,
            holder,
            key=catalogue.canonical(challenger.word.key),
            holder_key=catalogue.canonical(against),
            spec=catalogue.spec(against),
        )
        self.decisions[decision.id] = decision
        if decision.open:
            timeline.open_decisions.append(decision)
        return decision.id

    def keep_id(self, timeline: Timeline, new: Version, ruling: Ruling) -> None:
        """Keep the entry that an analyst ruled on in the log under its id, whatever the claim now meets."""
        if (
            ruling.decision_id is None
            or ruling.challenger_claim != new.first.id
            or ruling.decision_id in self.decisions
        ):
            return
        logged = [each.id for each in self.decisions.values() if each.challenger_claim == new.first.id]
        strength = Strength.of(new.first, 0, accepted=ruling.accepts)
        made = (
            logged[-1]
            if logged
            else self.log(timeline, decisions.RULED_IN if ruling.accepts else decisions.RULED_OUT, strength, None)
        )
        self.decisions[ruling.decision_id] = replace(self.decisions.pop(made), id=ruling.decision_id)

    def answer_reviews(self, timeline: Timeline, new: Version) -> None:
        """Close the timeline's open log entries if `new` is the person's own, sure word."""
        strength = new.strength
        if not strength.sure or strength.authority is Authority.HEARSAY or self.rules.is_ruled_out(new.first):
            return
        answered = {each.id for each in timeline.open_decisions}
        if strength.authority is not Authority.RULING:
            # What a pin holds off waits for an analyst, unless this is a newer word on that very value.
            waiting = self.look_up(timeline.waiting, new.key, new.first.value)
            answered -= {each.id for each in timeline.open_decisions if each.rule in decisions.OF_PINS}
            answered |= set(waiting.reviews if waiting else ())
        self.close_reviews(timeline, answered)

    def close_reviews(self, timeline: Timeline, ids: Collection[str]) -> None:
        if not ids:
            return
        self.decisions |= {each.id: replace(each, open=False) for each in timeline.open_decisions if each.id in ids}
        timeline.open_decisions = [each for each in timeline.open_decisions if each.id not in ids]
        for waiting in timeline.waiting.values():
            waiting.reviews = tuple(each for each in waiting.reviews if each not in ids)

    def facts(self) -> Iterator[Fact]:
        for version in self.never_true:
            yield self._fact(version, version.declared_end, version.ended_by)
        for name, timeline in self.touched.items():
            for index, version in enumerate(timeline.timeline):
                end = timeline.end(index)
                ended_by = version.ended_by if end == version.declared_end else timeline.timeline[index + 1].first.id
                fact = self._fact(version, end, ended_by)
                yield replace(fact, one_valued=False) if name.startswith(BESIDE) else fact
            for version in (*timeline.waiting.values(), *timeline.history.values()):
                yield self._fact(version, version.declared_end, version.ended_by)

    def _fact(self, version: Version, valid_to: datetime | None, ended_by: str | None) -> Fact:
        over_before_said = valid_to is not None and valid_to <= version.start
        start_unknown = over_before_said and version.standing is not Standing.TIMELINE
        return Fact(
            id=version.id,
            key=version.key,
            value=version.first.value,
            standing=version.standing,
            valid_from=None if start_unknown else version.start,
            valid_to=valid_to,
            one_valued=self.rules.one_valued,
            authority=version.strength.authority.value,
            strength=version.strength.undecayed,
            confirmed_at=version.strength.confirmed_at,
            half_life_days=self.rules.spec(version.key).half_life_days,
            first_claim=version.first.id,
            ended_by=ended_by,
        )
