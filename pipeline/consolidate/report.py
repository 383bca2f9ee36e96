"""What a consolidation did. It holds counts and causes, never chat text."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Report:
    episodes: int = 0
    profiles: int = 0
    lessons: int = 0
    model_calls: int = 0
    tokens: int = 0
    merged: int = 0
    """Pairs of keys or values that were judged the same."""
    dormant: int = 0
    """Facts that turned dormant in this run."""
    worth_asking: int = 0
    embedded: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    """How many conversations each cause kept from getting the model's summary."""
    given_up: int = 0
    """Conversations that broke a working server in three runs, and were left to the extractive summary."""
    waiting: int = 0
    """Conversations left for the next run."""
    stopped: str | None = None
    """Why the run is unfinished."""
    seconds: float = 0
