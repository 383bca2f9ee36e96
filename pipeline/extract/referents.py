"""Find the speaker's earlier turn that a correction, an ending or a word such as "it" points back to."""

import re
from datetime import timedelta

from pipeline.extract.gate import is_chatter_text
from pipeline.extract.window_text import WindowText
from pipeline.text.cues import may_amend
from pipeline.text.quotes import without_pasted
from pipeline.text.remarks import asks, remarks
from pipeline.text.words import content_words
from storage.rows import Turn

RECENT = timedelta(days=3)
POINTED_AT_TURNS = 2

# Before a verb, these seldom stand for anything: "it's late", "there is time".
_PRONOUN = re.compile(
    r"\b(?:it|that|them|those|there|(?:this|that) one)\b(?!['’]| (?:is|was|are|were|will|has|i|we|you)\b)",
    re.IGNORECASE,
)
_DEFINITE = re.compile(r"\b(?:the|their) (\w+)", re.IGNORECASE)


def earlier_turn_meant(turn: Turn, window: WindowText) -> Turn | None:
    """Find the recent turn that a change points back to: that with most words in common, or else the latest.

    A question states nothing that could be changed, so a statement goes before it.
    """
    text = without_pasted(turn.text)
    if not may_amend(text):
        return None
    wanted, has_number = content_words(text), _has_number(text)
    return max(
        _recent(turn, window.own_before(turn)),
        key=lambda other: (
            not all(map(asks, remarks(other.text))),
            len(wanted & content_words(other.text)),
            has_number and _has_number(other.text),
        ),
        default=None,
    )


def turns_pointed_at(words: str, turn: Turn, window: WindowText) -> list[Turn]:
    """List the speaker's last turns in the conversation that some words point at, by a pronoun or as "the offer"."""
    own = [other for other in reversed(window.before(turn)) if other.author == turn.author]
    named = content_words(" ".join(_DEFINITE.findall(words)))
    return [
        other
        for other in _recent(turn, own)[:POINTED_AT_TURNS]
        if _PRONOUN.search(words) or named & content_words(other.text)
    ]


def _recent(turn: Turn, earlier: list[Turn]) -> list[Turn]:
    return [each for each in earlier if turn.ts - each.ts <= RECENT and not is_chatter_text(without_pasted(each.text))]


def _has_number(text: str) -> bool:
    return any(map(str.isdigit, text))
