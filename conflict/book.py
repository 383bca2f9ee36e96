"""The fold's bookkeeping: finding, merging and striking versions, and keeping the log. It decides nothing."""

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
from conflict.state import NeedsReplay, SlotState, Track, Version

T = TypeVar("T")

# No value starts with it, since values are filed with their spacing stripped.
BESIDE = "\n"


class Book:
    def __init__(self, state: SlotState, rules: SlotRules) -> None:
        self.state = state
        self.rules = rules
        self.never_true: list[Version] = []
        self.decisions: dict[str, Decision] = {}
        self.touched: dict[str, Track] = {}
        """The tracks that this fold has looked at. No other can have changed."""

    def over_by(self, track: Track, version: Version, moment: datetime) -> bool:
        if version.standing is not Standing.TIMELINE:
            return version.standing is Standing.HISTORY
        end = track.end(track.index(version))
        return end is not None and end <= moment

    def track_for(self, key: str, value: str) -> Track:
        for track in self.tracks_beside():
            if self.rules.is_value(track.timeline[-1], key, value):
                return track
        names = [""] if self.rules.one_valued else self.rules.sameness.forms(value)
        name = next((name for name in names if name in self.state.tracks), names[0])
        return self._track(name)

    def _track(self, name: str) -> Track:
        self.touched[name] = self.state.tracks.setdefault(name, Track())
        return self.touched[name]

    def open_beside(self, version: Version) -> Track:
        """A track for a value that holds beside its rivals, because an analyst has kept both."""
        return self._track(BESIDE + self.label(version))

    def tracks_beside(self) -> list[Track]:
        """Those whose value has not ended."""
        names = [name for name in self.state.tracks if name.startswith(BESIDE)] if self.rules.rulings else []
        kept = [track for track in map(self._track, names) if track.timeline]
        return [
            track
            for track in kept
            if not (self.state.last and self.over_by(track, track.timeline[-1], self.state.last[0]))
        ]

    def find(self, track: Track, key: str, value: str) -> Version | None:
        """The latest version of a value, or failing that its waiting or undated one."""
        for index in reversed(range(len(track.timeline))):
            if track.trimmed and index == 0:
                raise NeedsReplay
            if self.rules.is_value(track.timeline[index], key, value):
                waiting = self.filed(track.waiting, key, value)
                ended = waiting is not None and self.over_by(track, track.timeline[index], waiting.start)
                return waiting if ended else track.timeline[index]
        return self.filed(track.waiting, key, value) or self.filed(track.history, key, value)

    def filed(self, shelf: Mapping[str, T], key: str, value: str) -> T | None:
        return next((shelf[label] for label in self.rules.labels(key, value) if label in shelf), None)

    def label(self, version: Version) -> str:
        return next(self.rules.labels(version.key, version.first.value))

    def agrees(self, version: Version, new: Version) -> bool:
        return self.rules.is_value(version, new.key, new.first.value)

    def absorb(self, version: Version, other: Version) -> None:
        version.strength = version.strength.merged(other.strength)
        version.pinned |= other.pinned
        version.evidence += other.evidence

    def strike(self, track: Track, version: Version, by: Version) -> None:
        """It was never true: off the timeline, still on record."""
        track.remove(version)
        version.standing, version.ended_by = Standing.CORRECTED, by.first.id
        self.never_true.append(version)

    def log(self, track: Track, rule: Rule, challenger: Strength, holder: Strength | None) -> str:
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
            track.open_decisions.append(decision)
        return decision.id

    def keep_id(self, track: Track, new: Version, ruling: Ruling) -> None:
        """The entry that an analyst ruled on stays in the log under its id, whatever the claim now meets."""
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
            else self.log(track, decisions.RULED_IN if ruling.accepts else decisions.RULED_OUT, strength, None)
        )
        self.decisions[ruling.decision_id] = replace(self.decisions.pop(made), id=ruling.decision_id)

    def answer_reviews(self, track: Track, new: Version) -> None:
        """The person's own later word answers whatever was waiting for review."""
        if new.strength.sure and new.strength.authority > Authority.HEARSAY and not self.rules.is_ruled_out(new.first):
            self.close_reviews(track, {decision.id for decision in track.open_decisions})

    def close_reviews(self, track: Track, ids: Collection[str]) -> None:
        if not ids:
            return
        self.decisions |= {each.id: replace(each, open=False) for each in track.open_decisions if each.id in ids}
        track.open_decisions = [each for each in track.open_decisions if each.id not in ids]
        for waiting in track.waiting.values():
            waiting.reviews = tuple(each for each in waiting.reviews if each not in ids)

    def facts(self) -> Iterator[Fact]:
        for version in self.never_true:
            yield self._fact(version, version.declared_end, version.ended_by)
        for name, track in self.touched.items():
            for index, version in enumerate(track.timeline):
                end = track.end(index)
                ended_by = version.ended_by if end == version.declared_end else track.timeline[index + 1].first.id
                fact = self._fact(version, end, ended_by)
                yield replace(fact, one_valued=False) if name.startswith(BESIDE) else fact
            for version in (*track.waiting.values(), *track.history.values()):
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
            confirmed_at=version.strength.word.said_at,
            half_life_days=self.rules.spec(version.key).half_life_days,
            first_claim=version.first.id,
            ended_by=ended_by,
        )
