"""The Celery tasks that find their work in Postgres, and so carry no text."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any

import structlog
from celery.signals import worker_init, worker_ready, worker_shutting_down
from kombu.exceptions import OperationalError
from psycopg.errors import LockNotAvailable

from pipeline.extract.leases import recover_expired
from pipeline.privacy.expiry import expire
from pipeline.window.assign import close_due_windows
from storage import (
    clock,
    consolidations,
    locks,
    metrics,
    providers,
    queue,
    retention,
    scratch,
    statements,
    statistics,
    webhooks,
)
from storage.database import now
from storage.priority import priority
from workers.celery import EXTRACT_QUEUE, app, queue_for
from workers.chores import TENANTS_AT_ONCE
from workers.delivery import deliver
from workers.factories import break_policy
from workers.model_choice import destination
from workers.runtime import runtime, stop_runtime
from workers.settings import Settings

WAKE_UPS = 16
INDEXING_SECONDS = 10

log = structlog.get_logger()


@app.task(name="factfold.sweep")
def sweep() -> None:
    """Close the windows that are due, recover expired leases, and wake workers for what is ready."""
    state = runtime()
    with suppress(LockNotAvailable):
        clock.follow_step(state.chores, timedelta(seconds=state.settings.lease_seconds))
    state.cutter.cut_due()
    recover_expired(state.chores, state.tenants)
    with state.chores.connection() as connection:
        with suppress(LockNotAvailable):
            scratch.remove_abandoned(connection)
        metrics.note_sweep(connection)
        statistics.refresh(connection)
        is_paused = providers.is_paused(connection, state.provider)
        ready = 0 if is_paused else queue.ready_count(connection, WAKE_UPS, state.tenants)
    if state.served(webhooks.tenants_with_work):
        deliver.apply_async()
    if state.reconciler and state.served(statements.tenants_with_work):
        judge.apply_async()
    if state.served(state.indexer.tenants_with_work):
        index.apply_async()
    if ready:
        _wake_for(ready)


@app.task(name="factfold.extract")
def extract() -> None:
    """Start a thread that processes the most urgent windows. If all are busy with packs, live windows do not wait."""
    if not runtime().extraction_pool.add_one():
        with priority.going_first():
            _extract_live()


@app.task(name="factfold.hurry")
def hurry(tenant: str) -> None:
    """Close and extract a tenant's live windows now, ahead of any backfill."""
    state = runtime()
    with priority.going_first():
        close_due_windows(state.database, tenant, break_policy(state.settings), only_live=True)
        _wake(int(not _extract_live()))


def _extract_live() -> bool:
    """Process all live windows, if a thread that is kept for them is free. The caller is inside `going_first`."""
    state = runtime()
    if not state.live_slots.acquire(blocking=False):
        return False
    try:
        while state.processor.process_next(
            only_live=True, around_call=priority.stepping_aside, around_wait=partial(_giving_up, state.live_slots)
        ):
            pass
    finally:
        state.live_slots.release()
    return True


@app.task(name="factfold.judge")
def judge() -> None:
    """Give each tenant a round of reconciling, and queue itself again if that got anywhere."""
    state, progressed = runtime(), False
    for tenant in state.judging.each_free(state.served(statements.tenants_with_work)):
        with state.judging.attempt(tenant):
            progressed |= bool(state.reconciler and state.reconciler.work(tenant))
    if progressed:
        judge.apply_async()


@app.task(name="factfold.index")
def index() -> None:
    """Index and embed new passages for a few seconds, and queue itself again if more are left."""
    state = runtime()
    if state.indexer.work_for(INDEXING_SECONDS, state.served(state.indexer.tenants_with_work)):
        index.apply_async()


@app.task(name="factfold.consolidate")
def consolidate(tenant: str | None = None) -> None:
    """Consolidate the given tenant now, or else every tenant whose nightly run is due."""
    state = runtime()
    if tenant is not None:
        _consolidate(tenant)
        return
    due = iter(state.served(lambda connection: consolidations.due_tenants(connection, now(connection))))
    with ThreadPoolExecutor(TENANTS_AT_ONCE) as threads:
        list(threads.map(_run_nights, [due] * TENANTS_AT_ONCE))


def _run_nights(due: Iterator[str]) -> None:
    """Take tenants in turn. One that is locked is left for the next check, and another task may have finished one."""
    state = runtime()
    for tenant in state.consolidating.each_free(due):
        with state.chores.connection() as connection:
            is_due = consolidations.due_tenants(connection, now(connection), tenant)
            may_start = is_due and locks.try_lock_shared(connection, tenant)
        if may_start:
            _consolidate(tenant)


def _consolidate(tenant: str) -> None:
    state = runtime()
    with state.consolidating.attempt(tenant):
        if report := state.consolidator.run(tenant):
            log.info("consolidated", **vars(report))


@app.task(name="factfold.expire")
def expire_old_text() -> None:
    """Drop the turns and traces that tenants keep no longer."""
    state = runtime()
    left = set(state.served(retention.tenants_with_limits))
    # A locked tenant is passed over, and waited for once the others are done.
    for database in (state.chores, state.database):
        for tenant in sorted(left):
            with state.expiring.attempt(tenant):
                log.info("expired", **asdict(expire(database, tenant)))
                left.remove(tenant)


@contextmanager
def _giving_up(slots: threading.Semaphore) -> Iterator[None]:
    slots.release()
    with priority.stepping_aside():
        try:
            yield
        finally:
            slots.acquire()


def _wake_for(ready: int) -> None:
    """Top up the wake-ups that wait in Redis, to one for each ready window."""
    with app.connection_for_write() as broker:
        channel: Any = broker.default_channel
        waiting = channel.queue_declare(queue_for(runtime().settings, EXTRACT_QUEUE).name).message_count
    _wake(ready - waiting)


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


@worker_ready.connect
def _say_where_text_goes(**_: Any) -> None:
    log.info(destination(Settings()))


@worker_shutting_down.connect
def _release_leases(**_: Any) -> None:
    stop_runtime()
