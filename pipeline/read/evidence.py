"""Choose, from what a search found, what bears on a question and may be believed."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pipeline.read.excerpts import WRITER
from pipeline.read.exchanges import is_bots_answer, key_of, only_asks, prompts_of, questions_in
from pipeline.read.search.questions import Question
from pipeline.read.search.ranking import Hit
from pipeline.read.search.results import Found, described
from pipeline.read.search.searcher import Search
from pipeline.read.search.support import Support, support_for
from pipeline.text.words import words
from storage.database import Row
from storage.turns import TurnKey

CONSIDERED = 100
# A logistic regression of being evidence, fitted on three chats of REALTALK.
BIAS, BY_RANK, BY_SIMILARITY, BELOW_NEAREST, BY_COVERAGE = -4.7, 1.0, 4.6, 2.0, 0.6
OF_PERSON_NAMED, OF_FACT, OF_FIRST_PERSON = 1.5, 1.5, 0.4
LEAST_CHANCE = 0.008
# What shares no word with the question must be near it in meaning, or stand among turns that are.
LEAST_SIMILARITY, LEAST_SHARE_OF_BEST = 0.2, 0.35
SHARE_OF_NEAREST = 0.7
USUAL_SIMILARITY = 0.4
SHARE_OF_ANSWER = 0.5
SHORT_REPLY_WORDS = 6

_FIRST_PERSON = re.compile(r"\b(?:i|im|my|we)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Evidence:
    found: Found
    chance: float
    """That it is needed for the answer."""
    led_by: Hit
    """What matched the question: itself, or the turn that it answers."""
    asked_by: Row | None
    """The turn with the question that it answers, if it makes no sense alone."""

    @property
    def kind(self) -> str:
        return self.found.hit.passage.kind

    @property
    def keys(self) -> set[TurnKey]:
        return set(map(key_of, self.found.result["sources"]))


def evidence_for(search: Search, as_asked: str) -> tuple[list[Evidence], Support]:
    """List the evidence, and say how well it supports an answer."""
    scope, question, time = search.scope, search.question, search.question.time
    found = [each for each in described(scope, search.hits()[:CONSIDERED]) if _may_be_told(each, search.asking)]
    if not question.wants_others:
        found = [each for each in found if not _is_anothers_fact(each, question)]
    if question.wants_open:
        found = [each for each in found if each.stored.get("open_questions")]
    prompts = prompts_of(scope, (each.stored for each in filter(_is_turn, found)))
    found = [
        each for each in found if not (_is_turn(each) and is_bots_answer(each.stored, prompts.get(key_of(each.stored))))
    ]
    prompts = {
        key: prompt for key, prompt in prompts.items() if key_of(prompt) != search.asking and scope.people is None
    }
    evidence, size = list(_weighed(search, as_asked, found, prompts)), search.size
    then = [each for each in evidence if time and time.spoken_of.holds(each.found.hit.passage.at)]
    if then and support_for(question, [each.led_by for each in then], size) is Support.CLEAR:
        evidence = then
    return _without_repeats(evidence, question), support_for(question, [each.led_by for each in evidence], size)


def _is_turn(found: Found) -> bool:
    return found.hit.passage.kind == "turn"


def _is_anothers_fact(found: Found, question: Question) -> bool:
    """Whether it is a fact about another member, which names none of those asked about. Such facts all read alike."""
    fact = found.stored
    is_of_member = found.hit.passage.kind == "fact" and fact["subject_name"] and fact["subject"] not in question.people
    return bool(is_of_member) and not any(name in fact["value"].lower() for name in question.names)


def _may_be_told(found: Found, asking: TurnKey | None) -> bool:
    """Leave out the asking turn, requests to forget, and what was never held true."""
    if found.stored.get("asks_to_forget"):
        return False
    is_asking = set(map(key_of, found.result["sources"])) == {asking}
    return not is_asking and found.result.get("status") not in ("held", "disputed", "corrected")


def _weighed(
    search: Search, as_asked: str, found: Sequence[Found], prompts: Mapping[TurnKey, Row]
) -> Iterator[Evidence]:
    """Yield what is likely enough to be needed. A question leads to its answers, and is no evidence itself."""
    echo = words(as_asked) if questions_in(as_asked) else None
    asking = {key_of(each.stored): each for each in filter(_is_turn, found) if questions_in(each.stored["text"])}
    silent = {key for key, each in asking.items() if only_asks(text := each.stored["text"]) or words(text) == echo}
    telling = [each for each in found if not (_is_turn(each) and key_of(each.stored) in silent)]
    best = max((each.hit.score for each in telling), default=1)
    nearest = max((each.hit.similarity for each in telling), default=0)
    # Among few passages even an unrelated one ranks high, so more is asked of its meaning.
    least = max(LEAST_SIMILARITY, SHARE_OF_NEAREST * nearest * (search.size < CONSIDERED))
    chance_of = partial(_chance, search.question, best, nearest, least)
    for each in telling:
        chance, led_by, asked_by = chance_of(each), each.hit, None
        if _is_turn(each) and (prompt := prompts.get(key_of(turn := each.stored))):
            if questions_in(prompt["text"]) and len(words(turn["text"])) <= SHORT_REPLY_WORDS:
                asked_by = prompt
            for asked in filter(None, (asking.get((turn["channel"], turn[link])) for link in ("prompt", "thread"))):
                if asked.stored["author"] != turn["author"] and SHARE_OF_ANSWER * chance_of(asked) > chance:
                    chance, led_by, asked_by = SHARE_OF_ANSWER * chance_of(asked), asked.hit, asked.stored
        if chance >= LEAST_CHANCE:
            yield Evidence(each, chance, led_by, asked_by)


def _chance(question: Question, best: float, nearest: float, least: float, found: Found) -> float:
    """Estimate the chance that a result is needed, given the best score, and the highest and least similarity."""
    hit, kind = found.hit, found.hit.passage.kind
    stands_among_hits = least == LEAST_SIMILARITY and hit.score >= LEAST_SHARE_OF_BEST * best
    if not (hit.coverage or hit.similarity >= least or stands_among_hits):
        return 0
    similarity = max(hit.similarity, LEAST_SIMILARITY) if nearest else USUAL_SIMILARITY
    odds = BIAS + BY_RANK * math.log(hit.score / best) + BY_COVERAGE * hit.coverage
    odds += BY_SIMILARITY * similarity - BELOW_NEAREST * max(nearest - similarity, 0)
    odds += OF_PERSON_NAMED * (not question.people or not set(question.people).isdisjoint(hit.passage.people))
    odds += OF_FACT * (kind in ("fact", "lesson") or (kind == "episode" and question.is_broad))
    odds += OF_FIRST_PERSON * bool(_FIRST_PERSON.search(found.result["text"]))
    return 1 / (1 + math.exp(-odds))


def _without_repeats(evidence: list[Evidence], question: Question) -> list[Evidence]:
    """Keep an episode over its turns for a broad question, and otherwise the turns over an episode of quotes."""
    kept, dropped = ("episode", "turn") if question.is_broad else ("turn", "episode")
    told = {key for each in evidence if each.kind == kept for key in each.keys}
    return [
        each
        for each in evidence
        if each.kind != dropped or each.found.stored.get("written_by", WRITER) != WRITER or not each.keys & told
    ]
