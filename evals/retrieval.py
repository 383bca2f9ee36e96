"""Search on LoCoMo with extraction off: against BM25 and vectors alone."""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from evals.harness import Harness, harness
from evals.locomo import Conversation, conversations
from pipeline.models.embedders import Embedder
from pipeline.read.search.indexing import catch_up
from pipeline.read.search.searcher import Query, Searcher
from workers.factories import build_searcher

TUNED_ON = 3
FIRST = 10
K1, B = 1.2, 0.75

Ranker = Callable[[str], Iterable[str]]


def bm25(home: Harness, chat: Conversation) -> Ranker:
    """Okapi, on the same stems and stop words as Factfold's search, with the speaker's name."""

    def stems(text: str) -> Counter[str]:
        return Counter(
            dict(home.sql("select lexeme, cardinality(positions) from unnest(to_tsvector('english', %s))", text))
        )

    documents = {turn["id"]: stems(f"{turn['author_name']}: {turn['text']}") for turn in chat.turns}
    holding = Counter(stem for counts in documents.values() for stem in counts)
    usual = fmean(counts.total() for counts in documents.values())

    def rank(question: str) -> list[str]:
        rarity = {s: math.log(1 + (len(documents) - holding[s] + 0.5) / (holding[s] + 0.5)) for s in stems(question)}

        def score(id_: str) -> float:
            counts, damping = documents[id_], K1 * (1 - B + B * documents[id_].total() / usual)
            return sum(worth * counts[stem] / (counts[stem] + damping) for stem, worth in rarity.items())

        return sorted(documents, key=score, reverse=True)

    return rank


def vectors_alone(embedder: Embedder, chat: Conversation) -> Ranker:
    vectors = embedder.embed([f"{turn['author_name']}: {turn['text']}" for turn in chat.turns])
    return lambda question: [chat.turns[at]["id"] for at in np.argsort(-vectors @ embedder.embed([question])[0])]


def ours(searcher: Searcher, chat: Conversation, *, rerank: bool = False) -> Ranker:
    def rank(question: str) -> list[str]:
        rows = searcher.search(Query(tenant=chat.name, text=question, kinds=["turn"], limit=FIRST, rerank=rerank))
        return [source["id"] for row in rows for source in row["sources"]]

    return rank


def evidence_found(chat: Conversation, rank: Ranker) -> list[float]:
    return [len(each.evidence & set(list(rank(each.text))[:FIRST])) / len(each.evidence) for each in chat.questions]


def compare_searches(home: Harness, searcher: Searcher, chats: Sequence[Conversation], rerank: bool) -> None:
    assert searcher.embedder
    shares: dict[str, list[float]] = {}
    for chat in chats:
        rankers = {"BM25 alone": bm25(home, chat), "vectors alone": vectors_alone(searcher.embedder, chat)}
        rankers["search"] = ours(searcher, chat)
        rankers |= {"search --rerank": ours(searcher, chat, rerank=True)} if rerank else {}
        for name, rank in rankers.items():
            shares.setdefault(name, []).extend(evidence_found(chat, rank))
    print(f"Share of evidence in the first {FIRST} turns, mean of {len(shares['search']):,} questions")
    for name, each in shares.items():
        print(f"  {name}: {fmean(each):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="locomo10.json")
    parser.add_argument("--tuning", action="store_true", help="the first three conversations, not the other seven")
    parser.add_argument("--rerank", action="store_true")
    asked = parser.parse_args()
    chats = list(conversations(asked.file))[slice(TUNED_ON) if asked.tuning else slice(TUNED_ON, None)]
    with harness() as home:
        searcher = build_searcher(home.settings, home.database, print)
        for chat in chats:
            home.store(chat.name, chat.turns)
            list(catch_up(home.database, searcher.embedder, chat.name))
        home.sql("analyze")
        compare_searches(home, searcher, chats, asked.rerank)


if __name__ == "__main__":
    main()
