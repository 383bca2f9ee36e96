"""Find the speaker's earlier turn that a correction or an ending points back to."""

import re
from datetime import timedelta

from pipeline.extraction.gate import is_chatter_text
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.window import WindowText
from pipeline.extraction.words import content_words
from storage.rows import Turn

RECENT = timedelta(days=3)

_CORRECTS = re.compile(
    r"^\*\w|\w\*(?:\s|$)|\b(?:meant|i mean|correction|typo|mis(?:typed|spoke|read|remembered)|my (?:mistake|bad)|oops"
    r"|whoops|wrong|scratch that|make that|i lied|i said|mixed (?:\w+ )?up|fat.?finger\w*|autocorrect|sorry|wait"
    r"|actually|nvm|never ?mind|perd[oó]n|quise decir|meinte|voulais dire|quis dizer)\b|(?:, |\d )not \w+|間違|说错",
    re.IGNORECASE,
)
_ENDS = re.compile(
    r"\b(?:sold|gave|given|quit|returned|cancell?ed|dropped|ditched|rehomed|rid of|scrapped|stopped \w+)"
    r" (?:it|that|them|him|her|up)\b|\b(?:not any ?more|no longer|it'?s off|fell through|called off)\b",
    re.IGNORECASE,
)


def earlier_turn_meant(turn: Turn, window: WindowText) -> Turn | None:
    """For a turn that sounds like a change: the recent one with most words in common, or else the latest."""
    text = without_pasted(turn.text)
    if not (_CORRECTS.search(text) or _ENDS.search(text)):
        return None
    recent = [
        other
        for other in window.own_before(turn)
        if turn.ts - other.ts <= RECENT and not is_chatter_text(without_pasted(other.text))
    ]
    wanted, has_number = content_words(text), _has_number(text)
    return max(
        recent,
        key=lambda other: (len(wanted & content_words(other.text)), has_number and _has_number(other.text)),
        default=None,
    )


def turns_mentioning(value: str, turn: Turn, window: WindowText, limit: int) -> list[Turn]:
    """The speaker's earlier turns, however old, that share most of a value's words."""
    wanted = content_words(value)
    shared = ((len(wanted & content_words(other.text)), other) for other in window.own_before(turn))
    return [other for count, other in sorted(shared, key=lambda pair: -pair[0])[:limit] if count]


def _has_number(text: str) -> bool:
    return any(map(str.isdigit, text))
