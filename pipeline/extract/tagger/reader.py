"""The keyless reader: it has the tagger mark a window's turns, and proposes what was marked."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from conflict.catalogue import Catalogue, KeySpec
from pipeline.extract.gate import worth_reading
from pipeline.extract.proposal import SPEAKER, Proposal, Reading
from pipeline.extract.tagger.language import is_english
from pipeline.extract.tagger.marking import mark
from pipeline.extract.tagger.model import Tagger
from pipeline.extract.tagger.passages import Passage, context_of, describe_key, passage_of
from pipeline.extract.tagger.spans import Span
from pipeline.extract.window_text import WindowText
from pipeline.models.llm import ProviderDown
from pipeline.models.prompting import RecordTrace
from pipeline.models.store import ModelUnavailable
from pipeline.text.cues import is_negated
from pipeline.text.quotes import without_pasted
from pipeline.text.sentences import sentences
from pipeline.text.tense import direction_of
from pipeline.text.words import names_the_same
from storage.catalogue import with_additions
from storage.rows import Trace, Turn

WORTH_PROPOSING = 0.8
"""The least confidence of a proposal. A wrong fact costs more than a missed one, and the trace still has the span."""
DENIAL_REACH = 30

_UNTIL = re.compile(r"(until|till?|through)\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Found:
    span: Span
    confidence: float


class TaggerReader:
    def __init__(self, tagger: Tagger) -> None:
        self._tagger = tagger
        self.name = tagger.name

    def knows_language_of(self, turn: Turn) -> bool:
        return is_english(without_pasted(turn.text))

    def propose(self, pack: Sequence[WindowText], catalogue: Catalogue, record: RecordTrace) -> list[Reading]:
        own_keys = _own_keys(catalogue)
        return [self._read(window, own_keys, record) for window in pack]

    def _read(self, window: WindowText, own_keys: dict[str, KeySpec], record: RecordTrace) -> Reading:
        started = time.monotonic()
        contexts = {turn: context_of(turn, window) for turn in worth_reading(window) if self.knows_language_of(turn)}
        if not contexts:
            return Reading([], {})
        passages = [passage_of(turn, context) for turn, context in contexts.items()]
        try:
            spans, places, tokens = mark(self._tagger, passages, own_keys)
        except ModelUnavailable as error:
            raise ProviderDown(str(error), needs_person=True) from error
        proposals = [
            _proposal(each, window.shown.index(turn) + 1, passage.text)
            for turn, passage, of_turn in zip(contexts, passages, spans, strict=True)
            for each in self._weighed(of_turn, own_keys)
        ]
        read = (f"{window.shown.index(turn) + 1}: {each}" for turn, each in zip(contexts, passages, strict=True))
        marked = [proposal.model_dump(exclude_defaults=True, exclude={"quote"}) for proposal in proposals]
        record(
            Trace(
                shown=tuple(dict.fromkeys([*contexts, *filter(None, contexts.values())])),
                prompt=[{"role": "user", "content": "\n".join(read)}],
                reply="\n".join(json.dumps(each, ensure_ascii=False) for each in marked),
                model=self.name,
                prompt_tokens=tokens,
                completion_tokens=0,
                seconds=time.monotonic() - started,
                window_ids=(window.id,),
            )
        )
        places = list(map(_place_of_change, passages, spans, places))
        return Reading(
            [proposal for proposal in proposals if proposal.key and proposal.confidence >= WORTH_PROPOSING],
            {
                window.shown.index(turn) + 1: place
                for turn, place in zip(contexts, places, strict=True)
                if place is not None
            },
        )

    def _weighed(self, spans: list[Span], own_keys: dict[str, KeySpec]) -> Iterator[_Found]:
        """Give each span its confidence. A tenant's key that is sure of some words takes them from a default key."""
        confidence = self._tagger.calibration.confidence
        found = [_Found(span, round(confidence(span.evidence, own_key=span.key in own_keys), 2)) for span in spans]
        taken = [each.span.value for each in found if each.span.key in own_keys and each.confidence >= WORTH_PROPOSING]
        for each in found:
            if each.span.key in own_keys or not any(names_the_same(each.span.value, value) for value in taken):
                yield each


def _place_of_change(passage: Passage, spans: list[Span], probed: int | None) -> int | None:
    """A flat denial does not sound like a change, so a negation just before a marked value counts as one too."""
    denied = (span.start for span in spans if span.start and is_negated(passage.text[: span.start][-DENIAL_REACH:]))
    return next(denied, None) if probed is None else probed


def _own_keys(catalogue: Catalogue) -> dict[str, KeySpec]:
    """The keys to which the tenant has given a meaning of its own."""
    default = with_additions().spec
    return {
        key: spec for key, spec in catalogue.keys.items() if describe_key(key, spec) != describe_key(key, default(key))
    }


def _proposal(found: _Found, number: int, text: str) -> Proposal:
    span = found.span
    ends = bool(span.time and _UNTIL.match(span.time))
    begins = None if ends else span.time
    # The tagger marks no tense. In doubt a change lies ahead, so that it ends no true fact early.
    is_ahead = begins and direction_of(begins, text) != "past"
    return Proposal(
        turn=number,
        quote=_quote(span, text),
        subject="channel" if span.key == "decision" else span.about or SPEAKER,
        op="retract" if span.mark == "end" else "correct" if span.mark == "fix" else "assert",
        key=span.key,
        value=span.value,
        target=span.wrong,
        tense="past" if span.mark == "past" else "future" if is_ahead else "present",
        since=begins,
        until=span.time if ends else None,
        confidence=found.confidence,
    )


def _quote(span: Span, text: str) -> str:
    """The sentence in which the value begins, or else the first."""
    parts, end = sentences(text), 0
    for part in parts:
        end = text.index(part, end) + len(part)
        if end > (span.start or 0):
            return part
    return parts[0]
