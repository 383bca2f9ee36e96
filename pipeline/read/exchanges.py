"""Tell questions from statements, and a bot's answers from its feed."""

import re
from collections.abc import Iterable

from pipeline.text.remarks import asks
from pipeline.text.sentences import sentences
from pipeline.text.words import holds_name
from storage.database import Row
from storage.passages import SearchFilter
from storage.turns import TurnKey

_REQUEST = re.compile(
    r"\W*(?:@\S+ +)?(?:please )?(?:(?:tell|show|remind|give) (?:me|us)|wh(?:at|o|ere|en)['’]?s)\b", re.I
)
_SECOND_PERSON = re.compile(r"\b(?:you|your)\b", re.IGNORECASE)


def key_of(turn: Row) -> TurnKey:
    return turn["channel"], turn["id"]


def questions_in(text: str) -> list[str]:
    return [sentence.strip() for sentence in sentences(text) if asks(sentence) or _REQUEST.match(sentence)]


def only_asks(text: str) -> bool:
    """Whether a text has a question, and besides that no more than a greeting."""
    told = [sentence for sentence in sentences(text) if not questions_in(sentence)]
    return bool(questions_in(text)) and len(" ".join(told).split()) < 3 and all(map(str.isascii, told))


def prompts_of(scope: SearchFilter, turns: Iterable[Row]) -> dict[TurnKey, Row]:
    """Map each turn to the one that it follows from, if any."""
    wanted = {key_of(turn): (turn["channel"], turn["prompt"]) for turn in turns if turn["prompt"]}
    found = scope.turns(set(wanted.values()))
    return {key: found[prompt] for key, prompt in wanted.items() if prompt in found}


def is_bots_answer(turn: Row, prompt: Row | None) -> bool:
    """Whether a bot said this to somebody. It may have made it up, or have taken it from memory that has changed."""
    if turn["role"] == "user":
        return False
    if turn["used"] or turn["role"] == "system" or turn["visibility"] == "dm" or _SECOND_PERSON.search(turn["text"]):
        return True
    if prompt is None and turn["reply_to"]:
        return True
    if prompt is None or prompt["role"] != "user":
        return False
    is_addressed = turn["reply_to"] or turn["thread"] or questions_in(prompt["text"])
    return bool(is_addressed) or _names(prompt, turn) or _names(turn, prompt)


def _names(turn: Row, other: Row) -> bool:
    """Whether a turn has the first name of the other's author."""
    return holds_name(turn["text"], (other["author_name"] or other["author"]).strip().partition(" ")[0])
