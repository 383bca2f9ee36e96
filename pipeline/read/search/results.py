"""Turn ranked passages into what a reader is told, from the things themselves as they now stand."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from conflict.claims import CHANNEL_SUBJECT
from conflict.decay import decayed
from pipeline.read.episodes import summaries_by_id, with_note
from pipeline.read.links import link_to
from pipeline.read.local_dates import with_local_span
from pipeline.read.profiles import fact_sentence
from pipeline.read.search.ranking import Hit
from storage.database import Row
from storage.passages import SearchFilter

# A fact has been checked and kept current. An episode is a way into a conversation, and says less than its turns.
PRIORS = {"fact": 1.5, "lesson": 1.5, "episode": 0.6, "turn": 1.0}
CHAT_HALF_LIFE_DAYS = 180
# How much of a score decay can take: it orders results that fit about equally, and hides none that fits.
FACT_DECAY_SHARE = 0.4
CHAT_DECAY_SHARE = 0.1
TURN_CHARACTERS = 2000


class Found(NamedTuple):
    hit: Hit
    result: Row
    """What a search gives for it."""
    stored: Row
    """The fact, turn or summary."""


def described(scope: SearchFilter, hits: Sequence[Hit]) -> Iterator[Found]:
    """Describe each hit, in order. A turn whose facts have all been replaced is left out with them."""
    reader, passages = scope.reader, [hit.passage for hit in hits]
    fact_ids = [each.ref for each in passages if each.kind == "fact"]
    found = reader.facts(ids=fact_ids, as_of=scope.at, known_at=scope.known_at, history=True) if fact_ids else ()
    facts = {fact["id"]: fact for fact in with_local_span(reader, found)}
    summary_ids = [each.ref for each in passages if each.kind in ("episode", "lesson")]
    told = summaries_by_id(reader, summary_ids, scope.at, scope.known_at)
    last_sources = [(each["channel"], each["id"]) for fact in facts.values() for each in fact["sources"][-1:]]
    turns = scope.turns({*last_sources, *((each.channel or "", each.ref) for each in passages if each.kind == "turn")})
    labels = reader.channel_labels({fact["subject"].removeprefix(CHANNEL_SUBJECT) for fact in facts.values()})
    for hit, passage in zip(hits, passages, strict=True):
        score = hit.score * PRIORS[passage.kind]
        if passage.kind == "fact" and (fact := facts.get(passage.ref)):
            if scope.history or fact["status"] in ("current", "upcoming"):
                source = next((turns.get((each["channel"], each["id"])) for each in fact["sources"][-1:]), None)
                name = fact["subject_name"] or labels.get(fact["subject"].removeprefix(CHANNEL_SUBJECT))
                yield Found(hit, _of_fact(fact, name, score) | _place_of(source), fact)
        elif passage.kind == "turn" and (turn := turns.get((passage.channel or "", passage.ref))):
            if scope.history or not turn["outdated"]:
                yield Found(hit, _of_turn(turn, score * _freshness(turn["ts"], scope.at)) | _place_of(turn), turn)
        elif summary := told.get(passage.ref):
            score *= _freshness(summary["last_ts"], scope.at)
            yield Found(hit, _of_summary(summary, score) | _place_of(None), summary)


def speaker_of(turn: Row) -> str:
    return str(turn["author_name"] or turn["author"]) + ("" if turn["role"] == "user" else " (bot)")


def _freshness(said_at: datetime, now: datetime) -> float:
    return 1 - CHAT_DECAY_SHARE + decayed(CHAT_DECAY_SHARE, said_at, CHAT_HALF_LIFE_DAYS, now)


def _place_of(turn: Row | None) -> Row:
    return {"thread": turn and turn["thread"], "role": turn and turn["role"], "link": turn and link_to(turn)}


def _of_fact(fact: Row, name: str | None, score: float) -> Row:
    return {
        "kind": "fact",
        "text": f"{name or fact['subject']}, {fact_sentence(fact)}",
        "score": score * (1 - FACT_DECAY_SHARE + FACT_DECAY_SHARE * min(fact["weight"], 1)),
        "sources": fact["sources"],
        "ts": fact["confirmed_at"],
    } | {field: fact[field] for field in ("id", "subject", "key", "value", "status")}


def _of_turn(turn: Row, score: float) -> Row:
    return {
        "kind": "turn",
        "text": with_note(f"{speaker_of(turn)}: {turn['text'][:TURN_CHARACTERS]}", turn["replaced"]),
        "score": score,
        "sources": [{"channel": turn["channel"], "id": turn["id"]}],
        "ts": turn["ts"],
        "id": turn["id"],
        "author": turn["author"],
    }


def _of_summary(summary: Row, score: float) -> Row:
    shown = {name: summary[name] for name in ("kind", "text", "sources", "id")}
    return shown | {"score": score, "ts": summary["last_ts"]}
