"""The time of `context` as turns grow tenfold, twice, and what recording the read adds."""

import argparse
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any

from evals.harness import Harness, harness, percentile, seconds
from evals.search_scale import KEYS, Phrases, static_model
from pipeline.models.embedders import StaticEmbedder
from pipeline.read.context import build_context, compose, record
from pipeline.read.search.indexing import catch_up
from pipeline.read.search.searcher import Query, Searcher
from workers.factories import build_searcher

PEOPLE, CHANNELS = 200, 20
QUESTIONS = 200
BUDGET = 800


def made_up_chat(phrases: Phrases, count: int) -> Iterator[dict[str, Any]]:
    """Threads of five, one turn every ten minutes up to now. The first of each is a question."""
    start = datetime.now(UTC) - count * timedelta(minutes=10)
    for number in range(count):
        root, author = number - number % 5, phrases.chance.randrange(PEOPLE)
        yield {
            "id": str(number),
            "channel": f"C{root // 5 % CHANNELS}",
            "thread": None if number == root else str(root),
            "author": f"U{author}",
            "author_name": f"Member{author}",
            "ts": (start + number * timedelta(minutes=10)).isoformat(),
            "text": phrases.next(phrases.chance.randint(3, 30)) + "?" * (number == root),
        }


def filled(home: Harness, embedder: StaticEmbedder, phrases: Phrases, turns: int) -> Searcher:
    home.store("default", made_up_chat(phrases, turns))
    now = datetime.now(UTC).isoformat()
    facts = ((f"U{number % PEOPLE}", phrases.chance.choice(KEYS)) for number in range(turns // 20))
    home.remember("default", ({"subject": who, "key": key, "value": phrases.next(2), "ts": now} for who, key in facts))
    home.cut("default")
    list(catch_up(home.database, embedder, "default"))
    home.sql("vacuum analyze")
    return replace(build_searcher(home.settings, home.database, print), embedder=embedder)


def questions(phrases: Phrases) -> Iterator[Query]:
    forms = ("what about {topic}?", "what did Member{person} say of {topic}?", "{topic} last week?", "my {topic}?")
    for number in range(QUESTIONS):
        text = forms[number % len(forms)].format(topic=phrases.next(3), person=phrases.chance.randrange(PEOPLE))
        yield Query(tenant="default", text=text, speaker=f"U{phrases.chance.randrange(PEOPLE)}")


def recording_share(searcher: Searcher, query: Query) -> float:
    started = time.perf_counter()
    search, block = compose(searcher, query, BUDGET)
    composing = time.perf_counter() - started
    return seconds(partial(record, searcher, uuid.uuid4().hex, search, block, BUDGET)) / composing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    sizes = [parser.parse_args().turns // part for part in (100, 10, 1)]
    with ExitStack() as stack:
        homes = [stack.enter_context(harness()) for _ in sizes]
        phrases = Phrases(static_model(homes[0], folder := homes[0].folder / "static"))
        embedder = StaticEmbedder(str(folder), homes[0].settings.model_store)
        searchers = [filled(home, embedder, phrases, size) for home, size in zip(homes, sizes, strict=True)]
        # In turn, so that every size meets the same machine.
        times = [
            [seconds(partial(build_context, searcher, query, BUDGET)) for searcher in searchers]
            for query in questions(phrases)
        ]
        recording = [recording_share(searchers[1], query) for query in questions(phrases)]
    print(f"Recording a read, at {sizes[1]:,} turns: {median(recording):.1%} of the rest of its time")
    slow = [percentile(each, 95) for each in zip(*times, strict=True)]
    for (fewer, before), (more, after) in pairwise(zip(sizes, slow, strict=True)):
        print(f"p95 at {fewer:,}, {more:,} turns: {before * 1000:.0f}, {after * 1000:.0f} ms ({after / before:.2f}×)")


if __name__ == "__main__":
    main()
