"""The entailment model: downloaded and converted once, loaded on first use."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.local_models.files import ENCODER_FILES, GRAPH_FILE, TOKENIZER_FILE, ModelUnavailable, ensure_converted

if TYPE_CHECKING:
    from pipeline.entailment.network import Network

REPOSITORY = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MODEL_NAME = REPOSITORY.rpartition("/")[2].lower()


@dataclass(frozen=True, slots=True)
class Inference:
    """The probabilities that a hypothesis follows from a premise, is left open by it, or goes against it."""

    entailment: float
    neutral: float
    contradiction: float


class Entailment:
    """Cheap to construct, and safe to share between threads."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._network: Network | None = None
        self._lock = threading.Lock()

    def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """One inference for each premise and hypothesis. Raises ModelUnavailable."""
        return [self._infer(premise, hypothesis) for premise, hypothesis in pairs]

    def _infer(self, premise: str, hypothesis: str) -> Inference:
        # One run keeps the cores busy, so several at once would only cost memory.
        with self._lock:
            if self._network is None:
                self._network = _load(ensure_entailment_model(self._cache))
            return Inference(*self._network.probabilities(premise, hypothesis))


def ensure_entailment_model(cache: Path) -> Path:
    """Return the folder that holds the converted model, making it on first use."""
    return ensure_converted(cache / "models" / f"{MODEL_NAME}-int8", REPOSITORY, ENCODER_FILES, _convert)


def _convert(source: Path, folder: Path) -> None:
    from pipeline.entailment.graph import DebertaClassifier

    DebertaClassifier.convert(source, folder)


def _load(folder: Path) -> "Network":
    from pipeline.entailment.network import Network

    try:
        return Network(folder / GRAPH_FILE, folder / TOKENIZER_FILE)
    except Exception as error:  # The runtime's errors share no base class.
        raise ModelUnavailable(f"Could not load {folder}; delete it to have it made again: {error}") from error
