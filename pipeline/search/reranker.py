"""A cross-encoder that reads the question and a result together. It is downloaded when first asked for."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.local_models.files import ENCODER_FILES, GRAPH_FILE, TOKENIZER_FILE, ensure_converted

REPOSITORY = "cross-encoder/ms-marco-MiniLM-L6-v2"
TOKENS_READ = 192


class Reranker:
    def __init__(self, cache: Path) -> None:
        self._cache = cache

    def relevance(self, question: str, texts: Sequence[str]) -> list[float]:
        """From 0 to 1. Raises ModelUnavailable."""
        session, tokenizer = self._loaded
        scores = []
        for pair in (tokenizer.encode((question, text)) for text in texts):
            inputs = {"tokens": pair.ids, "positions": range(len(pair.ids)), "segments": pair.type_ids}
            answer = session.run(None, {name: np.array(values, np.int64) for name, values in inputs.items()})
            scores.append(float(answer[0][0][0]))
        return scores

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from pipeline.local_models.sessions import open_session, open_tokenizer
        from pipeline.search.reranker_graph import BertClassifier

        target = self._cache / "models" / f"{REPOSITORY.rpartition('/')[2].lower()}-int8"
        folder = ensure_converted(target, REPOSITORY, ENCODER_FILES, BertClassifier.convert)
        return open_session(folder / GRAPH_FILE), open_tokenizer(folder / TOKENIZER_FILE, TOKENS_READ)
