"""The profile for a small local model: one turn a call, answered in a few `key: value` lines.

Shown a whole window, such a model cites the wrong turns; asked for quotes, it spends most of its time copying.
"""

import re
import tomllib
from collections.abc import Iterator
from string import Template

from conflict.catalogue import Catalogue
from pipeline.extraction.prompting import Call, Record, as_literal, ask, read_prompt
from pipeline.extraction.proposal import SPEAKER, Proposal
from pipeline.extraction.quotes import without_pasted
from pipeline.extraction.window import WindowText, is_evidence, is_question
from pipeline.extraction.words import holds_value
from pipeline.llm import BadReply, Llm
from storage.rows import Turn

# A token is at least a byte, so the prefix, an earlier turn, a piece and the reply fit in 4,096 tokens.
PIECE_BYTES = 1200
EARLIER_BYTES = 300
MAX_REPLY_TOKENS = 800
SHORT_REPLY_CHARACTERS = 40
CONFIDENCE = 0.8
UNSUPPORTED_CONFIDENCE = 0.3

# Every repetition is bounded, so a model that loops still ends its reply.
GRAMMAR = r"""
root ::= "none" | line ("\n" line){0,3}
line ::= "end "? [a-z] [a-z_]{1,29} ": " [^\n|]{1,80} ("| " [^\n|]{1,30})?
"""
_LINE = re.compile(r"(?P<ended>end )?(?P<key>\w+): (?P<value>[^|]*)(?:\|(?P<time>.*))?")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?=\s)|(?<=[。！？\n])")
# The model is poor at telling a correction or a memory from a plain statement, so these words decide.
_CORRECTION = re.compile(
    r"\b(i meant|correction|typo|my mistake)\b|\b(sorry|oops|actually|i mean)\W+(\S+ )?\S+\s*$|\bactually\b.*, not\b",
    re.IGNORECASE,
)
_HISTORY = re.compile(r"\b(i|we) used to\b", re.IGNORECASE)
_AHEAD = re.compile(r"(from|starting|next)\b", re.IGNORECASE)


class SmallProfile:
    def __init__(self) -> None:
        document = read_prompt("small.toml")
        prompt = tomllib.loads(document)
        self.prompt_text = document + GRAMMAR
        self._system = Template(prompt["system"])
        self._examples = [
            message
            for example in prompt["examples"]
            for message in (
                _request(example["text"], example.get("earlier")),
                {"role": "assistant", "content": example["answer"]},
            )
        ]

    def propose(self, llm: Llm, window: WindowText, catalogue: Catalogue, record: Record) -> list[Proposal]:
        system = {"role": "system", "content": self._system.substitute(keys=", ".join(catalogue.keys))}
        proposals = []
        for number, turn in enumerate(window.turns, len(window.context) + 1):
            if not is_evidence(turn):
                continue
            earlier = _needed_earlier_turn(turn, window)
            # Checks would refuse whatever came from pasted text, so the model is spared reading it.
            for piece in _pieces(without_pasted(turn.text)):
                call = Call(
                    messages=[system, *self._examples, _request(piece, _ending(earlier.text) if earlier else None)],
                    shown=(earlier, turn) if earlier else (turn,),
                    max_tokens=MAX_REPLY_TOKENS,
                    grammar=GRAMMAR,
                )
                lines = ask(llm, call, _parse, record)
                proposals += [_proposal(line, number, piece, earlier) for line in lines]
        return proposals


def _request(text: str, earlier: str | None) -> dict[str, str]:
    content = as_literal(" ".join(text.split()))
    return {"role": "user", "content": f"After {as_literal(earlier)}: {content}" if earlier else content}


def _needed_earlier_turn(turn: Turn, window: WindowText) -> Turn | None:
    """Only for a turn too short to stand alone: a small model extracts again whatever it is shown."""
    if len(turn.text) > SHORT_REPLY_CHARACTERS:
        return None
    if _CORRECTION.search(turn.text):
        return next((other for other in reversed(window.before(turn)) if other.author == turn.author), None)
    answered = window.answered_by(turn)
    return answered if answered and answered.author != turn.author and is_question(answered) else None


def _size(text: str) -> int:
    return len(as_literal(text).encode())


def _ending(text: str) -> str:
    text = text[-EARLIER_BYTES:]
    while _size(text) > EARLIER_BYTES:
        text = text[10:]
    return text


def _pieces(text: str) -> Iterator[str]:
    """All of the text, cut between sentences where that is possible, and else between words."""
    while text := text.lstrip():
        end = min(len(text), PIECE_BYTES)
        while _size(text[:end]) > PIECE_BYTES:
            end = end * 9 // 10
        if end < len(text):
            breaks = [match.end() for match in _SENTENCE_END.finditer(text, 0, end)]
            end = breaks[-1] if breaks else text.rfind(" ", 0, end) + 1 or end
        yield text[:end].rstrip()
        text = text[end:]


def _parse(answer: str) -> list[re.Match[str]]:
    lines = [line for line in answer.split("\n") if line.strip().casefold() not in ("", "none")]
    # The padding lets a last line with an empty value match after the reply was stripped.
    matches = [match for line in lines if (match := _LINE.fullmatch(f"{line} "))]
    if len(matches) < len(lines):
        raise BadReply("the reply is not in `key: value` lines")
    return matches


def _proposal(line: re.Match[str], number: int, piece: str, earlier: Turn | None) -> Proposal:
    value, time = line["value"].strip(), (line["time"] or "").strip()
    # A run of blanks stands where pasted text was, and a quote cannot span it.
    sentences = [part for sentence in _SENTENCE_END.split(piece) for part in sentence.split("   ") if part.strip()]
    sentence = next((sentence for sentence in sentences if holds_value(sentence, value)), None)
    supported = sentence is not None or (earlier is not None and is_question(earlier))
    quote = sentence or sentences[0]
    ends = time.casefold().startswith(("until", "till"))
    return Proposal(
        turn=number,
        quote=quote,
        subject=SPEAKER,
        op="retract" if line["ended"] else "correct" if _CORRECTION.search(piece) else "assert",
        key=line["key"],
        value=value,
        tense="past" if _HISTORY.search(quote) else "future" if _AHEAD.match(time) else "present",
        since=None if ends else time or None,
        until=time if ends else None,
        confidence=CONFIDENCE if supported else UNSUPPORTED_CONFIDENCE,
    )
