"""A member has one of their facts or turns forgotten, in every audience and in recorded history."""

from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import product

from conflict.catalogue import key_name
from conflict.claims import USER_LIST, Claim
from conflict.rules import SlotRules
from conflict.values import normal
from pipeline.privacy.deletion import Cascade, cascading, drop_copies, drop_text, read_again, source_turns
from pipeline.privacy.echoes import Echoes
from pipeline.privacy.names import known_ids
from pipeline.privacy.refused_text import withhold_refused
from pipeline.text.words import content_words
from storage import channels, claims, events, locks, previews, tombstones, verdicts
from storage.channels import PUBLIC
from storage.database import Connection, Database
from storage.reading import Reader
from storage.sources import patterns_of
from storage.turns import TurnKey


def forget(
    database: Database,
    tenant: str,
    person: str,
    *,
    fact: str | None = None,
    key: str | None = None,
    value: str | None = None,
    channel: str | None = None,
    granted: Collection[str] | None = None,
) -> int:
    """Forget a fact by its id, or by key and perhaps value. Returns how many versions a reader in `channel` lost.

    It also holds for what was said before now, and is read later. Raises UnknownPerson.
    """
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        reader = Reader.for_channel(connection, tenant, channel, granted)
        ids = known_ids(connection, tenant, person, granted)
        subject = ids[0]
        before = list(reader.facts(subject=subject, history=True))
        if fact is not None:
            named = [each for each in before if each["id"].startswith(fact.lower())]
            key, value = (named[0]["key"], named[0]["value"]) if len(named) == 1 else (None, None)
        if key is None:
            return 0
        subject_rules = verdicts.rules_of(connection, tenant, [subject])[subject]
        slot = subject_rules.catalogue.slot(key_name(key))
        keys, rules = subject_rules.catalogue.spellings(slot), subject_rules.for_slot(slot, PUBLIC)
        in_slot = claims.ever_made(connection, tenant, subject, keys)
        values = _values_to_forget(in_slot, value, rules)
        gone = _with_values(in_slot, values) if values else in_slot

        facts = [tombstones.fact(id_, key, each) for id_ in ids for key in keys for each in values or [""]]
        tombstones.add_for_facts(connection, tenant, facts, until=None)
        _forget_claims(connection, tenant, ids, gone, value)
        left = {each["id"] for each in reader.facts(subject=subject, history=True)}
        return sum(each["id"] not in left for each in before)


def forget_own_word(
    connection: Connection, tenant: str, ids: list[str], key: str, value: str | None, until: datetime
) -> None:
    """Forget what a person had said of themselves by a time, read or not. Needs the tenant's exclusive lock.

    What others said of them stays, but the user list's entry goes. A one-valued key loses every value, whichever is
    named.
    """
    subject_rules = verdicts.rules_of(connection, tenant, ids[:1])[ids[0]]
    slot = subject_rules.catalogue.slot(key_name(key))
    keys, rules = subject_rules.catalogue.spellings(slot), subject_rules.for_slot(slot, PUBLIC)
    said = claims.own_word(connection, tenant, ids[0], keys, until)
    said += [claim for claim in claims.ever_made(connection, tenant, ids[0], keys) if claim.is_listed]
    values: set[str] = set()
    if value and not rules.one_valued:
        wanted = content_words(value)
        alike = (claim.value for claim in said if wanted and content_words(claim.value) == wanted)
        values = {*_values_to_forget(said, value, rules), *map(normal, alike)}
    facts = [tombstones.fact(*parts) for parts in product(ids, keys, values or [""], [*ids, USER_LIST])]
    tombstones.add_for_facts(connection, tenant, facts, until)
    _forget_claims(connection, tenant, ids, _with_values(said, values) if values else said, value)


def forget_turn(connection: Connection, tenant: str, ids: list[str], turn: TurnKey) -> None:
    """Delete a person's turn, with all that came of it and bots' echoes of it. Needs the tenant's exclusive lock."""
    values = [claim.value for claim in claims.extracted_from(connection, tenant, [turn])]
    # What is done in private must not show in public.
    only_in = turn[0] if channels.private_among(connection, tenant, [turn[0]]) else None
    forget_echoes(connection, tenant, ids, values, [turn], only_in)
    tombstones.add_for_turns(connection, tenant, "forgotten", [turn])
    with cascading(connection, tenant) as cascade:
        cascade.delete_turns([turn])
    events.add_forgetting(connection, tenant, ids[0], [only_in or PUBLIC])


def forget_echoes(
    connection: Connection, tenant: str, ids: list[str], values: list[str], quoting: list[TurnKey], channel: str | None
) -> None:
    """Delete the turns in which bots told a person these values or quoted these turns, in a channel or in all."""
    echoes = Echoes(connection, tenant, ids)
    echoes.add_values(values)
    withhold_refused(connection, tenant, values)
    with cascading(connection, tenant) as cascade:
        for keys in echoes.find(quoting, channel):
            cascade.delete_turns(keys)


def _forget_claims(
    connection: Connection, tenant: str, ids: list[str], gone: Collection[Claim], named: str | None
) -> None:
    withhold_refused(connection, tenant, [named] if named else [], ids)
    tombstones.add(connection, tenant, "claim", [claim.id for claim in gone], for_ever=True)
    previews.remove_about(connection, tenant, ids)
    with cascading(connection, tenant) as cascade:
        # A verdict on a claim spells its value.
        for verdicts_on_them in claims.resting_on(connection, tenant, [{"claim": claim.id} for claim in gone]):
            cascade.delete_claims(verdicts_on_them)
        cascade.delete_claims(gone)
        forget_words(connection, tenant, ids, gone)
    if gone:
        audiences = channels.audiences_of(connection, tenant, {claim.channel for claim in gone})
        events.add_forgetting(connection, tenant, ids[0], audiences)


def forget_words(
    connection: Connection, tenant: str, ids: Collection[str], gone: Collection[Claim], channel: str | None = None
) -> None:
    """Remove the turns that stated or recited a person's forgotten claims, or a search would find the fact again.

    With `channel`, bots' recitals are looked for only there.
    """
    echoes, stating = Echoes(connection, tenant, ids), source_turns(gone)
    echoes.add_values(claim.value for claim in gone)
    withhold_refused(connection, tenant, (claim.value for claim in gone), ids)
    values = {normal(claim.value) for claim in gone}
    with cascading(connection, tenant) as cascade:
        for keys in echoes.find(stating, channel) if gone else ():
            _drop_words(cascade, set(keys), values)
        _drop_words(cascade, stating, values)


def _drop_words(cascade: Cascade, keys: Collection[TurnKey], values: Collection[str]) -> None:
    """Remove turns' text and its copies. A claim that took a forgotten value from them is read again without it."""
    connection, tenant = cascade.connection, cascade.tenant
    drop_text(connection, tenant, keys, "forgotten")
    drop_copies(connection, tenant, keys)
    for resting in claims.resting_on(connection, tenant, patterns_of(keys)):
        if repeating := _with_values((each for each in resting if (each.channel, each.turn_id) not in keys), values):
            read_again(connection, tenant, source_turns(repeating))
            cascade.delete_claims(repeating)


def _values_to_forget(in_slot: list[Claim], value: str | None, rules: SlotRules) -> list[str]:
    """List the spellings to forget, in normal form. An empty list stands for the whole slot."""
    forms = rules.sameness.forms(value) if value else []
    forms += {normal(claim.value) for claim in in_slot if value and rules.values.same(value, claim.value)} - {*forms}
    # Forgetting only today's home would make the one before it current again.
    return [] if rules.one_valued and _with_values(in_slot, forms) else forms


def _with_values(said: Iterable[Claim], forms: Collection[str]) -> list[Claim]:
    return [claim for claim in said if any(normal(text) in forms for text in (claim.value, claim.target) if text)]
