"""One subject's versions as an analyst reads them: a page at a time, and as they stood on a day."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, reduce

from conflict.claims import Claim
from conflict.decay import DORMANT_BELOW, Strength
from pipeline.read.fact_rulings import rulings_on
from pipeline.read.profiles import Profile, render
from storage import rulings, subjects, verdicts, versions
from storage.database import Row
from storage.reading import Reader
from storage.versions import Versions

SLOTS_SHOWN = 50
VERSIONS_SHOWN = 40
PROFILE_FACTS = 300
RULINGS_READ = 1000


@dataclass(frozen=True)
class Page:
    facts: list[Row]
    """In order of slot and then of time."""
    earlier: dict[str, str]
    """For each slot that has more versions, the id of the one that its next page starts at."""
    next_slot: str | None = None
    is_one_slot: bool = False


@dataclass(frozen=True)
class Person:
    reader: Reader
    subject: str
    at: datetime
    known_at: datetime | None = None
    looks_back: bool = False
    """Whether `at` was asked for, so that nothing said after it may count."""

    def page(self, first_slot: str = "", showing: str = "") -> Page:
        """List the latest versions of each slot. If that leaves out the fact `showing`, list its slot from it back."""
        slots = self._versions.slots(first_slot, SLOTS_SHOWN + 1)
        next_slot = slots.pop() if len(slots) > SLOTS_SHOWN else None
        ids = self._versions.latest(slots, VERSIONS_SHOWN + 1, self.at if self.looks_back else None)
        is_shown = not showing or any(showing in each[:VERSIONS_SHOWN] for each in ids.values())
        wanted = [] if is_shown else self._read([showing])
        for fact in wanted:
            start = fact["valid_from"] or fact["confirmed_at"]
            ids, next_slot = self._versions.latest([fact["slot"]], VERSIONS_SHOWN + 1, start, fact["id"]), None
        earlier = {slot: each.pop() for slot, each in ids.items() if len(each) > VERSIONS_SHOWN}
        facts = self._read([id_ for each in ids.values() for id_ in each])
        return Page(self._as_then(facts) if self.looks_back else facts, earlier, next_slot, bool(wanted))

    def profile(self) -> Profile:
        facts = self._read(self._versions.not_over(self.at, PROFILE_FACTS))
        if self.looks_back:
            facts = [fact for fact in self._as_then(facts) if fact["status"] == "current" or not fact["is_said_later"]]
        return render(self.reader, self.subject, facts)

    def amendable(self, facts: Sequence[Row]) -> list[Row]:
        """Add to each fact its `version` tag, the `amendments` in force on it, and whether it `is_private`."""
        where = self.reader.connection, self.reader.tenant, self.reader.audience
        tags = versions.of_slots(*where, {(self.subject, fact["slot"]) for fact in facts})
        stored = self._versions.stored([fact["id"] for fact in facts])
        made = rulings.about(*where, self.subject, RULINGS_READ)
        made = [each for each in made if each["kind"] == "fact" and not each["undone_at"]]
        said = self._versions.evidence(facts if made else [])
        return [
            fact
            | {"version": tags[self.subject, fact["slot"]], "is_private": stored.get(fact["id"], {}).get("audience")}
            | {"amendments": rulings_on(made, fact["id"], said.get(fact["id"], []))}
            for fact in facts
        ]

    @cached_property
    def _versions(self) -> Versions:
        return Versions(self.reader.connection, self.reader.tenant, self.reader.audience, self.subject, self.known_at)

    def _read(self, ids: list[str]) -> list[Row]:
        found = self.reader.facts(ids=ids, as_of=self.at, known_at=self.known_at, history=True) if ids else ()
        return subjects.with_channel_names(self.reader, [fact for fact in found if fact["subject"] == self.subject])

    def _as_then(self, facts: Sequence[Row]) -> list[Row]:
        """Weigh each version by what had been said and ruled by then, and cite only that."""
        rules = verdicts.rules_of(self.reader.connection, self.reader.tenant, [self.subject])[self.subject]
        rules = replace(rules, rulings=[each for each in rules.rulings if each[1].ruled_at <= self.at])
        evidence = self._versions.evidence(facts)

        def then(fact: Row, said: list[Claim]) -> Row:
            if not said:
                return fact | {"is_said_later": True, "dormant": False, "sources": fact["sources"][:1]}
            strength = reduce(Strength.merged, map(rules.for_slot(fact["slot"], self.reader.audience).strength, said))
            weight, turns = strength.weight(fact["half_life_days"], self.at), {(c.channel, c.turn_id) for c in said}
            return fact | {
                "is_said_later": False,
                "strength": strength.undecayed,
                "confirmed_at": strength.confirmed_at,
                "weight": weight,
                "dormant": fact["dormant"] and weight < DORMANT_BELOW,
                "sources": [each for each in fact["sources"] if (each["channel"], each["id"]) in turns],
            }

        return [then(fact, [each for each in evidence[fact["id"]] if each.said_at <= self.at]) for fact in facts]
