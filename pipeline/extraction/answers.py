"""The small model's answers: each line with the probability that the model gave it."""

import math
import threading
from collections import OrderedDict
from dataclasses import dataclass

from conflict.claims import content_id
from pipeline.extraction.labels import NOTHING, Label
from pipeline.extraction.prompting import Call, Record, ask
from pipeline.llm import BadReply, Llm, Reply

ANSWERS_KEPT = 10_000
# For a server that gives no probabilities, which leaves the doubting to the checks.
ASSUMED_PROBABILITY = 0.8


@dataclass(frozen=True)
class Answer:
    lines: list[tuple[Label, float]]
    nothing: float = 0
    """If there are no lines, how sure the model is of that."""


class RecentAnswers:
    """Spares the call when an earlier turn is read again. The model is greedy, so it would answer the same."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Answer] = OrderedDict()
        self._lock = threading.Lock()

    def ask(self, llm: Llm, record: Record, call: Call) -> Answer:
        answer = ask(llm, call, _parse, record)
        with self._lock:
            self._kept[content_id(call.messages, call.grammar)] = answer
            if len(self._kept) > ANSWERS_KEPT:
                self._kept.popitem(last=False)
        return answer

    def recall(self, llm: Llm, record: Record, call: Call) -> Answer:
        kept = self._kept.get(content_id(call.messages, call.grammar))
        return self.ask(llm, record, call) if kept is None else kept


def _parse(reply: Reply) -> Answer:
    if reply.answer == NOTHING:
        return Answer([], math.exp(sum(logprob for _, logprob in reply.tokens[:1])))
    labels = [Label.parse(line) for line in reply.answer.split("\n")]
    if None in labels:
        raise BadReply("the reply is not in `key: value` lines")
    chances = _line_probabilities(reply)
    if len(chances) != len(labels):
        chances = [ASSUMED_PROBABILITY] * len(labels)
    return Answer(list(zip(filter(None, labels), chances, strict=True)))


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
