"""The settings in the form that the pipeline takes them."""

from collections.abc import Callable
from datetime import timedelta

from pipeline.consolidation.job import Consolidator
from pipeline.entailment.model import Entailment
from pipeline.extraction.extractor import Extractor
from pipeline.llm import Endpoint, Llm
from pipeline.search.embedders import Embedder, HostedEmbedder, OnnxEmbedder, StaticEmbedder
from pipeline.search.reranker import Reranker
from pipeline.search.searcher import Searcher
from pipeline.windows.breaks import BreakPolicy
from storage.database import Database
from workers.model_choice import ChosenModel, chosen_embedding_server, chosen_model
from workers.settings import Settings


def break_policy(settings: Settings) -> BreakPolicy:
    return BreakPolicy(silence=timedelta(seconds=settings.silence_seconds), max_turns=settings.window_turns)


def build_llm(settings: Settings) -> Llm:
    return Llm(_endpoint(settings, chosen_model(settings)))


def build_extractor(settings: Settings, entailment: Entailment | None = None) -> Extractor:
    judge = (entailment or Entailment(settings.cache)).judge if settings.entailment else None
    return Extractor(build_llm(settings), settings.llm_profile, judge)


def build_embedder(settings: Settings) -> Embedder | None:
    match settings.embedder.split(":", 1):
        case ["onnx", model]:
            return OnnxEmbedder(model, settings.cache)
        case ["static", model]:
            return StaticEmbedder(model)
        case ["openai", model]:
            return HostedEmbedder(_endpoint(settings, chosen_embedding_server(settings, model)))
    return None


def build_searcher(settings: Settings, database: Database, warn: Callable[[str], object]) -> Searcher:
    return Searcher(database, build_embedder(settings), Reranker(settings.cache), warn)


def build_consolidator(
    settings: Settings, database: Database, embedder: Embedder | None, entailment: Entailment
) -> Consolidator:
    # The small model is tuned to extract, and writes no summaries.
    is_hosted = not settings.uses_embedded_model and settings.llm_profile == "hosted"
    return Consolidator(
        database=database,
        llm=build_llm(settings) if is_hosted else None,
        embedder=embedder,
        entailment=entailment if settings.entailment else None,
        policy=break_policy(settings),
        lease=timedelta(seconds=settings.lease_seconds),
        concurrency=settings.concurrency,
    )


def _endpoint(settings: Settings, model: ChosenModel) -> Endpoint:
    return Endpoint(model.base_url, model.name, model.api_key, settings.llm_timeout)
