"""Tie the small model's endings and corrections to what the speaker said before, and find the endings that it missed.

Earlier turns are read again rather than looked up, so the result does not depend on which window was done first.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from pipeline.entailment.language import is_english
from pipeline.extraction.gate import is_chatter_text
from pipeline.extraction.labels import Label
from pipeline.extraction.pieces import pieces
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.readings import Reading
from pipeline.extraction.referents import turns_mentioning
from pipeline.extraction.statements import Judge, statement
from pipeline.extraction.window import WindowText, is_evidence, is_question
from pipeline.extraction.words import content_words, names_the_same
from storage.rows import Turn

TURNS_READ_AGAIN = 2
CONTRADICTED = 0.9
IMPLIED_PROBABILITY = 0.6
# The entailment model hears "no coffee today" and "not in Leeds this week" as denials.
_ENDED_BY_DENIAL = ("owns", "uses", "works_on", "goal", "plan", "decision", "employer", "team", "diet")
_PASSING = re.compile(r"\b(today|tonight|tomorrow|rn|atm|right now|for now|yet|this (morning|week|weekend))\b", re.I)
_PLACEHOLDERS = content_words("project job team thing plan idea place last week month yesterday")

Stated = Callable[[Turn], list[Label]]
"""What an earlier turn says of its speaker."""


def in_earlier_words(label: Label, turn: Turn, window: WindowText, stated: Stated) -> Label:
    """Give an ending or a correction the key and spelling that the earlier turn gave its target."""
    named = label.wrong if label.mark == "fix" else label.value
    if not label.mark or label.about:
        return label
    for earlier in turns_mentioning(named or "", turn, window, TURNS_READ_AGAIN):
        fitting = [each for each in stated(earlier) if names_the_same(named or "", each.value)]
        fitting = [each for each in fitting if each.key == label.key] or fitting
        if len(fitting) == 1 and label.mark == "fix":
            return replace(label, key=fitting[0].key, wrong=fitting[0].value)
        if len(fitting) == 1:
            return replace(label, key=fitting[0].key, value=fitting[0].value)
    return _as_answered(label, turn, window, stated) if label.mark == "end" else label


def _as_answered(ending: Label, turn: Turn, window: WindowText, stated: Stated) -> Label:
    """An ending that names nothing the speaker has stated may mean what they were just asked about."""
    answered = window.answered_by(turn)
    if answered is None or answered.author == turn.author:
        return ending
    topic = without_pasted(answered.text)
    meant = {
        each.value
        for earlier in turns_mentioning(topic, turn, window, TURNS_READ_AGAIN)
        for each in stated(earlier)
        if each.key == ending.key and content_words(each.value) & content_words(topic)
    }
    vague = not content_words(ending.value) - _PLACEHOLDERS
    return replace(ending, value=meant.pop()) if vague and len(meant) == 1 else ending


def implied_endings(
    turn: Turn, found: list[Reading], window: WindowText, stated: Stated, judge: Judge
) -> Iterator[Reading]:
    """What the speaker said before, and now both mentions and flatly contradicts."""
    text = next(pieces(without_pasted(turn.text)), "")
    if (
        not is_evidence(turn)
        or is_chatter_text(text)
        or is_question(turn)
        or _PASSING.search(text)
        or not is_english(text)
    ):
        return
    words = content_words(text)
    labels = [each for earlier in turns_mentioning(text, turn, window, TURNS_READ_AGAIN) for each in stated(earlier)]
    for label in dict.fromkeys(Label(each.key, each.value, "end") for each in labels if each.key in _ENDED_BY_DENIAL):
        if words & content_words(label.value) and not any(_speaks_of(each.label, label) for each in found):
            (inference,) = judge([(" ".join(text.split()), statement(label.key, label.value))])
            if inference.contradiction >= CONTRADICTED:
                yield Reading(label, IMPLIED_PROBABILITY, text)


def _speaks_of(new: Label, old: Label) -> bool:
    """To the entailment model a second cat contradicts the first, so under one key the fold decides.

    Decisions are the exception: the fold cannot tell which of them a new one replaces.
    """
    return names_the_same(new.value, old.value) or (new.key == old.key and old.key != "decision")
