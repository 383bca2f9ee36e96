"""Find the members who know about a topic: those who told of it or answered on it, and not those who asked."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from conflict.claims import CHANNEL_SUBJECT
from pipeline.read.exchanges import key_of, prompts_of, questions_in
from pipeline.read.search.results import Found, described
from pipeline.read.search.searcher import Query, Search, Searcher
from pipeline.read.search.support import support_for
from pipeline.text.words import words
from storage import people
from storage.database import Row

CONSIDERED = 400
LEAST_COVERAGE, LEAST_SIMILARITY = 0.6, 0.5
# What one piece of evidence is worth. A key that is not listed, such as a goal or a dislike, shows no knowledge.
OF_KEYS = (
    dict.fromkeys(("skill", "works_on", "job_title", "speaks"), 3)
    | dict.fromkeys(
        ("uses", "former_job", "education", "employer", "team", "member_of", "lives_in", "hometown", "owns"), 2
    )
    | {"interest": 1, "likes": 1}
)
OF_ANSWER, OF_STATEMENT = 2, 1
LEAST_ANSWER_WORDS = 4
MOST_SOURCES = 5

_UNKNOWING = re.compile(
    r"\b(?:no (?:idea|clue|experience)|(?:do ?n['’]?t|do not) (?:know|understand|get)|not sure|know nothing|new to"
    r"|never (?:used|tried|heard|touched|worked)|(?:want|like|trying|need) to learn|need (?:some )?help|stuck"
    r"|same (?:here|question|problem|issue)|(?:also|too) (?:curious|wondering)|good question|thanks?)\b",
    re.IGNORECASE,
)


def who_knows(searcher: Searcher, query: Query) -> list[Row]:
    """List members with the messages that show their knowledge, the best first."""
    with searcher.opened(replace(query, kinds=["fact", "turn"], is_topic=True)) as search:
        hits, reader = search.hits()[:CONSIDERED], search.scope.reader
        if search.question.is_broad or not support_for(search.question, hits, search.size):
            return []
        shown: dict[str, list[tuple[float, Row]]] = defaultdict(list)
        for id_, worth, result in _signs(search, list(described(search.scope, hits))):
            shown[id_].append((worth, result))
        merged: dict[str, list[tuple[float, Row]]] = defaultdict(list)
        for id_, signs in shown.items():
            merged[reader.person_with_id(id_)] += signs
        names = people.names(reader.connection, reader.tenant, reader.audience, merged)
    members = [_member(subject, names.get(subject), signs) for subject, signs in merged.items()]
    return sorted(members, key=lambda row: (-row["score"], row["subject"]))[: query.limit]


def _signs(search: Search, found: Sequence[Found]) -> Iterator[tuple[str, float, Row]]:
    """Yield whose knowledge each result shows, and how strongly."""
    on_topic = [each for each in found if _is_on_topic(each, search.question.text)]
    turns = [each for each in found if each.result["kind"] == "turn" and each.stored["role"] == "user"]
    prompts = prompts_of(search.scope, (each.stored for each in turns))
    told = {key_of(each.stored): each.stored for each in on_topic if each.result["kind"] == "turn"}
    asked = {key: turn["author"] for key, turn in told.items() if not _is_knowing(turn["text"])}
    for each in turns:
        turn = each.stored
        if _is_knowing(turn["text"]):
            replies_to = [(turn["channel"], turn["thread"]), *map(key_of, filter(None, [prompts.get(key_of(turn))]))]
            is_addressed = turn["thread"] or turn["reply_to"] or key_of(turn) in told
            askers = {asked[key] for key in replies_to if key in asked}
            if (
                askers
                and turn["author"] not in askers
                and is_addressed
                and len(words(turn["text"])) >= LEAST_ANSWER_WORDS
            ):
                yield turn["author"], OF_ANSWER, each.result
            elif key_of(turn) in told and turn["author"] not in asked.values():
                yield turn["author"], OF_STATEMENT, each.result
    for each in on_topic:
        fact = each.stored
        if each.result["kind"] != "fact" or fact["key"] not in OF_KEYS or fact["subject"].startswith(CHANNEL_SUBJECT):
            continue
        if not fact["sources"] or not all(key_of(source) in asked for source in fact["sources"]):
            yield fact["subject"], OF_KEYS[fact["key"]], each.result


def _is_on_topic(found: Found, topic: str) -> bool:
    """Whether a result fits the topic, and not only by its person's name."""
    row = found.stored
    name, said = (row["subject_name"], row["value"]) if "value" in row else (row["author_name"], row["text"])
    is_by_name = set(words(topic)) & set(words(name or "")) - set(words(said))
    return not is_by_name and (found.hit.coverage >= LEAST_COVERAGE or found.hit.similarity >= LEAST_SIMILARITY)


def _is_knowing(text: str) -> bool:
    return not questions_in(text) and not _UNKNOWING.search(text)


def _member(subject: str, name: str | None, signs: list[tuple[float, Row]]) -> Row:
    """Add up someone's signs. Each further one counts for less, so that talking a lot is not knowing a lot."""
    signs.sort(key=lambda sign: (-sign[0], -sign[1]["score"]))
    sources = {key_of(source): source for _, result in signs for source in result["sources"]}
    return {
        "subject": subject,
        "subject_name": name,
        "score": round(sum(worth / place for place, (worth, _) in enumerate(signs, 1)), 3),
        "text": signs[0][1]["text"],
        "sources": list(sources.values())[:MOST_SOURCES],
    }
