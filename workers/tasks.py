"""Thin tasks. They take no arguments: what to do next is always read from Postgres."""

import time
from typing import Any

import structlog
from celery.signals import worker_init, worker_shutting_down
from kombu.exceptions import OperationalError

from pipeline.judging import judge_nominated
from pipeline.leases import recover_expired
from pipeline.windowing import close_due_windows
from storage import judgements, providers, queue, windows
from workers.celery import EXTRACT_QUEUE, app
from workers.model_choice import chosen_model
from workers.policies import break_policy
from workers.runtime import runtime, stop_runtime
from workers.settings import Settings, SettingsError

WAITING_WAKE_UPS = 256
# An extraction task takes further windows for this long, and then lets other tasks have its thread.
TURN_SECONDS = 2
PAIRS_PER_TENANT = 50
JUDGING_EXPIRES_SECONDS = 20

log = structlog.get_logger()


@app.task(name="factfold.sweep")
def sweep() -> None:
    """Close the windows that are due, recover expired leases, and wake workers for what is ready."""
    state = runtime()
    with state.database.connection() as connection:
        tenants = windows.tenants_with_uncut_turns(connection)
    for tenant in tenants:
        close_due_windows(state.database, tenant, break_policy(state.settings))
    recover_expired(state.database)
    with state.database.connection() as connection:
        ready = (
            0 if providers.is_paused(connection, state.provider) else queue.ready_count(connection, WAITING_WAKE_UPS)
        )
        unjudged = state.settings.entailment and judgements.tenants_with_nominations(connection)
    if unjudged:
        judge.apply_async(expires=JUDGING_EXPIRES_SECONDS)
    if ready:
        with app.connection_for_write() as broker:
            channel: Any = broker.default_channel
            waiting = channel.queue_declare(EXTRACT_QUEUE).message_count
        _wake(ready - waiting)


@app.task(name="factfold.extract")
def extract() -> None:
    """Process the most urgent windows."""
    state = runtime()
    # The calls in progress wake their own successors, so a wake-up with no free slot is simply dropped.
    if not state.call_slots.acquire(blocking=False):
        return
    try:
        deadline = time.monotonic() + TURN_SECONDS
        while (more := state.processor.process_next()) and time.monotonic() < deadline:
            pass
    finally:
        state.call_slots.release()
    _wake(int(more))


@app.task(name="factfold.judge")
def judge() -> None:
    """Give verdicts on some of the look-alike keys and values."""
    state = runtime()
    if not state.judging.acquire(blocking=False):
        return
    try:
        with state.database.connection() as connection:
            tenants = judgements.tenants_with_nominations(connection)
        for tenant in tenants:
            with structlog.contextvars.bound_contextvars(tenant=tenant):
                judge_nominated(state.database, state.entailment, tenant, PAIRS_PER_TENANT)
    finally:
        state.judging.release()


def _wake(count: int) -> None:
    try:
        for _ in range(count):
            extract.delay()
    except OperationalError:
        log.warning("Redis is away; the next sweep will wake the workers")


@worker_init.connect
def _refuse_incomplete_settings(**_: Any) -> None:
    settings = Settings()
    if not (settings.database_url and settings.redis_url):
        raise SystemExit("A worker needs FACTFOLD_DATABASE_URL and FACTFOLD_REDIS_URL; `factfold up` starts its own.")
    try:
        chosen_model(settings)
    except SettingsError as error:
        raise SystemExit(str(error)) from None


@worker_shutting_down.connect
def _hand_back_leases(**_: Any) -> None:
    stop_runtime()
