"""How well workers keep a slow model busy."""

import threading
import time
from collections.abc import Iterator

from evals.bench.figure import Figure
from evals.bench.meter import MeteredModel, stage_of
from evals.harness import harness, wait_until
from evals.plausible_script import plausible_script
from evals.scripted_model import Request, Response
from evals.workspace_chat import workspace_chat

CALL_SECONDS = 4
ALLOWED_AT_ONCE = 64
ROUNDS = 10
PACK_TURNS = 35


def calls_a_second(workers: int, concurrency: int) -> float:
    """From the first call until the backlog is gone."""
    allowed, begun = threading.Semaphore(ALLOWED_AT_ONCE), []

    def respond(request: Request) -> Response:
        if stage_of(request) != "extraction":
            return plausible_script(request)
        begun.append(time.perf_counter())
        with allowed:
            time.sleep(CALL_SECONDS)
        return plausible_script(request)

    with MeteredModel(respond) as model, harness(FACTFOLD_LLM_BASE_URL=model.url, FACTFOLD_EMBEDDER="none") as home:
        for _ in range(workers):
            home.celery("worker", FACTFOLD_CONCURRENCY=str(concurrency))
        home.store("default", workspace_chat(ROUNDS * PACK_TURNS * workers * concurrency))
        home.cut("default")
        home.wait_for_workers(workers)
        home.celery("beat")
        wait_until(lambda: not home.pending("default"))
        return len(begun) / (time.perf_counter() - begun[0])


def figures() -> Iterator[Figure]:
    limit = ALLOWED_AT_ONCE / CALL_SECONDS
    for name, workers, target in (("a worker for each core", 2, 0.8), ("one worker", 1, None)):
        rate = calls_a_second(workers, ALLOWED_AT_ONCE // workers)
        yield Figure(
            f"calls a second ÷ what 64 calls of 4 s allow, {name}", f"{rate:.1f} and {limit:g}", rate / limit, target
        )
    one, two = calls_a_second(1, 8), calls_a_second(2, 8)
    yield Figure("calls a second, two workers ÷ one", f"{two:.1f} and {one:.1f}", two / one, 1.8)
