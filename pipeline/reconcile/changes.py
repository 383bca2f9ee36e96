"""Have the judge say what statements mean for earlier claims, and fold the verdicts that contest one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from pipeline.extract.extractor import SCHEMA_VERSION
from pipeline.fold.refold import store_claims
from pipeline.models.runner import Attempt, attempt
from pipeline.reconcile.comparison import Comparison
from pipeline.reconcile.judge import Judge, costs_an_attempt
from storage import locks, statements, traces
from storage.claims import Origin
from storage.database import Connection, Database
from storage.statements import Verdict

PAIRS_A_CALL = (40, 10, 3)
"""By the number of failed attempts, so that a pair which breaks the model holds up few others."""

Batch = dict[str, Comparison]


def lease_batches(
    database: Database, tenant: str, calls: int, lease: timedelta, *, more_to_come: bool = False
) -> list[Batch] | None:
    """Take comparisons for about that many calls, or None if none waits. No call mixes two audiences.

    While more are to come, those that would not fill a call wait for them, unless one is a live turn's.
    """
    limit = calls * PAIRS_A_CALL[0]
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        if not (waiting := statements.next_comparisons(connection, tenant, limit)):
            return None
        current = _current(connection, tenant, list(waiting))

        def order(id_: str) -> tuple[bool, datetime, str, str]:
            return not waiting[id_].is_live, current[id_].later.turn.ts, current[id_].later.turn.id, id_

        groups: dict[tuple[str, int], list[str]] = defaultdict(list)
        for id_ in sorted(current, key=order):
            groups[current[id_].audience, waiting[id_].attempts].append(id_)
        batches = [ids for (_, failed), group in groups.items() for ids in _cut(group, PAIRS_A_CALL[failed])]
        due = [
            ids for ids in batches if len(ids) == PAIRS_A_CALL[0] or waiting[ids[0]].is_live or waiting[ids[0]].attempts
        ]
        # If a whole page fills no call, waiting would not help.
        if more_to_come if len(waiting) < limit else due:
            batches = due
        taken = {id_ for ids in batches for id_ in ids}
        statements.lease(connection, tenant, taken, lease)
        statements.release(connection, tenant, current.keys() - taken, failed=False)
    return [{id_: current[id_] for id_ in ids} for ids in batches]


def judge_batch(database: Database, judge: Judge, tenant: str, batch: Batch, *, was_well: bool) -> Attempt[Any]:
    """Judge comparisons and commit. One that the reply does not answer waits, and costs an attempt."""
    made = attempt(partial(judge.compare, [each.change for each in batch.values()]))
    answers = dict(zip(batch, made.result, strict=True)) if made.result else {}
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        locks.lock_subjects(connection, tenant, {each.earlier.claim.subject for each in batch.values()})
        current = _current(connection, tenant, list(batch))
        may_copy = current.keys() == batch.keys() and not any(each.later.is_withheld for each in current.values())
        shown = [source for each in current.values() for source in each.sources] if may_copy else []
        traces.add(connection, tenant, made.traces, lambda _: shown)
        _store(
            connection,
            tenant,
            judge.name,
            current,
            {id_: each for id_, each in answers.items() if each and id_ in current},
        )
        statements.release(connection, tenant, current, failed=costs_an_attempt(made.failure, was_well=was_well))
    return made


def _current(connection: Connection, tenant: str, ids: list[str]) -> Batch:
    """Load those of the comparisons that still wait, and drop any whose words or audience have changed."""
    found = {id_: Comparison(*sides) for id_, sides in statements.unjudged_among(connection, tenant, ids).items()}
    current = {id_: each for id_, each in found.items() if each.may_be_judged and each.id == id_}
    statements.drop_outdated(connection, tenant, found.keys() - current.keys())
    return current


def _store(connection: Connection, tenant: str, judge: str, current: Batch, verdicts: Mapping[str, Verdict]) -> None:
    statements.decide(connection, tenant, verdicts, judge)
    retractions = [current[id_].retraction(each) for id_, each in verdicts.items() if each.relation.contests]
    store_claims(connection, tenant, retractions, Origin(judge, SCHEMA_VERSION))


def _cut(ids: list[str], size: int) -> Iterator[list[str]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))
