"""Keep each statement's comparisons equal to those that its subject's claims call for, in whatever order they came."""

from collections import OrderedDict
from collections.abc import Collection, Mapping

import structlog

from conflict.claims import Relation, content_id
from pipeline.extract.extractor import SCHEMA_VERSION
from pipeline.fold.refold import store_claims
from pipeline.models.embedders import Embedder, Vectors
from pipeline.models.hosted_embedder import BudgetSpent, embed_for
from pipeline.models.store import ModelUnavailable
from pipeline.reconcile.candidates import CONSIDERED, candidates, latest_first
from pipeline.reconcile.comparison import Comparison
from storage import locks, merges, rulings, statements, tenants
from storage.claims import Origin
from storage.database import Connection, Database, Row
from storage.statements import Statement, Verdict

STATEMENTS_AT_ONCE = 50
KEPT_VECTORS = 20_000

log = structlog.get_logger()


class Pairing:
    def __init__(self, database: Database, embedder: Embedder | None) -> None:
        self._database = database
        self._embedder = embedder
        self._kept: OrderedDict[str, Vectors] = OrderedDict()

    def pair_next(self, tenant: str) -> bool:
        """Choose the comparisons for some statements of one subject. Returns False if none is due or paid for."""
        vectors: dict[str, Vectors] = {}
        may_embed = self._embedder is not None
        while True:
            with self._database.transaction() as connection:
                if (subject := statements.next_subject(connection, tenant)) is None:
                    return False
                locks.lock_shared(connection, tenant)
                person = merges.person_of(connection, tenant, subject)
                locks.lock_subjects(connection, tenant, [person])
                if not (due := statements.due(connection, tenant, subject, STATEMENTS_AT_ONCE)):
                    return False
                chosen, missing = self._choose(connection, tenant, person, due, vectors)
                if not (missing and may_embed):
                    _settle(connection, tenant, due, chosen)
                    return True
            # Outside the transaction, since an embedder may be slow or far away.
            try:
                may_embed = self._embed(tenant, missing, vectors)
            except BudgetSpent:
                return False

    def _choose(
        self, connection: Connection, tenant: str, person: str, due: list[Statement], vectors: dict[str, Vectors]
    ) -> tuple[dict[str, Comparison], set[str]]:
        """Return the comparisons, and the texts whose vectors were needed and are not known."""
        times, missing = [each.turn.ts for each in due], set()
        stored = statements.claims_up_to(connection, tenant, person, min(times), max(times), 2 * CONSIDERED)
        said = latest_first(stored, tenants.catalogue(connection, tenant))

        def similarity(one: str, other: str) -> float:
            for text in {one, other} - vectors.keys():
                if (kept := self._kept.get(content_id(text))) is None:
                    missing.add(text)
                else:
                    vectors[text] = kept
            return round(float(vectors[one] @ vectors[other]), 3) if one in vectors and other in vectors else 0

        pairs = (Comparison(later, each) for later in due for each in candidates(later, said, similarity))
        return {pair.id: pair for pair in pairs}, missing

    def _embed(self, tenant: str, texts: Collection[str], vectors: dict[str, Vectors]) -> bool:
        assert self._embedder is not None
        try:
            made = dict(zip(texts, embed_for(self._database, self._embedder, tenant, list(texts)), strict=True))
        except BudgetSpent:
            raise
        except ModelUnavailable as error:
            log.warning("claims are paired without vectors", reason=str(error))
            return False
        vectors |= made
        self._kept.update((content_id(text), vector) for text, vector in made.items())
        while len(self._kept) > KEPT_VECTORS:
            self._kept.popitem(last=False)
        return True


def _settle(connection: Connection, tenant: str, due: list[Statement], chosen: Mapping[str, Comparison]) -> None:
    had = statements.settle(connection, tenant, due, {id_: (each.later, each.earlier) for id_, each in chosen.items()})
    contesting = [row for row in had if Relation(row["relation"]).contests]
    if withdrawn := [row["id"] for row in contesting if row["id"] not in chosen]:
        store_claims(connection, tenant, [], None, rulings.claims_with_ids(connection, tenant, withdrawn).values())
    # A retraction goes when a channel is closed, though its verdict may be wanted again by the time of this choice.
    for row in (row for row in contesting if row["id"] in chosen):
        retraction = chosen[row["id"]].retraction(_verdict(row))
        store_claims(connection, tenant, [retraction], Origin(row["decided_by"], SCHEMA_VERSION))


def _verdict(row: Row) -> Verdict:
    return Verdict(Relation(row["relation"]), row["confidence"])
