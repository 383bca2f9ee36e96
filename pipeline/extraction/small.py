"""The profile for Factfold's own tuned model: one turn a call, answered in a few short lines.

Shown a whole window, a model this small cites the wrong turns; asked for quotes, it spends its time copying.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from conflict.catalogue import Catalogue
from conflict.decay import MIN_CONFIDENCE
from pipeline.extraction.gate import is_chatter, is_chatter_text
from pipeline.extraction.labels import NOTHING, Label, request
from pipeline.extraction.pieces import ending, pieces, sentences
from pipeline.extraction.prompting import Call, Record, ask
from pipeline.extraction.proposal import SPEAKER, Proposal
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.referents import earlier_turn_meant, turns_mentioning
from pipeline.extraction.window import WindowText, is_evidence
from pipeline.extraction.words import content_words, holds_value
from pipeline.llm import BadReply, Llm, Reply
from storage.rows import Turn

SHORT_ANSWER_WORDS = 14
MAX_REPLY_TOKENS = 2500
REFERENTS_READ = 2
# Below this probability a line is held for review. An ending needs less, since it must also match a fact.
SURE_PROBABILITY = {None: 0.5, "past": 0.5, "fix": 0.3, "end": 0.3}

# Every repetition is bounded, so a model that loops still ends its reply.
GRAMMAR = r"""
root ::= "none" | line ("\n" line){0,5}
line ::= (("end" | "fix" | "past") " ")? ("@" [^\n:|<]{1,30} " ")? [a-z] [a-z0-9_]{1,29} ":" value time? wrong?
value ::= [^\n|<]{0,80}
time ::= "|" [^\n|<]{1,30}
wrong ::= "<" [^\n|<]{1,40}
"""
_AHEAD = re.compile(r"(from|starting|as of|next|tomorrow|in \D)", re.IGNORECASE)
_UNTIL = ("until", "till", "til ", "through")


@dataclass(frozen=True)
class _Reading:
    label: Label
    probability: float
    piece: str


class SmallProfile:
    prompt_text = GRAMMAR + request("text", question="question", earlier="earlier")

    def calls(self, window: WindowText, catalogue: Catalogue) -> list[Call]:
        return [call for turn in window.turns for _, call in _calls_for(turn, window)]

    def propose(self, llm: Llm, window: WindowText, catalogue: Catalogue, record: Record) -> list[Proposal]:
        def read(turn: Turn) -> list[_Reading]:
            answers = ((piece, ask(llm, call, _parse, record)) for piece, call in _calls_for(turn, window))
            return [_Reading(label, chance, piece) for piece, lines in answers for label, chance in lines]

        proposals = []
        for number, turn in enumerate(window.turns, len(window.context) + 1):
            for reading in read(turn):
                label = reading.label
                quote = next((each for each in sentences(reading.piece) if holds_value(each, label.value)), None)
                if label.mark and not label.about:
                    label = _in_earlier_words(label, turn, window, read)
                proposals.append(_proposal(label, number, quote or sentences(reading.piece)[0], reading.probability))
        return proposals


def _calls_for(turn: Turn, window: WindowText) -> Iterator[tuple[str, Call]]:
    in_window = turn in window.shown
    if not is_evidence(turn) or (in_window and is_chatter(turn, window)):
        return
    # Checks would refuse whatever came from pasted text, so the model is spared reading it.
    text = without_pasted(turn.text)
    earlier = earlier_turn_meant(turn, window) if in_window else None
    is_short = in_window and len(text.split()) <= SHORT_ANSWER_WORDS
    question = window.question_for(turn) if is_short else None
    if question and earlier:
        # It was trained on one or the other: the later is what the turn reacts to.
        question, earlier = (question, None) if question.ts >= earlier.ts else (None, earlier)
    context = question or earlier
    for piece in pieces(text):
        if context or not is_chatter_text(piece):
            content = request(
                piece,
                question=question and ending(without_pasted(question.text)),
                earlier=earlier and ending(without_pasted(earlier.text)),
            )
            shown = (context, turn) if context else (turn,)
            messages = [{"role": "user", "content": content}]
            yield (
                piece,
                Call(messages=messages, shown=shown, max_tokens=MAX_REPLY_TOKENS, grammar=GRAMMAR, logprobs=True),
            )


def _parse(reply: Reply) -> list[tuple[Label, float]]:
    if reply.answer == NOTHING:
        return []
    labels = [Label.parse(line) for line in reply.answer.split("\n")]
    if None in labels:
        raise BadReply("the reply is not in `key: value` lines")
    chances = _line_probabilities(reply)
    # A server that gives no probabilities leaves the doubting to the checks.
    return list(zip(filter(None, labels), chances if len(chances) == len(labels) else [0.8] * len(labels), strict=True))


def _line_probabilities(reply: Reply) -> list[float]:
    """Of each line up to its value's first token. Where the value ends is a matter of taste, not of truth."""
    totals: list[float] = []
    line, counting = None, True
    for token, logprob in reply.tokens:
        if line is None or "\n" in token:
            totals.append(0.0)
            line, counting = "", True
        if counting:
            totals[-1] += logprob
            counting = ":" not in line
        line += token
    return [math.exp(total) for total in totals]


def _in_earlier_words(label: Label, turn: Turn, window: WindowText, read: Callable[[Turn], list[_Reading]]) -> Label:
    """Give an ending or a correction the key and spelling that the speaker's earlier turn gave its target.

    That turn is read again rather than looked up, so the result does not depend on which window was done first.
    """
    named = label.wrong if label.mark == "fix" else label.value
    for earlier in turns_mentioning(named, turn, window, REFERENTS_READ) if named else ():
        stated = [each.label for each in read(earlier) if each.label.mark in (None, "fix") and not each.label.about]
        fitting = [each for each in stated if _refers_to(named or "", each.value)]
        if same_key := [each for each in fitting if each.key == label.key]:
            fitting = same_key
        if len(fitting) == 1:
            (meant,) = fitting
            spelled = {"wrong": meant.value} if label.mark == "fix" else {"value": meant.value}
            return replace(label, key=meant.key, **spelled)
    return label


def _refers_to(reference: str, value: str) -> bool:
    short, long = sorted((content_words(reference), content_words(value)), key=len)
    return bool(short) and short <= long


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
