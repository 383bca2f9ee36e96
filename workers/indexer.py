"""Index and embed new passages in the background, a few at a time."""

import time
from collections.abc import Collection

import structlog

from pipeline.models.embedders import Embedder
from pipeline.models.hosted_embedder import BudgetSpent
from pipeline.models.store import ModelUnavailable
from pipeline.read.search.indexing import embed_some, finish, index_some_turns
from storage import indexing
from storage.database import Connection, Database
from workers.chores import chore

PAUSE_SECONDS = 60

log = structlog.get_logger()


class Indexer:
    def __init__(self, database: Database, embedder: Embedder | None) -> None:
        self._database = database
        self._embedder = embedder
        self._paused_until: dict[str, float] = {}

    def tenants_with_work(self, connection: Connection) -> list[str]:
        return indexing.tenants_with_work(connection, self._embedder.model if self._embedder else None)

    def work_for(self, seconds: float, tenants: Collection[str]) -> bool:
        """Index for about this long, going round the tenants, and return whether any work is left."""
        deadline = time.monotonic() + seconds
        while tenants and time.monotonic() < deadline:
            tenants = list(filter(self._step, tenants))
        return bool(tenants)

    def _step(self, tenant: str) -> bool:
        with chore("indexing", tenant):
            more = index_some_turns(self._database, tenant, only_live=True)
            return self._embed(tenant) or more
        return False

    def _embed(self, tenant: str) -> bool:
        if self._embedder is None or time.monotonic() < self._paused_until.get(tenant, 0):
            return False
        try:
            if embed_some(self._database, self._embedder, tenant):
                return True
            finish(self._database, tenant)
        except BudgetSpent:
            pass  # With no pause, so that a raised budget is used at once.
        except ModelUnavailable as error:
            log.warning("embedding paused", reason=str(error))
            self._paused_until[tenant] = time.monotonic() + PAUSE_SECONDS
        return False
