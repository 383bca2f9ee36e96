"""The settings in the form that the pipeline takes them."""

from datetime import timedelta

from pipeline.breaks import BreakPolicy
from pipeline.entailment.model import Entailment
from pipeline.extraction.extractor import Extractor
from pipeline.llm import Endpoint, Llm
from workers.model_choice import chosen_model
from workers.settings import Settings


def break_policy(settings: Settings) -> BreakPolicy:
    return BreakPolicy(silence=timedelta(seconds=settings.silence_seconds), max_turns=settings.window_turns)


def build_extractor(settings: Settings, entailment: Entailment | None = None) -> Extractor:
    model = chosen_model(settings)
    llm = Llm(Endpoint(model.base_url, model.name, model.api_key, settings.llm_timeout))
    judge = (entailment or Entailment(settings.cache)).judge if settings.entailment else None
    return Extractor(llm, settings.llm_profile, judge)
