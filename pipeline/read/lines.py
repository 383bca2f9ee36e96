"""Word the lines of a context block, with names, channels and local dates."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import accumulate
from typing import NamedTuple

from pipeline.read.episodes import with_note
from pipeline.read.evidence import Evidence
from pipeline.read.exchanges import key_of, questions_in
from pipeline.read.local_dates import with_local_span, with_local_ts
from pipeline.read.profiles import by_importance, fact_sentence
from pipeline.read.search.questions import Question
from pipeline.read.search.results import Found, speaker_of
from pipeline.text.cleaning import one_line
from pipeline.text.remarks import shortened
from pipeline.text.sentences import sentences
from pipeline.text.words import words
from storage.database import Row
from storage.passages import SearchFilter
from storage.reading import Reader
from storage.reads import LineRef, Span

TURN_CHARACTERS = 600
SUMMARY_CHARACTERS = 2000
LABELS = {"episode": "Summary: ", "lesson": "Lesson: "}


@dataclass(frozen=True, slots=True)
class Line:
    ref: LineRef
    heading: str
    text: str
    sources: list[dict[str, str]]
    at: datetime
    subject: str | None = None
    """Whom a fact is about."""

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.ref.kind, self.ref.channel, self.ref.id

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.text.encode()) & 0xFFFF


class Offer(NamedTuple):
    lines: list[Line]
    """They are shown together, or not at all."""
    chance: float


def day_in_words(moment: date) -> str:
    return f"{moment:%a} {moment.day} {moment:%b %Y}"


def profile_lines(scope: SearchFilter, subjects: Sequence[str], speaker: str | None) -> list[Line]:
    """List the subjects' facts, each one's most important first."""
    reader = scope.reader
    facts = reader.facts(subjects=subjects, as_of=scope.at, known_at=scope.known_at, upcoming=True) if subjects else ()
    local = [
        fact
        for fact in with_local_span(reader, facts)
        if scope.said_in is None or {source["channel"] for source in fact["sources"]} == {scope.said_in}
    ]
    return [
        profile_line(fact, speaker)
        for subject in subjects
        for fact in by_importance(each for each in local if each["subject"] == subject)
    ]


def profile_line(fact: Row, speaker: str | None) -> Line:
    subject, ref = fact["subject"], LineRef("fact", fact["id"], in_profile=True)
    heading = _safe(f"About {fact['subject_name'] or subject}{', who is asking' * (subject == speaker)}:")
    return Line(ref, heading, _safe(f"- {fact_sentence(fact)}"), fact["sources"], fact["confirmed_at"], subject)


def evidence_lines(scope: SearchFilter, question: Question, evidence: Sequence[Evidence]) -> list[Offer]:
    """Word each piece of evidence, after the question that it answers."""
    own = [
        quoted(each.found.stored, _spans_on(each.found.stored["text"], question.terms))
        if each.kind == "turn"
        else summed_up(each.found)
        for each in evidence
    ]
    whole = {key_of(row["sources"][0]): row for row in own if row["kind"] == "turn"}
    told = [
        [whole.get(key_of(asked)) or quoted(asked, _spans_asking(asked["text"])), row] if asked else [row]
        for asked, row in zip((each.asked_by for each in evidence), own, strict=True)
    ]
    lines = iter(dated(scope.reader, [row for group in told for row in group]))
    return [Offer([next(lines) for _ in group], each.chance) for group, each in zip(told, evidence, strict=True)]


def quoted(turn: Row, spans: Sequence[Span]) -> Row:
    """Word some parts of a turn, and mark what is left out."""
    text = " ".join(_sentences(turn["text"]))
    parts, reached = [], -1
    for start, end in spans:
        parts += ["…"] * (start > reached + 1) + [text[start:end]]
        reached = end
    parts += ["…"] * (reached < len(text)) + ["(this has since changed)"] * turn["outdated"]
    source = {"channel": turn["channel"], "id": turn["id"]}
    ref = LineRef("turn", turn["id"], turn["channel"], spans)
    said = with_note(f"{speaker_of(turn)}: {' '.join(parts)}", turn["replaced"])
    return {"kind": "turn", "ref": ref, "text": said, "ts": turn["ts"], "sources": [source]}


def summed_up(found: Found) -> Row:
    """Word a fact, an episode or a lesson."""
    row, unanswered = found.result, "".join(f" Still open: {each}" for each in found.stored.get("open_questions", ()))
    text = LABELS.get(row["kind"], "") + shortened(row["text"] + unanswered, SUMMARY_CHARACTERS)
    return row | {"ref": LineRef(row["kind"], row["id"]), "text": text}


def dated(reader: Reader, rows: Sequence[Row]) -> list[Line]:
    """Put each worded row under its channel and its local date."""
    channels = [next((source["channel"] for source in row["sources"][-1:]), "") for row in rows]
    labels = reader.channel_labels(set(channels))
    return [
        Line(
            row["ref"],
            _safe(", ".join(filter(None, [labels.get(channel), f"{day_in_words(row['ts'])}:"]))),
            _safe(f"- {row['text']}"),
            row["sources"],
            row["ts"],
            row.get("subject"),
        )
        for row, channel in zip(with_local_ts(reader, rows), channels, strict=True)
    ]


def _sentences(text: str) -> list[str]:
    return [one_line(sentence) for sentence in sentences(text)]


def _placed(text: str) -> list[tuple[int, str]]:
    parts = _sentences(text)
    return list(zip(accumulate((len(part) + 1 for part in parts), initial=0), parts, strict=False))


def _spans_asking(text: str) -> list[Span]:
    asking = [(start, part) for start, part in _placed(text) if questions_in(part)]
    return [(start, start + min(len(part), TURN_CHARACTERS // 2)) for start, part in asking[-2:]]


def _spans_on(text: str, terms: Sequence[str]) -> list[Span]:
    """Choose a long turn's sentences that hold most of the topic, and the earlier among equals."""
    placed = _placed(text)
    if (length := sum(len(part) + 1 for _, part in placed) - 1) <= TURN_CHARACTERS:
        return [(0, length)]
    # A stem may end otherwise than its word: "citi" for "city".
    stems = [term[: max(len(term) - 1, 3)] for term in terms]
    placed.sort(key=lambda pair: -sum(map(" ".join([pair[1].lower(), *words(pair[1])]).__contains__, stems)))
    start, best = placed[0]
    if len(best) > TURN_CHARACTERS:
        first = min((place for stem in stems if (place := best.lower().find(stem)) >= 0), default=0)
        start += max(min(first - TURN_CHARACTERS // 4, len(best) - TURN_CHARACTERS), 0)
        return [(start, start + TURN_CHARACTERS)]
    spans, room = [], TURN_CHARACTERS
    for start, part in placed:
        if len(part) <= room:
            spans.append((start, start + len(part)))
            room -= len(part)
    return sorted(spans)


def _safe(text: str) -> str:
    """Put a text on one line and without `<`, so that chat can neither forge a line nor close the block."""
    return one_line(text).replace("<", "‹")
