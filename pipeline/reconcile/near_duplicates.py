"""Nominate keys and values that mean much the same, though their spellings are far apart."""

from collections import defaultdict
from collections.abc import Collection
from itertools import combinations

from conflict.values import can_be_same
from pipeline.models.embedders import Embedder
from pipeline.models.hosted_embedder import embed_for
from storage import locks, verdicts
from storage.channels import PUBLIC, may_see
from storage.database import Connection, Database
from storage.reading import Reader
from storage.verdicts import KEYS, Pair

SIMILARITY = 0.85
COMPARED = 100


def nominate_near_duplicates(
    database: Database, embedder: Embedder, tenant: str, audience: str, subjects: Collection[str]
) -> None:
    """Nominate pairs with close vectors among one audience's claims, so that no private claim joins public values."""
    with database.connection() as connection:
        visible = _visible_values(connection, tenant, audience, subjects)
    candidates = [
        Pair(*place, *pair)
        for place, spellings in visible.items()
        for pair in combinations(sorted(list(spellings)[:COMPARED]), 2)
        if can_be_same(*pair)
    ]
    texts = sorted({text for pair in candidates for text in (pair.one, pair.other)})
    spaced = [text.replace("_", " ") for text in texts]
    vectors = dict(zip(texts, embed_for(database, embedder, tenant, spaced), strict=True)) if texts else {}
    if near := [pair for pair in candidates if vectors[pair.one] @ vectors[pair.other] >= SIMILARITY]:
        with database.transaction() as connection:
            locks.lock_shared(connection, tenant)
            # A pair spells its values, so it is stored only if neither has been deleted meanwhile.
            left = _visible_values(connection, tenant, audience, subjects)
            kept = [pair for pair in near if {pair.one, pair.other} <= left[pair.subject, pair.slot].keys()]
            verdicts.nominate(connection, tenant, kept)


def _visible_values(
    connection: Connection, tenant: str, audience: str, subjects: Collection[str]
) -> dict[tuple[str, str], dict[str, None]]:
    """Each slot's values, the latest first. Free keys count only if public: a verdict renames them for everyone."""
    facts = Reader(connection, tenant, None, audience).facts(subjects=subjects, history=True)
    slots, rules = (
        {(fact["subject"], fact["slot"]) for fact in facts},
        verdicts.rules_of(connection, tenant, subjects),
    )
    visible: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for (subject, slot), mentions in verdicts.mentions(connection, tenant, sorted(slots), rules).items():
        visible[subject, slot] = dict.fromkeys(each.value for each in mentions if may_see(audience, each.audience))
        if audience == PUBLIC and slot not in rules[subject].catalogue.keys:
            visible[subject, KEYS][slot] = None
    return visible
