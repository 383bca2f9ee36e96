"""What a worker process keeps between tasks. It is built on first use, so nothing is inherited across a fork."""

import threading
from datetime import timedelta

from pipeline.entailment.model import Entailment
from pipeline.windows.leases import LeaseKeeper
from pipeline.windows.processing import WindowProcessor
from storage.database import Database
from workers.callers import Callers
from workers.celery import LIVE_CALLS
from workers.indexer import Indexer
from workers.model_choice import chosen_model
from workers.policies import build_consolidator, build_embedder, build_extractor
from workers.settings import Settings

MAX_CONNECTIONS = 10
LEAST_FROZEN_SECONDS = 10


class Runtime:
    def __init__(self, settings: Settings) -> None:
        assert settings.database_url is not None
        model = chosen_model(settings)
        self.settings = settings
        self.provider = model.provider
        self.database = Database(
            settings.database_url,
            connections=min(settings.concurrency + 4, MAX_CONNECTIONS),
            frozen_after=max(settings.lease_seconds, LEAST_FROZEN_SECONDS),
            prepared=True,
        )
        self.leases = LeaseKeeper(self.database, timedelta(seconds=settings.lease_seconds))
        self.entailment = Entailment(settings.cache)
        extractor = build_extractor(settings, self.entailment)
        self.processor = WindowProcessor(self.database, self.leases, extractor, self.provider)
        embedder = build_embedder(settings)
        self.consolidator = build_consolidator(settings, self.database, embedder, self.entailment)
        self.indexer = Indexer(self.database, embedder)
        self.indexing = threading.Lock()
        self.consolidating = threading.Lock()
        self.judging = threading.Lock()
        self.cutting = threading.Lock()
        self.live_slots = threading.BoundedSemaphore(LIVE_CALLS)
        self.callers = Callers(self.processor, settings.concurrency)


_runtime: Runtime | None = None
_building = threading.Lock()


def runtime() -> Runtime:
    global _runtime
    with _building:
        if _runtime is None:
            _runtime = Runtime(Settings())
        return _runtime


def stop_runtime() -> None:
    if _runtime is not None:
        _runtime.leases.stop()
