"""Ten times the work, and what it costs in time, memory and disk."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any

import psutil

from evals.bench.backfill import WARMING_TURNS, backfill
from evals.bench.chat import Chat, Records
from evals.bench.figure import Figure
from evals.bench.meter import MeteredModel
from evals.harness import START, Harness, harness, seconds, wait_until
from evals.plausible_script import KEYS

TURNS, CLAIMS, VERSIONS, COMMITS = 20_000, 30_000, 20_000, 2000
MEGABYTE = 1e6


def compared(what: str, fewer: float, more: float) -> Figure:
    return Figure(f"time for {what}", f"{more:.1f} and {fewer:.1f} s", more / fewer, at_most=12)


def tenfold(what: str, count: int, work: Callable[[int], object]) -> Figure:
    fewer, more = seconds(partial(work, count // 10)), seconds(partial(work, count))
    return compared(f"{count:,} {what} ÷ {count // 10:,}", fewer, more)


@contextmanager
def watching_memory(process: psutil.Process) -> Iterator[list[float]]:
    sizes, done = [process.memory_info().rss / MEGABYTE], threading.Event()

    def watch() -> None:
        while not done.wait(0.1):
            sizes.append(process.memory_info().rss / MEGABYTE)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sizes
    finally:
        done.set()


def night(home: Harness, tenant: str) -> None:
    home.send("factfold.consolidate", tenant)
    wait_until(lambda: home.sql("select 1 from consolidations where tenant = %s and finished_at is not null", tenant))


def of_turns(chat: Chat, turns: int) -> Iterator[Figure]:
    """With one worker, which also does the night."""
    more = chat(turns)
    runs = {"warming": chat(min(WARMING_TURNS, len(more) // 10)), "fewer": chat(len(more) // 10), "more": more}
    times, peaks = {}, {}
    with MeteredModel() as model, harness(FACTFOLD_LLM_BASE_URL=model.url) as home:
        worker = home.celery("worker")
        home.celery("beat")
        home.wait_for_workers(1)
        for tenant, records in runs.items():
            with watching_memory(worker) as sizes:
                times[tenant] = backfill(home, tenant, records) | {"night": seconds(partial(night, home, tenant))}
            peaks[tenant] = max(sizes)
        total = sum(map(len, runs.values()))
        stored = home.sql("select pg_database_size(current_database())")[0][0] / total
        used = 1000 * sum(worker.cpu_times()[:2]) / total
    print(f"A turn costs {used:.2f} ms of a worker's CPU, and {stored:,.0f} bytes of disk.", file=sys.stderr)
    counts = f"{len(more):,} turns ÷ {len(runs['fewer']):,}"
    for stage in ("folded", "reconciled", "embedded"):
        yield compared(f"{counts}, until {stage}", times["fewer"][stage], times["more"][stage])
    yield compared(f"the first night of {counts}", times["fewer"]["night"], times["more"]["night"])
    shown = f"{peaks['more']:.0f} and {peaks['fewer']:.0f} MB"
    yield Figure("the worker's peak memory in each, night included", shown, peaks["more"] / peaks["fewer"], at_most=1.2)


def of_claims(chat: Chat, claims: int) -> Iterator[Figure]:
    """Each turn gives a ready-made claim about its author, so the busiest members have the fullest slots."""

    def stated(records: Records) -> Iterator[dict[str, Any]]:
        for number, turn in enumerate(records):
            value = max(turn["text"].split()[-3:], key=len, default="nothing")[:100]
            subject = turn["author"] if turn.get("role", "user") == "user" else f"reader {number % 500}"
            yield {"subject": subject, "key": KEYS[number % len(KEYS)], "value": value, "ts": turn["ts"]}

    count = len(chat(claims))
    made = {size: list(stated(chat(size))) for size in (count // 10, count)}
    with harness() as home:
        home.remember("warming", made[count // 10][:100])
        yield tenfold("claims", count, lambda size: home.remember(f"claims-{size}", made[size]))


def of_one_slot() -> Iterator[Figure]:
    def versions(count: int) -> Iterator[dict[str, Any]]:
        for number in range(count):
            at = START + timedelta(minutes=number)
            yield {"subject": "U1", "key": "lives_in", "value": f"place {number}", "ts": at}

    with harness() as home:

        def singly(count: int) -> None:
            for each in versions(count):
                home.remember(f"singly-{count}", [each])

        yield tenfold("versions of one slot", VERSIONS, lambda count: home.remember(f"slot-{count}", versions(count)))
        yield tenfold("versions of one slot, a commit each,", COMMITS, singly)
