"""Have the small model read one turn, and take its lines with the probability that it gave each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.extraction.gate import is_chatter, is_chatter_text
from pipeline.extraction.labels import NOTHING, Label, request
from pipeline.extraction.pieces import ending, pieces, sentences
from pipeline.extraction.prompting import Call, Record, ask
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.referents import earlier_turn_meant
from pipeline.extraction.window import WindowText, is_evidence, is_short_answer
from pipeline.extraction.words import holds_value, names_the_same
from pipeline.llm import BadReply, Llm, Reply
from storage.rows import Turn

MAX_REPLY_TOKENS = 2500
SETTLED_PROBABILITY = 0.8
SHORTEST_SENTENCE_BYTES = 14
# For a server that gives no probabilities, which leaves the doubting to the checks.
ASSUMED_PROBABILITY = 0.8

# Every repetition is bounded, so a model that loops still ends its reply.
GRAMMAR = r"""
root ::= "none" | line ("\n" line){0,5}
line ::= (("end" | "fix" | "past") " ")? ("@" [^\n:|<]{1,30} " ")? [a-z] [a-z0-9_]{1,29} ":" value time? wrong?
value ::= [^\n|<]{0,80}
time ::= "|" [^\n|<]{1,30}
wrong ::= "<" [^\n|<]{1,40}
"""


@dataclass(frozen=True)
class Reading:
    label: Label
    probability: float
    text: str
    """The part of the turn that was read."""


def first_calls(turn: Turn, window: WindowText) -> Iterator[tuple[str, Call]]:
    """One for each piece of the turn. A turn from outside the window is read without context."""
    in_window = turn in window.shown
    if not is_evidence(turn) or (in_window and is_chatter(turn, window)):
        return
    earlier = earlier_turn_meant(turn, window) if in_window else None
    question = window.question_for(turn) if in_window and is_short_answer(turn) else None
    if question and earlier:
        # It was trained on one or the other: the later is what the turn reacts to.
        question, earlier = (question, None) if question.ts >= earlier.ts else (None, earlier)
    # Checks would refuse whatever came from pasted text, so the model is spared reading it.
    for piece in pieces(without_pasted(turn.text)):
        if question or earlier or not is_chatter_text(piece):
            yield piece, _call(piece, turn, question, earlier)


def read_turn(llm: Llm, turn: Turn, window: WindowText, record: Record) -> list[Reading]:
    readings: list[Reading] = []
    for piece, call in first_calls(turn, window):
        found = [Reading(label, chance, piece) for label, chance in ask(llm, call, _parse, record)]
        for sentence in _worth_a_second_look(piece, found):
            for label, chance in ask(llm, _call(sentence, turn), _parse, record):
                found = _with_the_likelier(found, Reading(label, chance, sentence))
        readings += found
    return readings


def _worth_a_second_look(piece: str, found: list[Reading]) -> list[str]:
    """The model tends to stop at one fact. Where it found none, a sentence read alone could lose its "just kidding"."""
    parts = [sentence.strip() for sentence in sentences(piece)]
    settled = [each.label.value for each in found if each.probability >= SETTLED_PROBABILITY]
    return [
        sentence
        for sentence in (parts if found and len(parts) > 1 else ())
        if len(sentence.encode()) >= SHORTEST_SENTENCE_BYTES
        and not is_chatter_text(sentence)
        and not any(holds_value(sentence, value) for value in settled)
    ]


def _with_the_likelier(found: list[Reading], new: Reading) -> list[Reading]:
    """Two lines about the same words are one fact, read twice."""
    rivals = [each for each in found if names_the_same(each.label.value, new.label.value)]
    # The whole turn knows better than one of its sentences whether something has ended.
    if any(each.probability >= new.probability or each.label.mark != new.label.mark for each in rivals):
        return found
    return [*(each for each in found if each not in rivals), new]


def _call(text: str, turn: Turn, question: Turn | None = None, earlier: Turn | None = None) -> Call:
    content = request(
        text,
        question=ending(without_pasted(question.text)) if question else None,
        earlier=ending(without_pasted(earlier.text)) if earlier else None,
    )
    return Call(
        messages=[{"role": "user", "content": content}],
        shown=(*filter(None, (question, earlier)), turn),
        max_tokens=MAX_REPLY_TOKENS,
        grammar=GRAMMAR,
        logprobs=True,
    )


def _parse(reply: Reply) -> list[tuple[Label, float]]:
    if reply.answer == NOTHING:
        return []
    labels = [Label.parse(line) for line in reply.answer.split("\n")]
    if None in labels:
        raise BadReply("the reply is not in `key: value` lines")
    chances = _line_probabilities(reply)
    if len(chances) != len(labels):
        chances = [ASSUMED_PROBABILITY] * len(labels)
    return list(zip(filter(None, labels), chances, strict=True))


def _line_probabilities(reply: Reply) -> list[float]:
    """Of each line up to its value's first token. Where the value ends is a matter of taste, not of truth."""
    totals: list[float] = []
    line, counting = "", True
    for token, logprob in reply.tokens:
        if not totals or "\n" in token:
            totals.append(0.0)
            line, counting = "", True
        if counting:
            totals[-1] += logprob
            counting = ":" not in line
        line += token
    return [math.exp(total) for total in totals]
