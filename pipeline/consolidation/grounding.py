"""A summary may hold no name and no number that its sources lack."""

import re
from collections.abc import Iterable

from pipeline.consolidation.extractive import PLAIN_WORDS
from pipeline.extraction.words import words
from storage.rows import Turn

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W\d_]+")


def is_grounded(text: str, sources: Iterable[Turn]) -> bool:
    """Every capitalized word counts as a name, even a sentence's first: the prompt asks for lower case elsewhere."""
    said = "\n".join(f"{turn.author_name or turn.author}: {turn.text}" for turn in sources)
    known = set(words(said))
    names = {word for word in _WORD.findall(text) if word != word.lower() and word.lower() not in PLAIN_WORDS}
    return _numbers(text) <= _numbers(said) and all(known.issuperset(words(name)) for name in names)


def _numbers(text: str) -> set[str]:
    return {re.sub(r",(?=\d{3}\b)", "", number) for number in _NUMBER.findall(text)}
