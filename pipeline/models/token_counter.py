"""Count a text's tokens so that a budget holds, whichever model reads it."""

import math
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.models.store import TOKENIZER_FILE, ModelStore, ModelUnavailable

# Its vocabulary is small and English, so later tokenizers need fewer tokens, or hardly more.
REPOSITORY = "openai-community/gpt2"
MARGIN = 1.04
TOKENS_READ = 10**7


class TokenCounter:
    def __init__(self, models: ModelStore, warn: Callable[[str], object]) -> None:
        self._models = models
        self._warn = warn

    def count(self, text: str) -> int:
        if self._tokenizer is None:
            return len(text.encode())
        # Many tokenizers give each digit a token.
        return math.ceil(MARGIN * len(self._tokenizer.encode(text).ids)) + sum(map(str.isdigit, text))

    def prepare(self) -> Path:
        """Fetch the tokenizer's file, or raise ModelUnavailable."""
        folder = self._models.converted("gpt2-tokenizer", REPOSITORY, [TOKENIZER_FILE], _copy)
        return folder / TOKENIZER_FILE

    @cached_property
    def _tokenizer(self) -> Any:
        from pipeline.models.sessions import open_tokenizer

        try:
            return open_tokenizer(self.prepare(), TOKENS_READ)
        except ModelUnavailable as error:
            self._warn(f"{error}. Counting each byte as a token, so blocks are shorter than they could be.")
            return None


def _copy(source: Path, folder: Path) -> None:
    folder.mkdir()
    shutil.copyfile(source / TOKENIZER_FILE, folder / TOKENIZER_FILE)
