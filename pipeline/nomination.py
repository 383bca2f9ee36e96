"""Put look-alike keys and values on record as questions. Until a verdict answers one, the two differ."""

from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest

from conflict.claims import Claim
from conflict.values import nominate, normal
from storage import folds, judgements
from storage.channels import PUBLIC
from storage.database import Connection
from storage.folds import FoldKey, Result
from storage.judgements import KEYS, Pair, SubjectRules

# Comparing all with all would make a slot's cost grow with the square of its values.
COMPARED = 100


def nominate_pairs(
    connection: Connection,
    tenant: str,
    arrivals: Mapping[tuple[str, str], Sequence[Claim]],
    results: Mapping[FoldKey, Result],
    new_slots: Collection[tuple[str, str]],
    rules: Mapping[str, SubjectRules],
) -> None:
    pairs = set()
    for (subject, slot, _), result in results.items():
        newest = nlargest(COMPARED, arrivals.get((subject, slot), ()), key=lambda claim: claim.said_at)
        latest = nlargest(COMPARED, result.folded.facts.values(), key=lambda fact: fact.confirmed_at)
        new = {normal(value) for claim in newest for value in (claim.value, claim.target) if value}
        pairs |= {Pair(subject, slot, *pair) for pair in nominate(new, {normal(fact.value) for fact in latest})}

    # Only public keys: a verdict on a private one could rename what everyone sees.
    free: dict[str, list[str]] = {}
    for subject, slot in new_slots:
        if slot not in rules[subject].catalogue.keys and FoldKey(subject, slot, PUBLIC) in results:
            free.setdefault(subject, []).append(slot)
    for subject, slots in (folds.public_slots_of(connection, tenant, free) if free else {}).items():
        known = {key.replace("_", " ") for key in (*slots, *rules[subject].catalogue.keys)}
        for one, other in nominate((key.replace("_", " ") for key in free[subject][:COMPARED]), known):
            pairs.add(Pair(subject, KEYS, one.replace(" ", "_"), other.replace(" ", "_")))
    judgements.nominate(connection, tenant, pairs)
