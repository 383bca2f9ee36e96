"""Estimate tokens with no tokenizer, for costs and sizes. A caller's budget needs `pipeline.models.token_counter`."""

import math
import re

_PIECES = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[0-9]{1,2}|\n|[^\sA-Za-z0-9]")
BYTES_PER_TOKEN = 4


def count_tokens(text: str) -> int:
    # Outside ASCII, a character often takes a token for every two bytes.
    pieces = sum(1 if piece.isascii() else math.ceil(len(piece.encode()) / 2) for piece in _PIECES.findall(text))
    return max(pieces, math.ceil(len(text.encode()) / BYTES_PER_TOKEN))
