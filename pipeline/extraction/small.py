"""The profile for Factfold's own tuned model: one turn a call, answered in a few short lines.

Shown a whole window, a model this small cites the wrong turns; asked for quotes, it spends its time copying.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from conflict.catalogue import Catalogue
from conflict.decay import MIN_CONFIDENCE
from pipeline.extraction.labels import Label, request
from pipeline.extraction.pieces import sentences
from pipeline.extraction.prompting import Call, Record
from pipeline.extraction.proposal import SPEAKER, Proposal
from pipeline.extraction.readings import GRAMMAR, Reading, first_calls, read_turn
from pipeline.extraction.referents import turns_mentioning
from pipeline.extraction.window import WindowText
from pipeline.extraction.words import holds_value, names_the_same
from pipeline.llm import Llm
from storage.rows import Turn

REFERENTS_READ = 2
# Below this probability a line is held for review. An ending needs less, since it must also match a fact.
SURE_PROBABILITY = {None: 0.4, "past": 0.4, "fix": 0.3, "end": 0.2}

_AHEAD = re.compile(r"(from|starting|as of|next|tomorrow|in \D)", re.IGNORECASE)
_UNTIL = ("until", "till", "til ", "through")


class SmallProfile:
    prompt_text = GRAMMAR + request("text", question="question", earlier="earlier")

    def calls(self, window: WindowText, catalogue: Catalogue) -> list[Call]:
        return [call for turn in window.turns for _, call in first_calls(turn, window)]

    def propose(self, llm: Llm, window: WindowText, catalogue: Catalogue, record: Record) -> list[Proposal]:
        @cache
        def read(turn: Turn) -> list[Reading]:
            return read_turn(llm, turn, window, record)

        proposals = []
        for number, turn in enumerate(window.turns, len(window.context) + 1):
            for reading in read(turn):
                label, parts = reading.label, sentences(reading.text)
                quote = next((each for each in parts if holds_value(each, label.value)), parts[0])
                if label.mark and not label.about:
                    label = _in_earlier_words(label, turn, window, read)
                proposals.append(_proposal(label, number, quote, reading.probability))
        return proposals


def _in_earlier_words(label: Label, turn: Turn, window: WindowText, read: Callable[[Turn], list[Reading]]) -> Label:
    """Give an ending or a correction the key and spelling that the speaker's earlier turn gave its target.

    That turn is read again rather than looked up, so the result does not depend on which window was done first.
    """
    named = label.wrong if label.mark == "fix" else label.value
    for earlier in turns_mentioning(named, turn, window, REFERENTS_READ) if named else ():
        stated = [each.label for each in read(earlier) if each.label.mark in (None, "fix") and not each.label.about]
        fitting = [each for each in stated if names_the_same(named or "", each.value)]
        if same_key := [each for each in fitting if each.key == label.key]:
            fitting = same_key
        if len(fitting) == 1:
            (meant,) = fitting
            if label.mark == "fix":
                return replace(label, key=meant.key, wrong=meant.value)
            return replace(label, key=meant.key, value=meant.value)
    return label


def _proposal(label: Label, number: int, quote: str, probability: float) -> Proposal:
    time = label.time or ""
    ends = time.casefold().startswith(_UNTIL)
    # When a plan will happen is not when it became a plan.
    begins = None if ends or (label.key in ("plan", "goal", "decision") and not label.mark) else label.time
    return Proposal(
        turn=number,
        quote=quote,
        subject="channel" if label.key == "decision" else label.about or SPEAKER,
        op="retract" if label.mark == "end" else "correct" if label.mark == "fix" else "assert",
        key=label.key,
        value=label.value,
        target=label.wrong,
        tense="past" if label.mark == "past" else "future" if begins and _AHEAD.match(time) else "present",
        since=begins,
        until=time if ends else None,
        confidence=_confidence(probability, SURE_PROBABILITY[label.mark]),
    )


def _confidence(probability: float, sure: float) -> float:
    """Stretched so that `sure` falls on the fold's own threshold."""
    if probability < sure:
        return math.floor(100 * MIN_CONFIDENCE * probability / sure) / 100
    return round(MIN_CONFIDENCE + (1 - MIN_CONFIDENCE) * (probability - sure) / (1 - sure), 2)
