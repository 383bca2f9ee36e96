"""Filtered search as facts grow tenfold: its time, and its recall against an exact scan."""

import argparse
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

from safetensors.numpy import save_file
from tokenizers import Tokenizer

from evals.harness import Harness, harness, percentile, seconds
from pipeline.models.embedders import StaticEmbedder
from pipeline.models.store import TOKENIZER_FILE
from pipeline.read.search.indexing import catch_up
from pipeline.read.search.ranking import nearest
from pipeline.read.search.searcher import Query, Searcher
from workers.factories import build_embedder, build_searcher

KEYS = ("likes", "uses", "owns", "skill", "works_on", "goal", "pet", "speaks", "lives_in", "employer")
PRIVATE_CHANNELS = 10
WORDS_USED = slice(1000, 6000)
QUESTIONS = 100
FIRST = 10


def static_model(home: Harness, folder: Path) -> list[str]:
    """The default embedder's vector for each token, since it would take long over so many facts. Returns some words."""
    embedder = build_embedder(home.settings)
    assert embedder
    embedder.embed(["ready"])
    tokenizer = Tokenizer.from_file(next(home.settings.cache.glob(f"models/xenova--all-minilm-l6-v2/{TOKENIZER_FILE}")))
    tokens = sorted(vocabulary := tokenizer.compile().get_vocab(), key=vocabulary.__getitem__)
    vectors = embedder.embed(tokens)
    folder.mkdir()
    save_file({"embeddings": vectors - vectors.mean(axis=0)}, folder / "model.safetensors")
    tokenizer.save(folder / TOKENIZER_FILE)
    return [token for token in tokens if token.isascii() and token.isalpha() and len(token) > 3][WORDS_USED]


class Phrases:
    """Words as frequent as Zipf's law has them."""

    def __init__(self, words: Sequence[str]) -> None:
        self.chance = random.Random(1)
        self._words = words
        self._shares = list(accumulate(1 / (place + 20) for place in range(len(words))))

    def next(self, length: int) -> str:
        return " ".join(self.chance.choices(self._words, cum_weights=self._shares, k=length))


def made_up_facts(phrases: Phrases, numbers: range) -> Iterator[dict[str, Any]]:
    """One under each key for each subject. A fifth are private."""
    now = datetime.now(UTC).isoformat()
    for number in numbers:
        subject, key = divmod(number, len(KEYS))
        place = phrases.chance.randrange(5 * PRIVATE_CHANNELS)
        where = {"channel": f"C{place}", "visibility": "private" if place < PRIVATE_CHANNELS else "public"}
        yield {"subject": f"U{subject}", "key": KEYS[key], "value": phrases.next(3), "ts": now} | where


def recall(searcher: Searcher, query: Query) -> float:
    with searcher.opened(query) as (scope, _, vector, *_):
        assert vector is not None
        exact = scope.nearest(vector, FIRST, exactly=True)
        return len(exact.keys() & set(list(nearest(scope, scope.count(), vector))[:FIRST])) / len(exact)


def filtered_questions(phrases: Phrases, facts: int) -> dict[str, list[Query]]:
    pick = phrases.chance
    asked = [
        Query(tenant="large", text=f"{pick.choice(KEYS)} {phrases.next(2)}".replace("_", " ")) for _ in range(QUESTIONS)
    ]
    return {
        "public": asked,
        "in a private channel": [replace(each, channel=f"C{pick.randrange(PRIVATE_CHANNELS)}") for each in asked],
        "one subject": [replace(each, subject=f"U{pick.randrange(facts // len(KEYS))}") for each in asked],
        "a small tenant beside it": [replace(each, tenant="small") for each in asked],
    }


def filled(home: Harness, embedder: StaticEmbedder, phrases: Phrases, facts: int) -> Searcher:
    for tenant, count in (("small", 200), ("large", facts)):
        home.remember(tenant, made_up_facts(phrases, range(count)))
        list(catch_up(home.database, embedder, tenant))
    home.sql("vacuum analyze")
    return replace(build_searcher(home.settings, home.database, print), embedder=embedder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=500_000)
    most = parser.parse_args().facts
    with harness() as fewer, harness() as more:
        phrases = Phrases(static_model(more, more.folder / "static"))
        embedder = StaticEmbedder(str(more.folder / "static"), more.settings.model_store)
        searchers = filled(fewer, embedder, phrases, most // 10), filled(more, embedder, phrases, most)
        print(f"filter: recall@{FIRST} at {most:,} facts; p95 at a tenth of them, and at all")
        for name, queries in filtered_questions(phrases, most // 10).items():
            # In turn, so that both sizes meet the same machine.
            times = [[seconds(partial(searcher.search, each)) for searcher in searchers] for each in queries]
            fast, slow = (percentile(each, 95) for each in zip(*times, strict=True))
            found = fmean(recall(searchers[1], each) for each in queries[: QUESTIONS // 4])
            print(f"  {name}: {found:.3f}; {fast * 1000:.0f} ms, {slow * 1000:.0f} ms ({slow / fast:.1f}×)")


if __name__ == "__main__":
    main()
