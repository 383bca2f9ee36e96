"""Cut a long turn to the size that the small model was trained on."""

import re
from collections.abc import Iterator

PIECE_CHARACTERS = 280
CONTEXT_CHARACTERS = 200

_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？\n])")


def pieces(text: str) -> Iterator[str]:
    """All of the text, cut between sentences where that is possible, and else between words."""
    while text := text.lstrip():
        end = len(text)
        if end > PIECE_CHARACTERS:
            breaks = [match.end() for match in _SENTENCE_END.finditer(text, 0, PIECE_CHARACTERS)]
            end = breaks[-1] if breaks else text.rfind(" ", 0, PIECE_CHARACTERS) + 1 or PIECE_CHARACTERS
        yield text[:end].rstrip()
        text = text[end:]


def sentences(piece: str) -> list[str]:
    # A run of blanks stands where pasted text was, and a quote cannot span it.
    return [part for sentence in _SENTENCE_END.split(piece) for part in sentence.split("   ") if part.strip()]


def ending(text: str) -> str:
    return " ".join(text.split())[-CONTEXT_CHARACTERS:]
