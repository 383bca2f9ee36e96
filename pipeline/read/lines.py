"""Word the lines of a context block, with names, channels and local dates."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pipeline.read.evidence import Evidence
from pipeline.read.exchanges import key_of, questions_in
from pipeline.read.local_dates import with_local_span, with_local_ts
from pipeline.read.profiles import by_importance, fact_sentence
from pipeline.read.search.questions import Question
from pipeline.read.search.results import speaker_of
from pipeline.text.cleaning import one_line
from pipeline.text.sentences import sentences
from pipeline.text.words import words
from storage.database import Row
from storage.passages import SearchFilter

TURN_CHARACTERS = 600
SUMMARY_CHARACTERS = 2000
LABELS = {"episode": "Summary: ", "lesson": "Lesson: "}


@dataclass(frozen=True, slots=True)
class Line:
    identity: tuple[str, ...]
    heading: str
    text: str
    sources: list[dict[str, str]]
    order: tuple[datetime, int, str]
    subject: str | None = None


class Offer(NamedTuple):
    lines: list[Line]
    """They are shown together, or not at all."""
    chance: float


def day_in_words(moment: datetime) -> str:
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
        Line(
            ("fact", fact["id"]),
            _safe(f"About {fact['subject_name'] or subject}{', who is asking' * (subject == speaker)}:"),
            _safe(f"- {fact_sentence(fact)}"),
            fact["sources"],
            (fact["confirmed_at"], 0, ""),
            subject,
        )
        for subject in subjects
        for fact in by_importance(each for each in local if each["subject"] == subject)
    ]


def evidence_lines(scope: SearchFilter, question: Question, evidence: Sequence[Evidence]) -> list[Offer]:
    """Word each piece of evidence, after the question that it answers."""
    own = [_told(each, question) for each in evidence]
    whole = {key_of(row["sources"][0]): row for row in own if row["kind"] == "turn"}
    told = [
        [whole.get(key_of(each.asked_by)) or _asked(each.asked_by), row] if each.asked_by else [row]
        for each, row in zip(evidence, own, strict=True)
    ]
    rows = with_local_ts(scope.reader, [row for group in told for row in group])
    labels = scope.reader.channel_labels({source["channel"] for row in rows for source in row["sources"][-1:]})
    lines = (_line(row, labels) for row in rows)
    return [Offer([next(lines) for _ in group], each.chance) for group, each in zip(told, evidence, strict=True)]


def _asked(turn: Row) -> Row:
    text = f"{speaker_of(turn)}: {_cut(' '.join(questions_in(turn['text'])[-2:]), TURN_CHARACTERS // 2)}"
    source = dict(zip(("channel", "id"), key_of(turn), strict=True))
    return {"kind": "turn", "id": turn["id"], "text": text, "ts": turn["ts"], "sources": [source]}


def _told(evidence: Evidence, question: Question) -> Row:
    row, stored = evidence.found.result, evidence.found.stored
    if row["kind"] == "turn":
        note = " (this has since changed)" if stored["outdated"] else ""
        return row | {"text": f"{speaker_of(stored)}: {_excerpt(stored['text'], question.terms)}{note}"}
    unanswered = "".join(f" Still open: {each}" for each in stored.get("open_questions", ()))
    return row | {"text": LABELS.get(row["kind"], "") + _cut(row["text"] + unanswered, SUMMARY_CHARACTERS)}


def _line(row: Row, labels: dict[str, str]) -> Line:
    channel = next((source["channel"] for source in row["sources"][-1:]), "")
    heading = _safe(", ".join(filter(None, [labels.get(channel), f"{day_in_words(row['ts'])}:"])))
    identity = (row["kind"], row["id"]) if row["kind"] == "fact" else (row["kind"], channel, row["id"])
    return Line(identity, heading, _safe(f"- {row['text']}"), row["sources"], (row["ts"], len(row["id"]), row["id"]))


def _excerpt(text: str, terms: Sequence[str]) -> str:
    """Keep a long turn's sentences that hold most of the topic, and the earlier among equals."""
    parts = [one_line(sentence) for sentence in sentences(text)]
    if len(" ".join(parts)) <= TURN_CHARACTERS:
        return " ".join(parts)
    # A stem may end otherwise than its word: "citi" for "city".
    starts = [term[: max(len(term) - 1, 3)] for term in terms]
    held = [sum(start in " ".join([part.lower(), *words(part)]) for start in starts) for part in parts]
    kept: dict[int, str] = {}
    for place in sorted(range(len(parts)), key=lambda place: -held[place]):
        if not kept or sum(map(len, kept.values())) + len(parts[place]) <= TURN_CHARACTERS:
            kept[place] = _around(parts[place], starts)
    shown = [kept.get(place, "…") for place in range(len(parts)) if place in kept or place - 1 in kept or place == 0]
    return " ".join(shown)


def _around(sentence: str, starts: Sequence[str]) -> str:
    """Cut an overlong sentence to the part where the topic first occurs."""
    first = min((place for start in starts if (place := sentence.lower().find(start)) >= 0), default=0)
    begin = min(first - TURN_CHARACTERS // 4, len(sentence) - TURN_CHARACTERS)
    return _cut(f"…{sentence[begin:]}" if begin > 0 else sentence, TURN_CHARACTERS + 1)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def _safe(text: str) -> str:
    """Put a text on one line and without `<`, so that chat can neither forge a line nor close the block."""
    return one_line(text).replace("<", "‹")
