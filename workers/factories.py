"""Build the pipeline's parts from the settings."""

from collections.abc import Callable
from datetime import timedelta

from pipeline.consolidate.job import Consolidator
from pipeline.extract.extractor import Extractor
from pipeline.extract.hosted import HostedReader
from pipeline.extract.tagger.model import Tagger
from pipeline.extract.tagger.reader import TaggerReader
from pipeline.models.embedders import Embedder, OnnxEmbedder, StaticEmbedder
from pipeline.models.hosted_embedder import HostedEmbedder
from pipeline.models.llm import Endpoint, Llm
from pipeline.models.reranker import Reranker
from pipeline.models.store import ModelStore
from pipeline.models.token_counter import TokenCounter
from pipeline.read.search.searcher import Searcher
from pipeline.reconcile.embedded import EmbeddedJudge
from pipeline.reconcile.hosted import HostedJudge
from pipeline.reconcile.pairing import Pairing
from pipeline.reconcile.reconciler import Reconciler
from pipeline.window.breaks import BreakPolicy
from storage.database import Database
from workers.model_choice import ChosenModel, chosen_embedding_server, chosen_model, judges_provider
from workers.settings import Settings


def break_policy(settings: Settings) -> BreakPolicy:
    return BreakPolicy(silence=timedelta(seconds=settings.silence_seconds), max_turns=settings.window_turns)


def build_llm(settings: Settings) -> Llm:
    return Llm(_endpoint(settings, chosen_model(settings)))


def build_extractor(settings: Settings) -> Extractor:
    if settings.uses_embedded_model:
        return Extractor(TaggerReader(Tagger(settings.model_store)))
    return Extractor(HostedReader(build_llm(settings)))


def build_embedder(settings: Settings, store: ModelStore | None = None) -> Embedder | None:
    store = store or settings.model_store
    match settings.embedder.split(":", 1):
        case ["onnx", model]:
            return OnnxEmbedder(model, store)
        case ["static", model]:
            return StaticEmbedder(model, store)
    server = chosen_embedding_server(settings)
    return HostedEmbedder(_endpoint(settings, server)) if server else None


def build_searcher(settings: Settings, database: Database, warn: Callable[[str], object]) -> Searcher:
    store = settings.model_store
    return Searcher(database, build_embedder(settings), Reranker(store), TokenCounter(store, warn), warn)


def build_reconciler(settings: Settings, database: Database, embedder: Embedder | None) -> Reconciler | None:
    if not settings.judge:
        return None
    return Reconciler(
        database=database,
        pairing=Pairing(database, embedder),
        judge=EmbeddedJudge(settings.model_store) if settings.uses_embedded_model else HostedJudge(build_llm(settings)),
        provider=judges_provider(settings),
        lease=timedelta(seconds=settings.lease_seconds),
        concurrency=settings.concurrency,
    )


def build_consolidator(
    settings: Settings, database: Database, embedder: Embedder | None, reconciler: Reconciler | None
) -> Consolidator:
    return Consolidator(
        database=database,
        llm=None if settings.uses_embedded_model else build_llm(settings),
        embedder=embedder,
        reconciler=reconciler,
        policy=break_policy(settings),
        lease=timedelta(seconds=settings.lease_seconds),
        concurrency=settings.concurrency,
    )


def _endpoint(settings: Settings, model: ChosenModel) -> Endpoint:
    return Endpoint(
        model.base_url,
        model.name,
        model.api_key,
        settings.llm_timeout,
        settings.llm_max_tokens,
        settings.llm_reasoning_effort,
    )
