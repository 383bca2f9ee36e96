"""What a worker process keeps between tasks. It is built on first use, so nothing is inherited across a fork."""

import gc
import json
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import psycopg
from celery.signals import worker_init

from pipeline.extract.leases import LeaseKeeper
from pipeline.extract.worker import WindowProcessor
from storage.connection import WatchedConnection
from storage.database import Connection, Database, make_ready
from storage.migrate import SchemaTooNew
from storage.requirements import UnfitDatabase
from workers.celery import LIVE_CALLS
from workers.chores import Chore
from workers.cutter import Cutter
from workers.extraction_pool import ExtractionPool
from workers.factories import break_policy, build_consolidator, build_embedder, build_extractor, build_reconciler
from workers.indexer import Indexer
from workers.model_choice import provider_of
from workers.settings import Settings

MAX_CONNECTIONS = 10
CHORE_CONNECTIONS = 4
LOCK_PATIENCE_SECONDS = 0.5
LEAST_FROZEN_SECONDS = 10
THREAD_TURN_SECONDS = 0.0005
"""After each query, a live turn's thread waits this long for a backfill's to give up the interpreter."""


class Runtime:
    def __init__(self, settings: Settings) -> None:
        assert settings.database_url is not None
        sys.setswitchinterval(THREAD_TURN_SECONDS)
        self.settings = settings
        self.provider = provider_of(settings)
        self.tenants = frozenset[str](json.loads(settings.tenants_file.read_bytes())) if settings.tenants_file else None
        """The only tenants that this worker serves, or None for all."""
        pool = partial(
            Database,
            settings.database_url,
            frozen_after=max(settings.lease_seconds, LEAST_FROZEN_SECONDS),
            prepared=True,
            may_migrate=False,
        )
        self.database = pool(connections=min(settings.concurrency + 4, MAX_CONNECTIONS))
        self.chores = pool(connections=CHORE_CONNECTIONS, lock_patience=LOCK_PATIENCE_SECONDS)
        """For the jobs that go round the tenants, so that none waits for a locked one, or behind those that do."""
        self.leases = LeaseKeeper(self.database, timedelta(seconds=settings.lease_seconds), self.tenants)
        extractor = build_extractor(settings)
        self.processor = WindowProcessor(self.database, self.leases, extractor, self.provider, settings.pack_tokens)
        embedder = build_embedder(settings)
        self.reconciler = build_reconciler(settings, self.database, embedder)
        self.consolidator = build_consolidator(settings, self.database, embedder, self.reconciler)
        self.indexer = Indexer(self.chores, self.database, embedder)
        self.cutter = Cutter(self.chores, break_policy(settings), self.tenants)
        self.judging = Chore("judging", self.chores)
        self.consolidating = Chore("consolidation", self.chores)
        self.expiring = Chore("expiry", self.chores)
        self.live_slots = threading.BoundedSemaphore(LIVE_CALLS)
        self.extraction_pool = ExtractionPool(self.processor, settings.concurrency)

    def served(self, query: Callable[[Connection], list[str]]) -> list[str]:
        """List the tenants that the query finds and this worker serves."""
        with self.chores.connection() as connection:
            return [tenant for tenant in query(connection) if self.tenants is None or tenant in self.tenants]


_runtime: Runtime | None = None
_building = threading.Lock()


def runtime() -> Runtime:
    global _runtime
    with _building:
        if _runtime is None:
            _runtime = Runtime(Settings())
            # A full collection stops every thread, and would walk all that was imported each time.
            gc.freeze()
        return _runtime


@worker_init.connect
def _refuse_unfit_database(**_: Any) -> None:
    """End a worker before it takes a task. A database that is only away is waited for."""
    if url := Settings().database_url:
        with suppress(psycopg.OperationalError), WatchedConnection.open(url) as connection:
            try:
                make_ready(connection, may_migrate=False)
            except (UnfitDatabase, SchemaTooNew) as error:
                sys.exit(f"Error: {error}")


def stop_runtime() -> None:
    if _runtime is not None:
        _runtime.leases.stop()
