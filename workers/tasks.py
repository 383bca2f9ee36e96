"""Thin tasks. They take no arguments: what to do next is always read from Postgres."""

import time
from typing import Any

import structlog
from celery.signals import worker_init, worker_shutting_down
from kombu.exceptions import OperationalError

from pipeline.leases import recover_expired
from pipeline.windowing import close_due_windows
from storage import providers, queue, windows
from workers.celery import EXTRACT_QUEUE, app
from workers.model_choice import chosen_model
from workers.policies import break_policy
from workers.runtime import runtime, stop_runtime
from workers.settings import Settings, SettingsError

WAITING_WAKE_UPS = 256
# An extraction task takes further windows for this long, and then lets other tasks have its thread.
TURN_SECONDS = 2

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
