"""How long a live correction takes to become a fact, on a quiet system and while a backfill is stored, cut and read."""

import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, islice

import httpx2

from evals.bench.chat import Records
from evals.bench.figure import Figure
from evals.bench.meter import MeteredModel
from evals.harness import harness, percentile
from evals.plausible_script import plausible_script
from evals.scripted_model import Request, Response, default_script, delayed
from storage import locks
from workers.runtime import THREAD_TURN_SECONDS

TURNS = 30_000
CORRECTIONS = 50
MODEL_SECONDS = 0.5
PAUSE_SECONDS = 0.2
CORRECTING = "actually locker = "


def slow_script(request: Request) -> Response:
    is_live = any(text.startswith(CORRECTING) for text in request.texts)
    return delayed(MODEL_SECONDS, default_script(request) if is_live else plausible_script(request))


def correct(http: httpx2.Client, number: int) -> float:
    """Time a correction from before its request until a reader is told the new value, less the model's time."""
    time.sleep(PAUSE_SECONDS)
    turn = {"id": str(number), "channel": "live", "author": "live", "text": f"{CORRECTING}{number}"}
    started = time.perf_counter()
    http.post("/v1/turns", json={"turns": [turn | {"ts": datetime.now(UTC).isoformat()}]}).raise_for_status()
    time.sleep(max(0, started + MODEL_SECONDS - time.perf_counter()))
    while [fact["value"] for fact in http.get("/v1/facts?subject=live").json()["facts"]] != [str(number)]:
        time.sleep(0.005)
    return time.perf_counter() - started - MODEL_SECONDS


def figures(records: Records, turns: int, corrections: int, *, of_another: bool = False) -> Iterator[Figure]:
    """The backfill is the live tenant's own, or another's, which is then also locked as by a long erasure.

    An export that is shorter than `turns` is repeated in other channels, so that it outlasts the corrections.
    """
    # The scripted model shares this process, and its work on packs must not delay the stopwatch.
    sys.setswitchinterval(THREAD_TURN_SECONDS)
    repeated = (each | {"channel": f"{each['channel']}-{copy}"} for copy in count() for each in records)
    tenant = "large" if of_another else "default"
    times: dict[str, list[float]] = {}
    with MeteredModel(slow_script) as model, harness(FACTFOLD_LLM_BASE_URL=model.url) as home:
        (up,), (issued,) = home.run("up"), home.run("token", "create", "--scope", "write", "--scope", "read")
        backfill = home.command("import", home.file(islice(repeated, turns)), "--no-wait", "--tenant", tenant)
        headers, numbers = {"Authorization": f"Bearer {issued['token']}"}, count()
        with httpx2.Client(base_url=up["url"], headers=headers, trust_env=False, timeout=60) as http:
            # The first few wait for the worker and its embedder to load.
            quiet = [correct(http, next(numbers)) for _ in range(5 + corrections)][5:]
            busy = times["during another tenant's backfill" if of_another else "during a backfill"] = []
            with subprocess.Popen(backfill, env=home.environment, stdout=subprocess.DEVNULL) as storing:
                while len(busy) < corrections and (storing.poll() is None or home.pending(tenant)):
                    busy.append(correct(http, next(numbers)))
            if len(busy) < corrections / 2 or (of_another and not home.pending(tenant)):
                raise SystemExit("The backfill ended before the corrections were made.")
            if of_another:
                with home.database.transaction() as erasure:
                    locks.lock_exclusive(erasure, tenant)
                    times["while another tenant is stuck"] = [correct(http, next(numbers)) for _ in range(corrections)]
    for when, taken in times.items():
        for percent, target in ((50, None), (95, 2)):
            during, otherwise = percentile(taken, percent), percentile(quiet, percent)
            what = f"a live correction beyond the model's {MODEL_SECONDS} s, {when} ÷ when quiet, p{percent}"
            yield Figure(what, f"{during * 1000:.0f} and {otherwise * 1000:.0f} ms", during / otherwise, at_most=target)
