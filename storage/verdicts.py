"""Verdicts and rulings: what the fold is told besides the claims."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from conflict.catalogue import Catalogue
from conflict.claims import content_id
from conflict.rules import SlotRules
from conflict.rulings import Action, Ruling
from conflict.values import Sameness, normal
from storage import claims, tenants
from storage.channels import may_see
from storage.database import Connection, Row, one
from storage.named_queries import as_json, load
from storage.statements import MAX_ATTEMPTS

SQL = load("verdicts")

KEYS = ""
"""The slot of a pair of keys, which has no real one."""

MENTIONS_READ = 200
"""How many of the latest claims are read for each key and audience."""


@dataclass(frozen=True, slots=True)
class Pair:
    """Two keys of a subject, or two values of one of its slots, in normal form and sorted order."""

    subject: str
    slot: str
    one: str
    other: str

    @property
    def row(self) -> dict[str, str]:
        identity = content_id(self.slot, self.one, self.other)
        return {"id": identity, "subject": self.subject, "slot": self.slot, "one": self.one, "other": self.other}


@dataclass(frozen=True, slots=True)
class Mention:
    """One way in which the claims visible to one audience use a value."""

    value: str
    """The value in its normal form."""
    audience: str
    asserted: bool
    """False for the value of a retraction or a "used to", and for the target of a correction."""
    first_said: datetime
    last_said: datetime


@dataclass
class SubjectRules:
    catalogue: Catalogue
    same_values: list[Pair] = field(default_factory=list)
    rulings: list[tuple[str, Ruling]] = field(default_factory=list)
    """The rulings in force, each after its audience."""

    def for_slot(self, slot: str, audience: str) -> SlotRules:
        slot_of = self.catalogue.slot
        return SlotRules(
            self.catalogue,
            self.catalogue.slot_keys(slot),
            Sameness((pair.one, pair.other) for pair in self.same_values if slot_of(pair.slot) == slot),
            [
                ruling
                for audience_of_claim, ruling in self.rulings
                if slot_of(ruling.key) == slot and may_see(audience, audience_of_claim)
            ],
        )


def rules_of(
    connection: Connection, tenant: str, subjects: Collection[str], catalogue: Catalogue | None = None
) -> dict[str, SubjectRules]:
    catalogue = catalogue or tenants.catalogue(connection, tenant)
    rules = {subject: SubjectRules(catalogue) for subject in subjects}
    scope = {"tenant": tenant, "subjects": list(subjects)}
    same_keys: dict[str, list[tuple[str, str]]] = {}
    for pair in (Pair(**row) for row in connection.execute(SQL["same_pairs"], scope)):
        if pair.slot == KEYS:
            same_keys.setdefault(pair.subject, []).append((pair.one, pair.other))
        else:
            rules[pair.subject].same_values.append(pair)
    for subject, pairs in same_keys.items():
        rules[subject].catalogue = catalogue.with_same_keys(pairs)
    for row in connection.execute(SQL["rulings"], scope):
        subject, audience = row.pop("subject"), row.pop("audience")
        ruling = Ruling(action=Action(row.pop("action")), sources=frozenset(row.pop("sources")), **row)
        rules[subject].rulings.append((audience, ruling))
    return rules


def nominate(connection: Connection, tenant: str, pairs: Collection[Pair]) -> None:
    if pairs:
        connection.execute(SQL["nominate"], {"tenant": tenant, "rows": as_json([pair.row for pair in pairs])})


def nominated(connection: Connection, tenant: str, limit: int | None = None) -> list[Pair]:
    return [
        Pair(**row)
        for row in connection.execute(SQL["nominated"], {"tenant": tenant, "limit": limit, "attempts": MAX_ATTEMPTS})
    ]


def count_attempt(connection: Connection, tenant: str, pairs: Collection[Pair]) -> None:
    connection.execute(SQL["count_attempt"], {"tenant": tenant, "rows": as_json([pair.row for pair in pairs])})


def was_ever_decided(connection: Connection, tenant: str, pair: Pair) -> bool:
    """Say whether a pair has had a verdict. One that was reopened may still be in the stored fold."""
    return connection.execute(SQL["ever_decided"], pair.row | {"tenant": tenant}).fetchone() is not None


def is_undecided(connection: Connection, tenant: str, pair: Pair) -> bool:
    return connection.execute(SQL["undecided"], pair.row | {"tenant": tenant}).fetchone() is not None


def same_count(connection: Connection, tenant: str) -> int:
    return int(one(connection.execute(SQL["same_count"], {"tenant": tenant}))["count"])


def decided_by(
    connection: Connection, tenant: str, subjects: Collection[str], deciders: Collection[str]
) -> dict[Pair, bool]:
    """Map each pair that one of these deciders has judged to whether its two are the same."""
    scope = {"tenant": tenant, "subjects": list(subjects), "deciders": list(deciders)}
    rows = connection.execute(SQL["decided_by"], scope)
    return {Pair(row["subject"], row["slot"], row["one"], row["other"]): row["same"] for row in rows}


def reopen(connection: Connection, tenant: str, pairs: Collection[Pair]) -> None:
    if pairs:
        connection.execute(SQL["reopen"], {"tenant": tenant, "rows": as_json([pair.row for pair in pairs])})


def mentions(
    connection: Connection, tenant: str, slots: Collection[tuple[str, str]], rules: Mapping[str, SubjectRules]
) -> dict[tuple[str, str], list[Mention]]:
    """List the values in each slot's claims, the latest first. A slot is given as its subject and name."""
    found: dict[tuple[str, str], list[Mention]] = {slot: [] for slot in slots}
    slot_of = {
        (subject, key): (subject, name) for subject, name in slots for key in rules[subject].catalogue.spellings(name)
    }
    if slot_of:
        scope = {"subjects": [subject for subject, _ in slot_of], "keys": [key for _, key in slot_of]}
        scope["slots"] = [name for _, name in slot_of.values()]
        for row in connection.execute(SQL["mentions"], scope | {"tenant": tenant, "limit": MENTIONS_READ}):
            slot = slot_of[row.pop("subject"), row.pop("key")]
            found[slot].append(Mention(value=normal(row.pop("value")), **row))
    return found


def store_verdict(
    connection: Connection, tenant: str, pair: Pair, *, same: bool, decided_by: str, reason: str | None = None
) -> None:
    verdict = {"tenant": tenant, "same": same, "decided_by": decided_by, "reason": reason}
    connection.execute(SQL["store_verdict"], pair.row | verdict)


def visible_verdicts(
    connection: Connection,
    tenant: str,
    audience: str,
    limit: int,
    subject: str | None = None,
    id_: str | None = None,
) -> list[Row]:
    """List the latest verdicts, merges first, leaving out any with a spelling that this audience cannot see.

    `limit` counts those too, so a short page need not be the last.
    """
    scope = {"tenant": tenant, "subject": subject, "id": id_, "audience": audience}
    rows = connection.execute(SQL["verdicts"], scope | {"limit": limit}).fetchall()
    rules = rules_of(connection, tenant, {row["subject"] for row in rows})

    def slots(row: Row) -> list[tuple[str, str]]:
        keys = [row["one"], row["other"]] if row["slot"] == KEYS else [row["slot"]]
        return [(row["subject"], rules[row["subject"]].catalogue.slot(key)) for key in keys]

    used = mentions(connection, tenant, {slot for row in rows for slot in slots(row)}, rules)
    visible = {slot: {each.value for each in found if may_see(audience, each.audience)} for slot, found in used.items()}

    def is_visible(row: Row) -> bool:
        if row["slot"] == KEYS:
            return all(visible[slot] or slot[1] in rules[slot[0]].catalogue.keys for slot in slots(row))
        return {row["one"], row["other"]} <= visible[slots(row)[0]]

    return [row | {"keys": rules[row["subject"]].catalogue.slot_keys(row["slot"])} for row in rows if is_visible(row)]


def drop_unspelled(connection: Connection, tenant: str, subjects: Collection[str]) -> None:
    """Drop the verdicts with a value that no claim has any more, or a key that no public claim or catalogue has."""
    pairs = [Pair(**row) for row in connection.execute(SQL["pairs"], {"tenant": tenant, "subjects": list(subjects)})]
    if not pairs:
        return
    catalogue = tenants.catalogue(connection, tenant)
    keys, values = set(), set()
    for row in claims.spellings(connection, tenant, {pair.subject for pair in pairs}):
        values |= {(row["subject"], normal(text)) for text in (row["value"], row["target"]) if text}
        if row["is_public"]:
            keys |= {(row["subject"], key) for key in (row["key"], catalogue.slot(row["key"]))}

    def is_spelled(pair: Pair, text: str) -> bool:
        if pair.slot == KEYS:
            return text in catalogue.keys or (pair.subject, text) in keys
        return (pair.subject, text) in values

    gone = [pair.row for pair in pairs if not (is_spelled(pair, pair.one) and is_spelled(pair, pair.other))]
    connection.execute(SQL["drop"], {"tenant": tenant, "rows": as_json(gone)})
