"""The profile for Factfold's own tuned model: one turn a call, answered in a few short lines.

Shown a whole window, a model this small cites the wrong turns; asked for quotes, it spends its time copying.
"""

import math
import re
from dataclasses import replace
from functools import partial

from conflict.catalogue import MIN_CONFIDENCE, Catalogue
from pipeline.extraction.answers import RecentAnswers
from pipeline.extraction.endings import implied_endings, in_earlier_words
from pipeline.extraction.labels import Label, request
from pipeline.extraction.pieces import sentences
from pipeline.extraction.prompting import Call, Record
from pipeline.extraction.proposal import SPEAKER, Proposal
from pipeline.extraction.readings import GRAMMAR, Reading, first_calls, read_turn
from pipeline.extraction.statements import Judge
from pipeline.extraction.window import WindowText
from pipeline.extraction.words import holds_value
from pipeline.llm import Llm
from storage.rows import Turn

# Below this probability a line is held for review. An ending needs less, since it must also match a fact.
SURE_PROBABILITY = {None: 0.35, "past": 0.35, "fix": 0.3, "end": 0.2}

_AHEAD = re.compile(r"(from|starting|as of|next|tomorrow|in \D)", re.IGNORECASE)
_UNTIL = ("until", "till", "til ", "through")


class SmallProfile:
    prompt_text = GRAMMAR + request("text", question="question", earlier="earlier")

    def __init__(self, judge: Judge | None = None) -> None:
        self._judge = judge
        self._answers = RecentAnswers()

    def calls(self, window: WindowText, catalogue: Catalogue) -> list[Call]:
        return [call for turn in window.turns for _, call in first_calls(turn, window)]

    def propose(self, llm: Llm, window: WindowText, catalogue: Catalogue, record: Record) -> list[Proposal]:
        def stated(earlier: Turn) -> list[Label]:
            readings = read_turn(earlier, window, partial(self._answers.recall, llm, record))
            sure = [each.label for each in readings if each.probability >= SURE_PROBABILITY[None]]
            return [label for label in sure if label.mark in (None, "fix") and not label.about]

        proposals = []
        for number, turn in enumerate(window.turns, len(window.context) + 1):
            found = read_turn(turn, window, partial(self._answers.ask, llm, record))
            found = [replace(each, label=in_earlier_words(each.label, turn, window, stated)) for each in found]
            implied = list(implied_endings(turn, found, window, stated, self._judge)) if self._judge else []
            proposals += [_proposal(reading, number) for reading in (*implied, *found)]
        return proposals


def _proposal(reading: Reading, number: int) -> Proposal:
    label, parts = reading.label, sentences(reading.text)
    time = label.time or ""
    ends = time.casefold().startswith(_UNTIL)
    # When a plan will happen is not when it became a plan.
    begins = None if ends or (label.key in ("plan", "goal", "decision") and not label.mark) else label.time
    return Proposal(
        turn=number,
        quote=next((each for each in parts if holds_value(each, label.value)), parts[0]),
        subject="channel" if label.key == "decision" else label.about or SPEAKER,
        op="retract" if label.mark == "end" else "correct" if label.mark == "fix" else "assert",
        key=label.key,
        value=label.value,
        target=label.wrong,
        tense="past" if label.mark == "past" else "future" if begins and _AHEAD.match(time) else "present",
        since=begins,
        until=time if ends else None,
        confidence=_confidence(reading.probability, SURE_PROBABILITY[label.mark]),
    )


def _confidence(probability: float, sure: float) -> float:
    """Stretched so that `sure` falls on the fold's own threshold."""
    if probability < sure:
        return math.floor(100 * MIN_CONFIDENCE * probability / sure) / 100
    return round(MIN_CONFIDENCE + (1 - MIN_CONFIDENCE) * (probability - sure) / (1 - sure), 2)
