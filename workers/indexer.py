"""Index and embed new passages in the background, a few at a time."""

import time
from collections.abc import Collection

from pipeline.models.embedders import Embedder
from pipeline.read.search.indexing import embed_some, finish, index_some_turns
from storage import indexing
from storage.database import Connection, Database
from workers.chores import Chore

PAUSE_SECONDS = 60


class Indexer:
    def __init__(self, database: Database, patient: Database, embedder: Embedder | None) -> None:
        """`patient` is a pool whose statements wait for locks, as the build of a vector index must."""
        self._database = database
        self._patient = patient
        self._embedder = embedder
        self._indexing, self._embedding = Chore("indexing", database), Chore("embedding", database, PAUSE_SECONDS)

    def tenants_with_work(self, connection: Connection) -> list[str]:
        return indexing.tenants_with_work(connection, embeds=self._embedder is not None)

    def work_for(self, seconds: float, tenants: Collection[str]) -> bool:
        """Index for about this long, going round the tenants, and return whether any work is left."""
        deadline = time.monotonic() + seconds
        while tenants and time.monotonic() < deadline:
            tenants = list(filter(self._step, self._indexing.each_free(tenants)))
        return bool(tenants)

    def _step(self, tenant: str) -> bool:
        with self._database.connection() as connection:
            # Facts matter more than finding a backfill's raw turns, and embedding takes every core.
            if indexing.is_backfill_being_read(connection, tenant):
                return False
        with self._indexing.attempt(tenant):
            more = index_some_turns(self._database, tenant, only_live=True)
            return self._embed(tenant) or more
        return False

    def _embed(self, tenant: str) -> bool:
        if self._embedder is None or self._embedding.is_paused(tenant):
            return False
        with self._embedding.attempt(tenant):
            if embed_some(self._database, self._embedder, tenant):
                return True
            finish(self._patient, tenant)
        return False
