"""Answer the nominated questions: are these two values, or these two keys, the same?"""

from functools import partial
from typing import Any

from conflict.values import can_be_same, one_contains_other
from pipeline.fold import references
from pipeline.fold.refold import store_verdict
from pipeline.models.runner import Attempt, attempt
from pipeline.reconcile.judge import Judge, Spellings, costs_an_attempt
from pipeline.reconcile.same_value import Verdict, by_rule, key_without_number
from storage import locks, statements, traces, verdicts
from storage.channels import PUBLIC
from storage.database import Connection, Database
from storage.verdicts import KEYS, Pair

PAIRS_A_CALL = 50
PAIRS_AT_ONCE = 4 * PAIRS_A_CALL


def judge_look_alikes(
    database: Database, judge: Judge | None, tenant: str, *, was_well: bool
) -> tuple[int, Attempt[Any]]:
    """Decide some pairs, and return how many verdicts were stored. Without a judge, those that need one wait."""
    with database.connection() as connection:
        pairs = verdicts.nominated(connection, tenant, PAIRS_AT_ONCE)
        found = {pair: by_rule(pair.slot, pair.one, pair.other) for pair in pairs}
        asked = [pair for pair in pairs if found[pair] is None][:PAIRS_A_CALL]
        # While more are to come, those that would not fill a call wait for them. A live turn's never do.
        if 0 < len(asked) < PAIRS_A_CALL and (
            len(pairs) == PAIRS_AT_ONCE or statements.is_backfilling(connection, tenant)
        ):
            live = statements.live_among(connection, tenant, {pair.subject for pair in asked})
            asked = [pair for pair in asked if pair.subject in live]
    made = Attempt[Any]()
    if judge and asked:
        made = _ask(database, judge, tenant, asked, found, was_well)
    stored = 0
    for pair, verdict in found.items():
        if verdict:
            with database.transaction() as connection:
                stored += _store_if_undecided(connection, tenant, pair, verdict)
    return stored, made


def _ask(
    database: Database, judge: Judge, tenant: str, asked: list[Pair], found: dict[Pair, Verdict | None], was_well: bool
) -> Attempt[Any]:
    spellings = [
        Spellings(pair.slot or "key", *(text.replace("_", " ") for text in (pair.one, pair.other))) for pair in asked
    ]
    made = attempt(partial(judge.are_same, spellings))
    for pair, same in zip(asked, made.result or (), strict=False):
        found[pair] = None if same is None else Verdict(same, judge.name)
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        # A spelling can come from any number of turns, so the trace keeps no text.
        traces.add(connection, tenant, made.traces, lambda _: [])
        if costs_an_attempt(made.failure, was_well=was_well):
            verdicts.count_attempt(connection, tenant, [pair for pair in asked if found[pair] is None])
    return made


def _store_if_undecided(connection: Connection, tenant: str, pair: Pair, verdict: Verdict) -> bool:
    locks.lock_shared(connection, tenant)
    locks.lock_subjects(connection, tenant, [pair.subject])
    # Meanwhile another worker or an analyst may have answered, or a deletion taken the question away.
    if not verdicts.is_undecided(connection, tenant, pair):
        return False
    # What depends on the stored claims is decided here, where they cannot change.
    if not verdict.same and can_be_same(pair.one, pair.other) and one_contains_other(pair.one, pair.other):
        in_context = _numbered_key if pair.slot == KEYS else _reference
        verdict = in_context(connection, tenant, pair) or verdict
    store_verdict(connection, tenant, pair, same=verdict.same, decided_by=verdict.decided_by)
    return True


def _reference(connection: Connection, tenant: str, pair: Pair) -> Verdict:
    rules = verdicts.rules_of(connection, tenant, [pair.subject])
    slot = rules[pair.subject].catalogue.slot(pair.slot)
    (mentions,) = verdicts.mentions(connection, tenant, [(pair.subject, slot)], rules).values()
    same = references.is_reference(slot, pair.one, pair.other, mentions)
    return Verdict(same, references.REFERENCE if same else references.NO_REFERENCE)


def _numbered_key(connection: Connection, tenant: str, pair: Pair) -> Verdict | None:
    """Judge a key by its values: `locker` is `locker_number` if it holds numbers, unlike a `phone` of "iPhone 15"."""
    key = key_without_number(pair.one, pair.other)
    rules = verdicts.rules_of(connection, tenant, [pair.subject])
    catalogue = rules[pair.subject].catalogue
    if key is None or catalogue.canonical(key) in catalogue.keys:
        return None
    (mentions,) = verdicts.mentions(connection, tenant, [(pair.subject, catalogue.slot(key))], rules).values()
    values = [mention.value for mention in mentions if mention.audience == PUBLIC]
    return Verdict(bool(values) and all(map(_is_mostly_digits, values)), "rule:numbered-key")


def _is_mostly_digits(value: str) -> bool:
    return sum(map(str.isdigit, value)) >= max(1, sum(map(str.isalpha, value)))
