"""The CPU of a whole installation, idle and with many tenants whose windows wait for silence."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import psutil

from evals.bench.figure import Figure
from evals.bench.meter import MeteredModel
from evals.harness import Harness, harness, wait_until
from factfold.embedded.daemons import recorded_daemons
from factfold.embedded.home import STOP_ORDER
from pipeline.ingest.turns import Stored, store_batch
from pipeline.records.schemas import turn_or_deletion

TENANTS = 1000
SETTLING_SECONDS, MEASURED_SECONDS = 8, 20


def cpu_seconds(home: Harness) -> float:
    """Sum the time of every server and its children, those that have ended included."""
    total = 0.0
    for daemon in (each for kind in STOP_ORDER for each in recorded_daemons(home.settings.home, kind)):
        for process in (server, *server.children(recursive=True)) if (server := daemon.process()) else ():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def cores_used(home: Harness, tenants: range) -> float:
    """Give each tenant a live turn, and measure once they have all been indexed."""
    for number in tenants:
        turn = {"id": "1", "channel": "general", "author": "ana", "text": f"the build {number} passed"}
        records = [turn_or_deletion(turn | {"ts": datetime.now(UTC).isoformat()})]
        store_batch(home.database, f"tenant-{number}", records, Stored(), live=True)
    wait_until(lambda: home.sql("select count(*) from vectors") == [(tenants.stop,)])
    time.sleep(SETTLING_SECONDS)
    before = cpu_seconds(home)
    time.sleep(MEASURED_SECONDS)
    return (cpu_seconds(home) - before) / MEASURED_SECONDS


def figures(tenants: int) -> Iterator[Figure]:
    with MeteredModel() as model, harness(FACTFOLD_LLM_BASE_URL=model.url) as home:
        home.run("up")
        idle, waiting = cores_used(home, range(0)), cores_used(home, range(tenants))
        if home.sql("select count(*) from turns where window_id is null") != [(tenants,)]:
            raise SystemExit("Some windows closed before the measurement ended.")
    what = f"CPU with {tenants:,} tenants whose windows wait for silence ÷ with no tenant"
    yield Figure(what, f"{waiting:.3f} and {idle:.3f} cores", waiting / idle, at_most=3)
