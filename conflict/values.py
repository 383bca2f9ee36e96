"""When two values, or two keys, are the same. Likeness only nominates a pair; a stored verdict decides."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from rapidfuzz import fuzz, process

NOMINATION_SCORE = 85
NOMINATIONS_PER_VALUE = 3

_MARKS = re.compile(
    r"""[-+−]?\d+(?:[.,:/-]\d+)*
    | n['’]t\b | [不没未無无]|ない|ません
    | \b(?:no|not|non|never|without|nicht|keine?|ohne|pas|sans|sin|não|sem|не|нет|без
      | zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|first|second|third|ii|iii|iv
      | mon|tues|wednes|thurs|fri|satur|sun)(?:day)?\b
    | \b(?P<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)
      (?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b""",
    re.VERBOSE,
)


def normal(value: str) -> str:
    """Case, spacing and a closing full stop are spelling. Other punctuation is meaning: C++ is not C#."""
    text = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return text.rstrip(". ") or text


def can_be_same(left: str, right: str) -> bool:
    """False for values that differ in a number, a date or a negation, whatever a verdict says."""
    return _marks(left) == _marks(right)


def _marks(value: str) -> list[str]:
    return sorted(match["month"] or match[0] for match in _MARKS.finditer(normal(value).replace("_", " ")))


def nominate(new: Iterable[str], known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Pairs of normal forms, each in sorted order, that look alike enough to need a verdict."""
    by_marks = defaultdict(list)
    for value in sorted(known):
        by_marks[tuple(_marks(value))].append(value)
    for value in new:
        candidates = by_marks[tuple(_marks(value))]
        for other, _, _ in process.extract(
            value,
            candidates,
            scorer=fuzz.token_set_ratio,
            score_cutoff=NOMINATION_SCORE,
            limit=NOMINATIONS_PER_VALUE + 1,
        ):
            if other != value:
                yield min(value, other), max(value, other)


class Sameness:
    """Verdicts that two values are the same. They are pairwise: A = B and B = C say nothing of A and C."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.pairs = sorted({(normal(left), normal(right)) for left, right in pairs if can_be_same(left, right)})
        self._others: dict[str, list[str]] = {}
        for left, right in self.pairs:
            self._others.setdefault(left, []).append(right)
            self._others.setdefault(right, []).append(left)

    def forms(self, value: str) -> list[str]:
        """The value's own normal form first, then those that a verdict equates with it."""
        form = normal(value)
        return [form, *self._others.get(form, ())]

    def same(self, left: str, right: str) -> bool:
        return normal(right) in self.forms(left)
