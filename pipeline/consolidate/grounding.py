"""Check that a summary holds no name, number or date that its own turns lack, and no word of another conversation."""

import re
from collections.abc import Collection
from functools import lru_cache
from importlib.resources import files

from pipeline.text.remarks import stems

_REPORTING = stems((files("pipeline.consolidate") / "reporting_words.txt").read_text(encoding="utf-8"))
# A date counts as one number, so that its parts vouch for no others.
_NUMBER = re.compile(r"\d{4}-\d\d(?:-\d\d)?|\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W\d_]+")
_SPELLED = {
    word: str(number)
    for number, word in enumerate(("three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"), 3)
}
_stems_of_line = lru_cache(maxsize=512)(stems)


def stems_of_lines(said: str) -> set[str]:
    """Stem what was said a line at a time, since each check of a call meets the same lines again."""
    return set[str]().union(*map(_stems_of_line, said.split("\n")))


def is_grounded(text: str, said: str) -> bool:
    """Whether `said` holds the text's numbers and capitalized words, but for those that open any sentence."""
    names = stems(" ".join(word for word in _WORD.findall(text) if word != word.lower()))
    years = set(re.findall(r"\b(\d{4})-\d\d", said))
    return _numbers(text) <= _numbers(said) | years and names <= stems_of_lines(said) | _REPORTING


def borrows(text: str, said: str, neighbours: Collection[str]) -> bool:
    """Whether the text has a word that `said` lacks and that is among the stems of its call's other conversations."""
    return not (stems(_NUMBER.sub(" ", text)) - stems_of_lines(said) - _REPORTING).isdisjoint(neighbours)


def _numbers(text: str) -> set[str]:
    spelled = {_SPELLED[word] for word in _WORD.findall(text.lower()) if word in _SPELLED}
    return spelled | {re.sub(r",(?=\d{3}\b)", "", number) for number in _NUMBER.findall(text)}
