"""Text to unit vectors: a local ONNX model or a static one. Each loads on first use."""

import shutil
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.models.store import (
    ENCODER_FILES,
    GRAPH_FILE,
    TOKENIZER_FILE,
    ModelStore,
    ModelUnavailable,
)

Vectors = NDArray[np.float32]

TOKENS_READ = 128
STATIC_TOKENS_READ = 512
TEXTS_AT_ONCE = 16
_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx")


class Embedder(ABC):
    texts_at_once = sys.maxsize
    """More texts than this take several requests, and are all lost if one fails."""

    def __init__(self, model: str) -> None:
        self.model = model
        """The kind and name of the model. Vectors of two models are never compared."""
        self._encode: Callable[[Sequence[str]], Any] | None = None
        self._loading = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text, or zeros if the model makes nothing of it. Raises ModelUnavailable."""
        return self._unit_vectors(self._load_and_encode, texts)

    def _load_and_encode(self, texts: Sequence[str]) -> Any:
        with self._loading:
            self._encode = self._encode or self._load()
        return self._encode(texts)

    def _unit_vectors(self, encode: Callable[[Sequence[str]], Any], texts: Sequence[str]) -> Vectors:
        try:
            vectors = np.asarray(encode(texts), np.float32).reshape(len(texts), -1)
        except ModelUnavailable:
            raise
        except Exception as error:  # The three libraries share no base error, and a server's can quote the text.
            raise ModelUnavailable(f"The embedder {self.model} failed ({type(error).__name__})") from None
        vectors = np.nan_to_num(vectors, nan=0, posinf=0, neginf=0)
        return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12), np.float32)

    @abstractmethod
    def _load(self) -> Callable[[Sequence[str]], Any]: ...


class OnnxEmbedder(Embedder):
    """A sentence encoder with mean pooling, from the hub or from a folder with model.onnx and tokenizer.json."""

    def __init__(self, model: str, models: ModelStore) -> None:
        super().__init__(f"onnx:{model}")
        self._model = model
        self._models = models

    def _load(self) -> Callable[[Sequence[str]], Any]:
        from pipeline.models.sessions import open_session, open_tokenizer

        folder = Path(self._model)
        if not folder.is_dir():
            name = self._model.replace("/", "--").lower()
            folder = self._models.converted(name, self._model, [TOKENIZER_FILE], self._copy)
        self._session = open_session(folder / GRAPH_FILE)
        self._tokenizer = open_tokenizer(folder / TOKENIZER_FILE, TOKENS_READ)
        return self._encode_all

    def _copy(self, source: Path, folder: Path) -> None:
        folder.mkdir()
        shutil.copyfile(source / TOKENIZER_FILE, folder / TOKENIZER_FILE)
        graphs = (self._models.fetch(self._model, [name]) / name for name in _ONNX_FILES)
        shutil.copyfile(next(filter(Path.exists, graphs), source / _ONNX_FILES[-1]), folder / GRAPH_FILE)

    def _encode_all(self, texts: Sequence[str]) -> list[Vectors]:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        # Texts of like length together, since padding costs as much as words do.
        order = sorted(range(len(texts)), key=lambda index: len(tokens[index]))
        found: dict[int, Vectors] = {}
        for start in range(0, len(order), TEXTS_AT_ONCE):
            batch = order[start : start + TEXTS_AT_ONCE]
            found |= zip(batch, self._encode_batch([tokens[index] for index in batch]), strict=True)
        return [found[index] for index in range(len(texts))]

    def _encode_batch(self, tokens: list[list[int]]) -> Vectors:
        ids = np.zeros((len(tokens), len(tokens[-1])), np.int64)
        mask = np.zeros_like(ids)
        for row, each in enumerate(tokens):
            ids[row, : len(each)], mask[row, : len(each)] = each, 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {given.name: inputs[given.name] for given in self._session.get_inputs()})[0]
        return np.asarray((states * mask[..., None]).sum(axis=1), np.float32)


class StaticEmbedder(Embedder):
    """A Model2Vec model, from the hub or a folder: the mean of its tokens' vectors.

    The model2vec package is not used because it needs tokenizers below version 1.
    """

    def __init__(self, model: str, models: ModelStore) -> None:
        super().__init__(f"static:{model}")
        self._models = models
        self._model = model

    def _load(self) -> Callable[[Sequence[str]], Any]:
        from safetensors.numpy import load_file

        from pipeline.models.sessions import open_tokenizer

        folder = Path(self._model) if Path(self._model).is_dir() else self._models.fetch(self._model, ENCODER_FILES)
        tensors = load_file(folder / "model.safetensors")
        table = tensors["embeddings"].astype(np.float32)
        table = table[tensors["mapping"]] if "mapping" in tensors else table
        table = table * tensors["weights"][:, None] if "weights" in tensors else table
        tokenizer = open_tokenizer(folder / TOKENIZER_FILE, STATIC_TOKENS_READ)
        for unknown in map(tokenizer.token_to_id, ("[UNK]", "<unk>")):
            if unknown is not None:
                table[unknown] = 0
        return lambda texts: [table[tokenizer.encode(text, add_special_tokens=False).ids].sum(axis=0) for text in texts]
