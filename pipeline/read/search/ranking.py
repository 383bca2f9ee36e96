"""Rank the passages in a scope: by words and by vectors, fused by reciprocal rank."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from pipeline.models.embedders import Vectors
from pipeline.read.search.questions import Question
from storage import indexing
from storage.passages import COUNTED_UP_TO, Passage, SearchFilter

CANDIDATES = 100
# A word in more passages than this says little, and reading them all would make a search as slow as memory is large.
COMMON_TERM = 2000
USUAL_TERMS = 12
LEAST_SIMILARITY = 0.15
CENTRES = 40
LATEST_FIRST = 3


@dataclass(frozen=True)
class Weights:
    """The settings of the ranking, chosen on three conversations of LoCoMo and three of REALTALK."""

    rank_offset: float = 10
    words: float = 1
    vectors: float = 2
    length: float = 0.1
    """BM25's b."""
    name_as_word: float = 0.1
    named_person: float = 3
    mentioned_person: float = 1.5
    named_period: float = 3
    near_period: float = 2
    whole_topic: float = 1.5
    exact_terms: float = 30
    neighbours: tuple[tuple[int, float], ...] = ((-2, 0.2), (-1, 0.4), (1, 0.4), (2, 0.2))
    """The share of a turn's score that goes to the turn so many steps after it: an answer follows its question."""


WEIGHTS = Weights()


class Hit(NamedTuple):
    passage: Passage
    score: float
    coverage: float = 0
    """The share of the question's topic that its words hold. Rare words count for more."""
    similarity: float = 0
    """The cosine of its vector and the question's, if it is among the nearest."""
    is_exact: bool = False
    """Whether it holds one of the question's exact terms."""


def rank(scope: SearchFilter, size: int, question: Question, vector: Vectors | None, weights: Weights) -> list[Hit]:
    """Score those of the scope's `size` passages that fit a question, the best first. Call it in a transaction."""
    if question.is_broad:
        return _latest(scope, question, weights)
    named, time = set(question.people), question.time
    scopes = [scope]
    # In a large memory, what the question points to may not be among the first candidates of the whole.
    if named and scope.people is None and size >= COUNTED_UP_TO:
        scopes.append(replace(scope, people=question.people))
    if time:
        scopes.append(scope.within(*time.spoken_of))

    emphasis = dict.fromkeys(question.terms, 1.0) | dict.fromkeys(question.names, weights.name_as_word)
    scores: dict[int, float] = {}
    similarities: dict[int, float] = {}
    holders: dict[str, set[int]] = {term: set() for term in emphasis}
    for each in scopes:
        each_size = size if each is scope else each.count()
        holding = each.holding(emphasis, COMMON_TERM, is_narrow=each_size < COUNTED_UP_TO <= size)
        _add_ranks(scores, _by_words(each, each_size, holding, emphasis, weights), weights.words, weights)
        for term, found in holding.items():
            holders[term].update(found)
        if vector is not None:
            near = {id_: alike for id_, alike in nearest(each, each_size, vector).items() if alike >= LEAST_SIMILARITY}
            _add_ranks(scores, near, weights.vectors, weights)
            similarities |= near
    _share_with_neighbours(scope, scores, dict(weights.neighbours))
    rarity, exact_terms = {term: _rarity(len(holders[term]), size) for term in question.terms}, question.exact_terms

    def share_held(id_: int, terms: Collection[str]) -> float:
        return sum(rarity[term] for term in terms if id_ in holders[term]) / (sum(map(rarity.__getitem__, terms)) or 1)

    def hit(passage: Passage) -> Hit:
        id_, coverage = passage.id, share_held(passage.id, question.terms)
        exactness = share_held(id_, exact_terms)
        score = scores[id_] * weights.whole_topic**coverage * weights.exact_terms**exactness
        if not named.isdisjoint(passage.people):
            score *= weights.named_person
        elif any(id_ in holders[name] for name in question.names):
            score *= weights.mentioned_person
        if time and time.spoken_of.holds(passage.at):
            score *= weights.named_period if time.period.holds(passage.at) else weights.near_period
        return Hit(passage, score, coverage, similarities.get(id_, 0), exactness > 0)

    hits = sorted(map(hit, scope.standing_among(scores).values()), key=lambda each: (-each.score, each.passage.id))
    return _with_latest_first(hits) if question.wants_latest and hits else hits


def _latest(scope: SearchFilter, question: Question, weights: Weights) -> list[Hit]:
    """List what was last said by and of the people, or in the time, that a question names."""
    scope = scope.within(*question.time.period) if question.time else scope
    if question.people and not (scope.since or question.wants_open):
        # An episode is mostly other people's words.
        scope = replace(scope, kinds=[kind for kind in scope.kinds if kind != "episode"] or scope.kinds)
    mentions = {id_ for found in scope.holding(question.names, CANDIDATES).values() for id_ in found}
    own = replace(scope, people=scope.people or question.people or None).latest(CANDIDATES)
    passages = scope.standing_among(mentions) | {passage.id: passage for passage in own}
    latest = sorted(passages.values(), key=lambda each: (each.kind == "turn", -each.at.timestamp(), each.id))
    return [Hit(passage, 1 / (weights.rank_offset + place), 1) for place, passage in enumerate(latest, 1)]


def _with_latest_first(hits: list[Hit]) -> list[Hit]:
    """Put first the latest of the hits that hold about as much of the topic as any."""
    enough = 0.75 * max(hit.coverage for hit in hits)
    latest = sorted((hit for hit in hits if hit.coverage > enough), key=lambda hit: hit.passage.at)[-LATEST_FIRST:]
    raised = [hit._replace(score=hits[0].score * 1.6**place) for place, hit in enumerate(latest, 1)]
    return [*reversed(raised), *(hit for hit in hits if hit not in latest)]


def nearest(scope: SearchFilter, size: int, vector: Vectors) -> dict[int, float]:
    """Find the nearest passages. HNSW filters after it has chosen, so a narrow scope or a short result is scanned."""
    has_hnsw_index = size >= COUNTED_UP_TO and indexing.has_hnsw_index(scope.reader.connection, scope.reader.tenant)
    found = scope.nearest(vector, CANDIDATES, exactly=False) if has_hnsw_index else {}
    return found if len(found) == CANDIDATES else scope.nearest(vector, CANDIDATES, exactly=True)


def _rarity(holders: int, size: int) -> float:
    return math.log(1 + (max(size - holders, 0) + 0.5) / (holders + 0.5))


def _by_words(
    scope: SearchFilter,
    size: int,
    holders: Mapping[str, Mapping[int, int]],
    emphasis: Mapping[str, float],
    weights: Weights,
) -> list[int]:
    """Rank by BM25, over what this reader may see. Term counts are left out: in chat they are nearly all 1."""
    rare_terms = {term: found for term, found in holders.items() if 0 < len(found) < COMMON_TERM} or holders
    scores: dict[int, float] = {}
    for term, found in rare_terms.items():
        rarity = emphasis[term] * _rarity(len(found), size)
        for id_, terms in found.items():
            scores[id_] = scores.get(id_, 0) + rarity / (1 + 1.2 * (1 + weights.length * (terms / USUAL_TERMS - 1)))
    best = sorted(scores, key=lambda id_: (-scores[id_], id_))
    standing: list[int] = []
    for start in range(0, len(best), CANDIDATES):
        batch = best[start : start + CANDIDATES]
        standing += filter(scope.standing_among(batch).__contains__, batch)
        if len(standing) >= CANDIDATES / 2:
            break
    return standing


def _add_ranks(scores: dict[int, float], ranked: Iterable[int], weight: float, weights: Weights) -> None:
    for place, id_ in enumerate(ranked, 1):
        scores[id_] = scores.get(id_, 0) + weight / (weights.rank_offset + place)


def _share_with_neighbours(scope: SearchFilter, scores: dict[int, float], shares: Mapping[int, float]) -> None:
    if "turn" not in scope.kinds or not shares:
        return
    own = dict(sorted(scores.items(), key=lambda item: (-item[1], item[0]))[:CENTRES])
    for centre, neighbour, step in scope.neighbours(own, max(map(abs, shares))):
        scores[neighbour] = scores.get(neighbour, 0) + shares.get(step, 0) * own[centre]
