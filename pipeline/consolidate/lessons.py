"""Lessons: how a bot should act next time, after a person or a failing tool has corrected it."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta

from pipeline.read.excerpts import WRITER
from pipeline.text.cleaning import one_line
from pipeline.text.quotes import without_pasted
from pipeline.text.remarks import asks, remarks, topic_words
from storage.rows import Turn
from storage.summaries import Summary

IMPORTANCE = 0.8
QUOTED_CHARACTERS = 300
TITLE_WORDS = 10
AT_ONCE = timedelta(minutes=10)

_REBUKE = re.compile(
    r"^\W*(?:no|nope|wrong|incorrect|not like that)[,.!:;]"
    r"|\bthat(?:['’]?s| is| was) (?:wrong|incorrect|not (?:right|what|how))"
    r"|\b(?:i (?:told|asked) you|you (?:forgot|should(?:n['’]t| not)? have))\b",
    re.IGNORECASE,
)
_CLAUSE = r"(?:^|[,:;] |[-–—] )"
# What follows these is no order: "don't worry", "never heard of it", "always wanted one".
_NO_ORDER = (
    r"(?!(?:know|think|worry|mind|bother|have|need|care|see|get|like|want|\w+ed|heard|seen|been|had|was|happy)\b)"
)
_ORDER = re.compile(
    rf"{_CLAUSE}(?:please |you (?:should|must) )?(?:(?:don['’]?t|do not|never|always) {_NO_ORDER}\w|stop \w+ing\b)"
    rf"|{_CLAUSE}(?:please |you (?:should|must) )?use \w|\byou should(?:n['’]t| not)? have \w",
    re.IGNORECASE,
)
_STANDING_ORDER = re.compile(
    rf"{_CLAUSE}(?:(?:next time|from now on|in (?:the )?future),? (?!(?:i|we|it|he|she|they|the|my|maybe|then)\b)\w"
    rf"|please (?:(?:never|always) {_NO_ORDER}\w|stop \w+ing\b))",
    re.IGNORECASE,
)
_FAILURE = re.compile(r"\b(?:error|failed|traceback|exception|denied|not found|exit (?:code|status) [1-9])", re.I)
_SUCCESS = re.compile(r"\b(?:ok|success\w*|succeeded|passed|exit (?:code|status) 0)\b", re.I)


def lesson(when: str, do: str, turns: Sequence[Turn], written_by: str, avoid: str = "") -> Summary:
    parts = {"When": when, "Do": do, "Avoid": avoid}
    return Summary(
        kind="lesson",
        title=" ".join(do.split()[:TITLE_WORDS]),
        text="\n".join(f"{name}: {one_line(text)}" for name, text in parts.items() if text.strip()),
        importance=IMPORTANCE,
        turns=turns,
        written_by=written_by,
    )


def exchanges(turns: Sequence[Turn]) -> Iterator[tuple[Turn, Turn, Turn]]:
    """Yield each request, the bot's answer to it, and a person's turn that is surely addressed to that answer."""
    places = {turn.id: place for place, turn in enumerate(turns)}

    def parent_of(turn: Turn) -> Turn | None:
        if turn.reply_to:
            return turns[places[turn.reply_to]] if turn.reply_to in places else None
        earlier = (turns[place] for place in reversed(range(places[turn.id])))
        parent = next((each for each in earlier if each.role == "user" or turn.role == "user"), None)
        return parent if parent and (turn.thread or turn.ts - parent.ts <= AT_ONCE) else None

    for turn in (turn for turn in turns if turn.role == "user"):
        answer = parent_of(turn)
        if answer and answer.role == "assistant" and (request := parent_of(answer)) and request.role == "user":
            is_to_the_bot = turn.reply_to or answer.author in turn.mentions or turn.author == request.author
            if is_to_the_bot and (answer.author in turn.mentions or not turn.mentions):
                yield request, answer, turn


def from_corrections(turns: Sequence[Turn]) -> Iterator[Summary]:
    """Quote the corrections that, by English cues, both find fault with a bot's answer and say what to do."""
    for request, answer, turn in exchanges(turns):
        said = [each for each in remarks(without_pasted(turn.text)) if not asks(each)]
        # "No" to a bot's question is an answer.
        is_rebuke = any(map(_REBUKE.search, said)) and not any(map(asks, remarks(answer.text)[-1:]))
        orders = [each for each in said if _STANDING_ORDER.search(each) or (is_rebuke and _ORDER.search(each))]
        if len(topic_words(" ".join(orders))) > 1:
            yield lesson(_quote(request), _quote(turn), [request, answer, turn], WRITER, _quote(answer))


def from_repairs(turns: Sequence[Turn]) -> Iterator[Summary]:
    """Quote a command that a tool refused, and the same command, changed, that it took straight afterwards."""
    for run in zip(turns, turns[1:], turns[2:], turns[3:], strict=False):
        if [turn.role for turn in run] == ["assistant", "tool"] * 2:
            tried, failure, fix, result = (turn.text.split() for turn in run)
            is_changed = tried != fix and tried[:1] == fix[:1] and 2 * len({*tried} & {*fix}) > len({*tried})
            works = _SUCCESS.search(" ".join(result)) and not _FAILURE.search(" ".join(result))
            if is_changed and works and _FAILURE.search(" ".join(failure)):
                yield lesson(_quote(run[1]), _quote(run[2]), run, WRITER, _quote(run[0]))


def _quote(turn: Turn) -> str:
    return one_line(turn.text)[:QUOTED_CHARACTERS]
