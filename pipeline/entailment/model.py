"""The entailment model: downloaded and converted once, loaded on first use."""

import os
import shutil
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

if TYPE_CHECKING:
    from pipeline.entailment.network import Network

REPOSITORY = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MODEL_NAME = REPOSITORY.rpartition("/")[2].lower()
GRAPH_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
SOURCE_FILES = ("config.json", TOKENIZER_FILE, "model.safetensors")


class EntailmentUnavailable(Exception):
    pass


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
        """One inference for each premise and hypothesis. Raises EntailmentUnavailable."""
        return [self._infer(premise, hypothesis) for premise, hypothesis in pairs]

    def _infer(self, premise: str, hypothesis: str) -> Inference:
        # One run keeps the cores busy, so several at once would only cost memory.
        with self._lock:
            if self._network is None:
                self._network = _load(ensure_entailment_model(self._cache))
            return Inference(*self._network.probabilities(premise, hypothesis))


def ensure_entailment_model(cache: Path) -> Path:
    """Return the folder that holds the converted model, making it on first use."""
    folder = cache / "models" / f"{MODEL_NAME}-int8"
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                _convert_atomically(_download(), folder)
    except OSError as error:
        raise EntailmentUnavailable(f"Could not write {REPOSITORY} to {folder}: {error}") from error
    return folder


def _download() -> Path:
    from huggingface_hub import snapshot_download

    print(f"Downloading {REPOSITORY} (first use only)", file=sys.stderr)
    try:
        return Path(snapshot_download(REPOSITORY, allow_patterns=list(SOURCE_FILES)))
    except Exception as error:  # The hub's HTTP client and its storage client share no base error.
        raise EntailmentUnavailable(f"Could not download {REPOSITORY}: {error}") from error


def _convert_atomically(source: Path, folder: Path) -> None:
    from safetensors import SafetensorError

    from pipeline.entailment.graph import write_graph

    print(f"Converting it into {folder}", file=sys.stderr)
    partial = folder.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    try:
        write_graph(source, partial / GRAPH_FILE)
        shutil.copyfile(source / TOKENIZER_FILE, partial / TOKENIZER_FILE)
        for file in partial.iterdir():
            with file.open("rb") as written:
                os.fsync(written.fileno())
        partial.replace(folder)
    except (SafetensorError, KeyError, ValueError) as error:
        raise EntailmentUnavailable(f"Could not convert the download in {source}: {error!r}") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _load(folder: Path) -> "Network":
    from pipeline.entailment.network import Network

    try:
        return Network(folder / GRAPH_FILE, folder / TOKENIZER_FILE)
    except Exception as error:  # The runtime's errors share no base class.
        raise EntailmentUnavailable(f"Could not load {folder}; delete it to have it made again: {error}") from error
