"""Factfold and mem0 on the same turns, Postgres, embedder and instant model."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from evals.bench.backfill import WARMING_TURNS, backfill
from evals.bench.chart import bar_charts
from evals.bench.chat import Records
from evals.bench.figure import Figure
from evals.bench.meter import MeteredModel
from evals.harness import Harness, harness
from evals.plausible_script import plausible_script, statements_in
from evals.scripted_model import DIMENSIONS, Request, Response, completion
from factfold.embedded.worker_group import stop_workers
from pipeline.privacy.erasure import erase_tenant

TURNS = 12_000
SINGLY_SHARE = 0.08
"""One `add` a turn is slow, so it gets only this share of the turns, spread evenly."""
BATCH_TURNS = 30

Batch = tuple[str, list[dict[str, str]]]


@dataclass(frozen=True)
class Run:
    turns_a_second: float
    tokens_a_turn: float


def either_script(request: Request) -> Response:
    """mem0 is told the same statements, in the form that it asks for."""
    prompt = request.body["messages"][-1]["content"] if "messages" in request.body else ""
    if "## New Messages" not in prompt:
        return plausible_script(request)
    _, *parts = re.split(r"(?m)^(user|assistant): ", prompt.partition("## New Messages")[2].partition("\n## ")[0])
    stated = _stated([{"role": role, "content": text} for role, text in zip(parts[::2], parts[1::2], strict=True)])
    return completion(json.dumps({"memory": [{"id": str(number), "text": text} for number, text in enumerate(stated)]}))


def measured(model: MeteredModel, turns: int, took: float) -> Run:
    prompts = sum(spent.prompt_tokens for stage, spent in model.spent.items() if stage != "embedding")
    return Run(turns / took, prompts / turns)


def factfold_run(home: Harness, model: MeteredModel, records: Records) -> Run:
    """With the one worker of `up`, once it has loaded: until all is folded, reconciled and embedded."""
    home.run("up")
    backfill(home, "warming", records[:WARMING_TURNS])
    model.spent.clear()
    times = backfill(home, "ours", records)
    print("Factfold:", ", ".join(f"{stage} after {took:.1f} s" for stage, took in times.items()), file=sys.stderr)
    return measured(model, len(records), times["embedded"])


def mem0_run(
    home: Harness, model: MeteredModel, python: Path, name: str, batches: Sequence[Batch], shares: int = 1
) -> Run:
    """In so many processes, once they have loaded."""
    server = {"model": "scripted", "api_key": "none", "openai_base_url": model.url}
    store = {"connection_string": home.database_url, "collection_name": name, "embedding_model_dims": DIMENSIONS}
    config: dict[str, Any] = {
        "llm": {"provider": "openai", "config": server},
        "embedder": {"provider": "openai", "config": server},
        "vector_store": {"provider": "pgvector", "config": store},
    }
    quiet = {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(home.folder / "mem0"), "NO_PROXY": "127.0.0.1"}
    scopes = sorted({scope for scope, _ in batches})
    with ExitStack() as stack:
        processes = []
        for number in range(shares):
            job, own = home.folder / f"{name}-{number}", set(scopes[number::shares])
            share = [batch for batch in batches if batch[0] in own]
            job.write_text(json.dumps({"config": config | {"history_db_path": f"{job}.db"}, "batches": share}))
            command = [str(python), "-P", str(Path(__file__).with_name("run_mem0.py")), str(job)]
            pipe = subprocess.PIPE
            process = stack.enter_context(
                subprocess.Popen(command, env=quiet, stdin=pipe, stdout=pipe, text=True, bufsize=1)
            )
            assert process.stdout and process.stdout.readline() == "ready\n"
            processes.append(process)
        model.spent.clear()
        for process in processes:
            print(file=process.stdin, flush=True)
        spans = [json.loads(process.communicate()[0]) for process in processes]
    said = [message for _, messages in batches for message in messages]
    if home.sql(f"select count(*) from {name}")[0][0] < 0.95 * len(set(_stated(said))):
        raise SystemExit("mem0 did not store the statements, so its rate would mean nothing.")
    return measured(model, len(said), max(end for _, end in spans) - min(start for start, _ in spans))


def figures(records: Records, python: Path, chart: Path | None) -> Iterator[Figure]:
    with (
        MeteredModel(either_script) as model,
        harness(FACTFOLD_LLM_BASE_URL=model.url, FACTFOLD_EMBEDDER="openai:scripted") as home,
    ):
        ours = factfold_run(home, model, records)
        stop_workers(home.settings.home)
        # Its graph is built once, in the background, and would slow the runs that follow.
        erase_tenant(home.database, "ours")
        singly = [(turn["author"], [_message(turn)]) for turn in records[:: round(1 / SINGLY_SHARE)]]
        per_turn = mem0_run(home, model, python, "per_turn", singly)
        together = list(_batches(records))
        batched = mem0_run(home, model, python, "batched", together)
        doubled = mem0_run(home, model, python, "doubled", together, 2)

    for name, run, theirs, target in (
        ("one `add` a turn", ours, per_turn, 20),
        ("batched", ours, batched, 1.5),
        ("batched, in two processes", ours, doubled, None),
    ):
        rates = f"{run.turns_a_second:,.0f} and {theirs.turns_a_second:,.0f}"
        yield Figure(
            f"turns a second, ours ÷ mem0's, {name}", rates, run.turns_a_second / theirs.turns_a_second, target
        )
    for name, theirs in (("one `add` a turn", per_turn), ("batched", batched)):
        tokens = f"{theirs.tokens_a_turn:,.0f} and {ours.tokens_a_turn:,.0f}"
        yield Figure(f"prompt tokens a turn, mem0's ÷ ours, {name}", tokens, theirs.tokens_a_turn / ours.tokens_a_turn)
    if chart:
        runs = {
            "Factfold": ours,
            "mem0, batched": batched,
            "mem0, per turn": per_turn,
        }
        speeds = {name: run.turns_a_second for name, run in runs.items()}
        costs = {name: run.tokens_a_turn for name, run in runs.items()}
        chart.write_text(bar_charts({"Turns a second": speeds, "Prompt tokens a turn": costs}), encoding="utf-8")


def _batches(records: Records) -> Iterator[Batch]:
    """Fill batches from each channel, with a thread's turns together. They are about as large as Factfold's packs."""
    in_order = sorted(records, key=lambda turn: (turn["channel"], turn.get("thread") or ""))
    for channel, turns in groupby(in_order, lambda turn: turn["channel"]):
        messages = list(map(_message, turns))
        yield from ((channel, messages[start : start + BATCH_TURNS]) for start in range(0, len(messages), BATCH_TURNS))


def _message(turn: dict[str, Any]) -> dict[str, str]:
    role = "user" if turn.get("role", "user") == "user" else "assistant"
    return {"role": role, "content": f"{turn.get('author_name') or turn['author']}: {turn['text']}"}


def _stated(messages: Sequence[dict[str, str]]) -> list[str]:
    return [quote for each in messages if each["role"] == "user" for *_, quote in statements_in(each["content"])]
