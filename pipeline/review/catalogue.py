"""Change a tenant's key catalogue, or see what a change would do. The fold is pure, so neither costs a model call."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import tomlkit
from tomlkit.items import Table

from conflict.catalogue import FREE_KEY, Catalogue, CatalogueError, key_name
from conflict.claims import Claim, content_id
from conflict.decay import DORMANT_BELOW, decayed
from conflict.facts import status_at
from conflict.fold import replay
from conflict.rules import SlotRules
from pipeline.fold.refold import refold
from pipeline.review.rulings import UNNAMED, RuledMeanwhile, Signature
from storage import claims, locks, people, rulings, subjects, tenants, verdicts
from storage.catalogue import with_additions
from storage.channels import PUBLIC, may_see
from storage.claims import SubjectKey
from storage.database import Connection, Database, Row, now
from storage.reading import Reader

Fields = Mapping[str, str | float]
SUBJECTS_AT_ONCE = 50
NOTICED_WEIGHT = 0.005
TUNABLE = ("half_life_days", "cardinality", "min_confidence")
UNSIGNED = Signature(UNNAMED, "")
# The comment that marks a field as set by a what-if. The console once wrote the actor and reason there.
_TUNED = re.compile(r"# \d{4}-\d\d-\d\d (by what-if|.+: .+)")


@dataclass(frozen=True)
class Scope:
    """The part of a preview that is worked out: the subjects from `start` on, until about `claims` have been read."""

    start: str = ""
    claims: int | None = None


EVERYONE = Scope()


@dataclass
class Preview:
    changed: list[Row] = field(default_factory=list)
    """Versions whose status or dates would differ. Each has `was` and `would_be`; either can be None."""
    dormant: list[Row] = field(default_factory=list)
    """Current facts that would weigh so little that the next night takes them out of profiles and search."""
    reweighed: list[Row] = field(default_factory=list)
    """Current facts that differ only in weight."""
    version: str = ""
    """A tag of the setting and of these effects."""
    next_subject: str | None = None
    """The first subject that the scope left out."""


def extend_catalogue(database: Database, tenant: str, additions: str, by: Signature = UNSIGNED) -> None:
    """Replace the tenant's additions and re-fold. A field that a what-if set stays, unless the additions set it too.

    Raises CatalogueError before anything is stored.
    """
    with_additions(additions)
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        tenants.register(connection, tenant)
        before = tenants.catalogue(connection, tenant)
        additions = _with_tuned(additions, tenants.own_keys(connection, tenant))
        tenants.set_catalogue(connection, tenant, additions)
        for key, change in _differences(before, with_additions(additions)):
            _record(connection, tenant, "load", key, change, by)
        refold(connection, tenant, disturbed=claims.keys_of(connection, tenant), backfill=True)


def change_key(
    database: Database,
    tenant: str,
    key: str,
    fields: Fields,
    by: Signature,
    *,
    audience: str = PUBLIC,
    seen: str | None = None,
    scope: Scope = EVERYONE,
) -> None:
    """Set fields of a key, and fold its slots again in every audience.

    `seen` is the version of the preview that the analyst was shown, for that audience and scope.
    """
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        tenants.register(connection, tenant)
        reader = Reader(connection, tenant, audience or None, audience)
        name, change = _known_key(reader, key), _worded(fields)
        if seen is not None and seen != what_if(reader, key, fields, scope).version:
            last = rulings.last_setting(connection, tenant, name)
            if last and by.made(last) and last["value"] == change:
                return  # The form was sent twice.
            raise RuledMeanwhile("The setting or the facts have changed since the preview, so nothing was applied.")
        stamp = f"{now(connection):%Y-%m-%d} by what-if"
        additions = _amended(tenants.own_keys(connection, tenant), name, fields, stamp)
        tenants.set_catalogue(connection, tenant, additions)
        _record(connection, tenant, "tune", name, change, by)
        refold(connection, tenant, disturbed=_slots_of(connection, tenant, key), backfill=True)


def what_if(reader: Reader, key: str, fields: Fields, scope: Scope = EVERYONE) -> Preview:
    connection, tenant, preview = reader.connection, reader.tenant, Preview()
    name, own, at = _known_key(reader, key), tenants.own_keys(connection, tenant), now(connection)
    today, catalogue = with_additions(own), with_additions(_amended(own, name, fields))
    read, preview.next_subject = 0, scope.start
    while preview.next_subject is not None and (scope.claims is None or read < scope.claims):
        batch = subjects.with_slot(reader, today.slot(name), preview.next_subject, SUBJECTS_AT_ONCE + 1)
        preview.next_subject = batch.pop() if len(batch) > SUBJECTS_AT_ONCE else None
        old, new = (verdicts.rules_of(connection, tenant, batch, each) for each in (today, catalogue))
        slots = {subject: new[subject].catalogue.slot(name) for subject in batch}
        spellings = {(subject, each) for subject in batch for each in new[subject].catalogue.spellings(slots[subject])}
        visible: dict[str, list[Claim]] = defaultdict(list)
        for claim, audience in claims.in_force(connection, tenant, spellings):
            if may_see(reader.audience, audience):
                visible[claim.subject].append(claim)
        names = people.names(connection, tenant, reader.audience, visible)
        named = [{"subject": subject, "subject_name": names.get(subject)} for subject in sorted(visible)]
        for about in subjects.with_channel_names(reader, named):
            subject = about["subject"]
            if scope.claims is not None and read >= scope.claims:
                preview.next_subject = subject
                break
            was, would_be = (
                _versions(visible[subject], each[subject].for_slot(slots[subject], reader.audience), at)
                for each in (old, new)
            )
            _compare(about, was, would_be, preview)
            read += len(visible[subject])
    # Weights are left out, since they fall by the second.
    effects = [
        sorted((row["id"], str([each and _dated(each) for each in (row["was"], row["would_be"])])) for row in rows)
        for rows in (preview.changed, preview.dormant, preview.reweighed)
    ]
    preview.version = content_id(name, _worded(fields), today.spec(name), effects)
    return preview


def _known_key(reader: Reader, key: str) -> str:
    """Return a key's own name. One that is neither listed nor used is refused, or a typo would join the catalogue."""
    catalogue = tenants.catalogue(reader.connection, reader.tenant)
    if not (name := catalogue.canonical(key_name(key))):
        raise CatalogueError("give the name of a key")
    if name not in catalogue.keys and not subjects.with_slot(reader, name, "", 1):
        raise CatalogueError(f"no key here is called {name}; `factfold keys --load FILE` adds a new one")
    return name


def _amended(additions: str, key: str, fields: Fields, comment: str = "") -> str:
    document = tomlkit.parse(additions)
    spelled = {key_name(name): name for name in document}
    # Opposite keys share a slot, and so these fields.
    for name in (spelled.get(each, each) for each in with_additions(additions).slot_keys(key)):
        table = document.get(name)
        if not isinstance(table, Table) or table.is_super_table():
            # An inline or dotted table has no room for a comment.
            plain, table = document.unwrap().get(name, {}), tomlkit.table()
            document.pop(name, None)
            table.update(plain)
            document[name] = table
        for setting, value in fields.items():
            table.pop(setting, None)  # Or the new value would inherit the old one's comment.
            table[setting] = tomlkit.item(value).comment(comment) if comment else value
    with_additions(additions := tomlkit.dumps(document))
    return additions


def _with_tuned(additions: str, stored: str) -> str:
    """Carry the fields that what-ifs set over to new additions."""
    given = {key_name(name): table for name, table in tomlkit.parse(additions).unwrap().items()}
    catalogue = with_additions(additions)
    for name, table in tomlkit.parse(stored).items():
        for setting in (each for each in TUNABLE if isinstance(table, Table) and each in table):
            item, keys = table.item(setting), catalogue.slot_keys(key_name(name))
            if _TUNED.fullmatch(item.trivia.comment) and not any(setting in given.get(key, ()) for key in keys):
                additions = _amended(additions, key_name(name), {setting: item.unwrap()}, item.trivia.comment[2:])
    return additions


def _differences(before: Catalogue, after: Catalogue) -> Iterator[tuple[str, str]]:
    """Yield each key that differs, with what has become of it."""
    for key in sorted(before.keys.keys() | after.keys.keys()):
        old, new = (each.keys.get(key, FREE_KEY).model_dump(mode="json") for each in (before, after))
        if key not in after.keys:
            yield key, "removed"
        elif (changed := {name: new[name] for name in new if new[name] != old[name]}) or key not in before.keys:
            yield key, _worded(changed) or "added"


def _worded(fields: Mapping[str, object]) -> str:
    spelled = {name: f"{value:.12g}" if isinstance(value, float) else value for name, value in fields.items()}
    return ", ".join(f"{name} = {spelled[name]}" for name in sorted(spelled))


def _record(connection: Connection, tenant: str, action: str, key: str, change: str, by: Signature) -> None:
    about = {"kind": "setting", "action": action, "key": key, "value": change}
    rulings.add(connection, tenant, about | {"channels": [], **vars(by)})


def _slots_of(connection: Connection, tenant: str, key: str) -> set[SubjectKey]:
    catalogue = tenants.catalogue(connection, tenant)
    used = claims.keys_of(connection, tenant)
    rules = verdicts.rules_of(connection, tenant, {subject for subject, _ in used}, catalogue)
    slot_of = {subject: each.catalogue.slot for subject, each in rules.items()}
    return {(subject, name) for subject, name in used if slot_of[subject](name) == slot_of[subject](key_name(key))}


def _versions(said: list[Claim], rules: SlotRules, at: datetime) -> dict[str, Row]:
    return {
        id_: {"key": fact.key, "value": fact.value, "valid_from": fact.valid_from, "valid_to": fact.valid_to}
        | {"status": status_at(fact.standing, fact.valid_from, fact.valid_to, at).value}
        | {"weight": round(weight, 6), "dormant": weight < DORMANT_BELOW}
        for id_, fact in replay(said, rules).facts.items()
        for weight in [decayed(fact.strength, fact.confirmed_at, fact.half_life_days, at)]
    }


def _dated(version: Row) -> tuple[object, ...]:
    return version["key"], version["value"], version["status"], version["valid_from"], version["valid_to"]


def _compare(about: Row, before: dict[str, Row], after: dict[str, Row], preview: Preview) -> None:
    for id_ in before | after:
        was, would_be = before.get(id_), after.get(id_)
        either = before.get(id_) or after[id_]
        row = about | {"id": id_, "key": either["key"], "value": either["value"], "was": was, "would_be": would_be}
        if was is None or would_be is None or _dated(was) != _dated(would_be):
            preview.changed.append(row)
        elif was["status"] == "current" and would_be["dormant"] and not was["dormant"]:
            preview.dormant.append(row)
        elif was["status"] == "current" and abs(was["weight"] - would_be["weight"]) >= NOTICED_WEIGHT:
            preview.reweighed.append(row)
