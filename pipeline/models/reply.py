"""What a model wrote, and the JSON in it."""

import json
import re
from dataclasses import dataclass
from typing import Any

_THINKING = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_THINKING_ENDS = "</think>"
_OBJECT_OR_END_OF_THINKING = re.compile(r'\{\s*["}]|</think>')
_DECODER = json.JSONDecoder(strict=False)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str | None
    """The text as the model wrote it; None if it wrote nothing."""
    prompt_tokens: int
    completion_tokens: int
    """With the reasoning, whether or not it is shown."""

    @property
    def answer(self) -> str:
        """The text without the reasoning that some models open with."""
        return _THINKING.sub("", self.text or "").strip()

    def json_objects(self) -> list[dict[str, Any]]:
        """Find the JSON objects among any prose and fences. If one is broken there are none, as it may be the answer.

        Where the chat template opens the reasoning, only its end is in the text, and what precedes that is a draft.
        """
        text, at = self.answer, 0
        found: list[dict[str, Any]] = []
        while match := _OBJECT_OR_END_OF_THINKING.search(text, at):
            if match[0] == _THINKING_ENDS:
                found, at = [], match.end()
                continue
            try:
                document, at = _DECODER.raw_decode(text, match.start())
                found.append(document)
            except (ValueError, RecursionError):
                if (at := text.find(_THINKING_ENDS, match.end())) < 0:
                    return []
        return found
