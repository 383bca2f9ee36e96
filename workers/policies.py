"""The settings in the form that the pipeline takes them."""

from datetime import timedelta

from pipeline.breaks import BreakPolicy
from workers.settings import Settings


def break_policy(settings: Settings) -> BreakPolicy:
    return BreakPolicy(silence=timedelta(seconds=settings.silence_seconds), max_turns=settings.window_turns)
