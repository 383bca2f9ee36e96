"""The context block on REALTALK, keyless: how much of the evidence it shows, and whether it says when it has none.

With --reading FOLDER it also writes each question with its block, and with plain BM25 turns in the same budget, for a
model to answer from the block alone. docs/how-to/evaluate.md has the steps.
"""

import argparse
import json
import random
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from unittest.mock import patch

from evals.harness import Harness, harness
from evals.locomo import Conversation
from evals.realtalk import REPORTED_CHATS, TUNING_CHATS, chats
from evals.retrieval import bm25
from pipeline.read.blocks import NOTICES
from pipeline.read.context import Context, build_context
from pipeline.read.lines import day_in_words
from pipeline.read.profiles import fact_sentence
from pipeline.read.search import support
from pipeline.read.search.searcher import Query, Searcher
from pipeline.text.cleaning import one_line
from pipeline.text.sentences import sentences
from storage.reading import Reader
from workers.factories import build_searcher

BUDGET = 800
QUESTIONS_READ = 120


class Shown(NamedTuple):
    """The shares of a question's evidence that a block shows."""

    mostly: float
    """At least half of the turn's words, or a fact from it."""
    whole: float
    """All of its words, or a fact from it."""


def block_for(searcher: Searcher, chat: Conversation, question: str) -> Context:
    return build_context(searcher, Query(tenant=chat.name, text=question), BUDGET)


def evidence_shown(searcher: Searcher, chat: Conversation) -> Iterator[Shown]:
    texts = {turn["id"]: [one_line(each) for each in sentences(turn["text"])] for turn in chat.turns}
    with searcher.database.connection() as connection:
        facts = list(Reader.for_channel(connection, chat.name, None).facts(history=True))
    for question in chat.questions:
        block = block_for(searcher, chat, question.text)
        cited = {source["id"] for source in block.sources}
        stated = {source["id"] for fact in facts if fact_sentence(fact) in block.text for source in fact["sources"]}
        shares = [
            1 if id_ in stated else sum(len(each.split()) for each in texts[id_] if each in block.text) / length
            for id_ in question.evidence & cited
            if (length := len(" ".join(texts[id_]).split()))
        ]
        yield Shown(*(sum(share >= least for share in shares) / len(question.evidence) for least in (0.5, 1)))


def plain_turns(home: Harness, searcher: Searcher, chat: Conversation) -> Callable[[str], str]:
    """The best turns by BM25 that fit the budget, in order and with their dates."""
    rank, count = bm25(home, chat), searcher.token_counter.count
    days = {turn["id"]: day_in_words(datetime.fromisoformat(turn["ts"])) for turn in chat.turns}
    lines = {turn["id"]: f"[{days[turn['id']]}] {turn['author_name']}: {one_line(turn['text'])}" for turn in chat.turns}

    def block(question: str) -> str:
        room, kept = BUDGET, set()
        for id_ in list(rank(question))[:100]:
            if (cost := count(f"{lines[id_]}\n")) <= room:
                room -= cost
                kept.add(id_)
        return "\n".join(line for id_, line in lines.items() if id_ in kept)

    return block


def write_reading(home: Harness, searcher: Searcher, chosen: Sequence[Conversation], folder: Path) -> None:
    asked = [(chat, question) for chat in chosen for question in chat.questions]
    sample = list(enumerate(random.Random(0).sample(asked, QUESTIONS_READ), 1))
    baselines = {chat.name: plain_turns(home, searcher, chat) for chat in chosen}
    rows: dict[str, list[dict[str, Any]]] = {"context": [], "bm25": [], "key": []}
    for number, (chat, question) in sample:
        named = {"id": number, "question": question.text}
        rows["context"].append(named | {"block": block_for(searcher, chat, question.text).text})
        rows["bm25"].append(named | {"block": baselines[chat.name](question.text)})
        rows["key"].append(named | {"answer": question.answer})
    folder.mkdir(exist_ok=True)
    for name, each in rows.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in each), encoding="utf-8")


def report(searcher: Searcher, chosen: Sequence[Conversation], silent: Sequence[dict[str, Any]]) -> None:
    shown = [each for chat in chosen for each in evidence_shown(searcher, chat)]
    mostly, whole = map(fmean, zip(*shown, strict=True))
    print(f"Evidence in {BUDGET} tokens, mean of {len(shown)} questions: {mostly:.3f}, or {whole:.3f} in whole turns")
    blocks = [
        block_for(searcher, chat, each["question"])
        for chat in chosen
        for each in silent
        if chat.name == f"chat-{each['chat']}"
    ]
    if blocks:
        empty = fmean(NOTICES[support.Support.NONE] in block.text for block in blocks)
        print(f"Of {len(blocks)} silent questions, the block says so for {fmean(not b.found for b in blocks):.3f}")
        print(f"  and also shows no line for {empty:.3f}")
    doubted = fmean(not block_for(searcher, chat, each.text).found for chat in chosen for each in chat.questions)
    with patch("pipeline.read.evidence.support_for", lambda *_: support.Support.CLEAR):
        unchecked = fmean(each.mostly for chat in chosen for each in evidence_shown(searcher, chat))
    print(f"It says so for {doubted:.3f} of the other questions, which costs {unchecked - mostly:.3f} of the evidence")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="REALTALK's data folder")
    parser.add_argument("--tuning", action="store_true", help="the chats that the weights were fitted on")
    parser.add_argument("--silent", type=Path, help='lines of {"chat": 2, "question": "…"} that a chat does not answer')
    parser.add_argument("--reading", type=Path, metavar="FOLDER")
    asked = parser.parse_args()
    chosen = list(chats(asked.folder, TUNING_CHATS if asked.tuning else REPORTED_CHATS))
    silent = list(map(json.loads, asked.silent.read_bytes().splitlines())) if asked.silent else []
    with harness() as home:
        for chat in chosen:
            home.run("import", home.file(chat.turns), "--tenant", chat.name)
            home.run("consolidate", "--tenant", chat.name)
        searcher = build_searcher(home.settings, home.database, print)
        report(searcher, chosen, silent)
        if asked.reading:
            write_reading(home, searcher, chosen, asked.reading)


if __name__ == "__main__":
    main()
