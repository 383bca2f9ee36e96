"""Have the small model read one turn, and take its lines with the probability that it gave each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from pipeline.extraction.answers import Answer
from pipeline.extraction.gate import is_chatter, is_chatter_text
from pipeline.extraction.labels import Label, request
from pipeline.extraction.pieces import ending, pieces, sentences
from pipeline.extraction.prompting import Call
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.referents import earlier_turn_meant
from pipeline.extraction.window import WindowText, is_evidence, is_short_answer
from pipeline.extraction.words import holds_name, holds_value, names_the_same
from storage.rows import Turn

MAX_REPLY_TOKENS = 2500
SETTLED_PROBABILITY = 0.8
ARRIVAL_PROBABILITY = 0.1
# Below this a line is noise that would only fill the review queue. The trace still has it.
WORTH_KEEPING = 0.15
SURE_OF_NOTHING = 0.85
NOTHING_DISCOUNT = 0.7
SHORTEST_SENTENCE_BYTES = 14

# Every repetition is bounded, so a model that loops still ends its reply. No key may grow out of "none".
GRAMMAR = r"""
root ::= "none" | line ("\n" line){0,5}
line ::= (("end" | "fix" | "past") " ")? ("@" [^\n:|<]{1,30} " ")? key ":" value time? wrong?
key ::= ([a-mo-z] | "n" [a-np-z]) [a-z0-9_]{1,29}
value ::= [^\n|<]{0,80}
time ::= "|" [^\n|<]{1,30}
wrong ::= "<" [^\n|<]{1,40}
"""
GRAMMAR_WITHOUT_NOTHING = GRAMMAR.replace('"none" | ', "")
GRAMMAR_WITHOUT_MARKS = GRAMMAR.replace('(("end" | "fix" | "past") " ")? ', "")

Ask = Callable[[Call], Answer]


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


def read_turn(turn: Turn, window: WindowText, ask: Ask) -> list[Reading]:
    readings: list[Reading] = []
    for piece, call in first_calls(turn, window):
        found = _read(piece, call, ask)
        for sentence in _worth_a_second_look(piece, found):
            for label, chance in ask(_call(sentence, turn)).lines:
                found = _with_the_likelier(found, Reading(label, chance, sentence))
        readings += [
            _as_an_arrival(each, turn, window, ask) or _as_the_speakers(each, turn, ask) or each for each in found
        ]
    return [each for each in readings if each.probability >= WORTH_KEEPING]


def _read(text: str, call: Call, ask: Ask) -> list[Reading]:
    answer = ask(call)
    if answer.lines or answer.nothing >= SURE_OF_NOTHING:
        return [Reading(label, chance, text) for label, chance in answer.lines]
    # "none" is one token against many keys, and was trained on far more near misses than a real chat holds.
    remaining = 1 - NOTHING_DISCOUNT * answer.nothing
    lines = ask(replace(call, grammar=GRAMMAR_WITHOUT_NOTHING)).lines
    first = min(1.0, lines[0][1] / remaining) if lines else 0
    # A further line is no likelier than there being a first.
    return [Reading(label, min(chance, first) if place else first, text) for place, (label, chance) in enumerate(lines)]


def _as_an_arrival(ended: Reading, turn: Turn, window: WindowText, ask: Ask) -> Reading | None:
    """In news of a change the model often ends the new value. One that the speaker never named before is suspect."""
    label = ended.label
    if label.mark != "end" or not label.value or ended.probability >= SETTLED_PROBABILITY or turn not in window.shown:
        return None
    if any(holds_value(earlier.text, label.value) for earlier in window.own_before(turn)):
        return None
    call = replace(_call(ended.text, turn), grammar=GRAMMAR_WITHOUT_MARKS)
    for other, chance in ask(call).lines:
        if not other.mark and names_the_same(other.value, label.value) and chance >= ARRIVAL_PROBABILITY:
            # Its probability among the readings that are left.
            return Reading(other, min(1.0, chance / (1 - ended.probability)), ended.text)
    return None


def _as_the_speakers(reading: Reading, turn: Turn, ask: Ask) -> Reading | None:
    """A member who is only greeted draws the speaker's facts. A sentence that does not name them is read alone."""
    label = reading.label
    holding = [each.strip() for each in sentences(reading.text) if holds_value(each, label.value)]
    if not label.about or not holding or any(holds_name(each, label.about) for each in holding):
        return None
    for other, chance in ask(_call(holding[0], turn)).lines:
        if not other.about and other.key == label.key and names_the_same(other.value, label.value):
            return Reading(other, chance, holding[0])
    return None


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
