"""The task by which bots send turns. Redis holds the only copy until it returns, so it never fails: it goes back."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
from celery.exceptions import Reject
from celery.signals import task_rejected, task_unknown
from kombu.exceptions import OperationalError

from pipeline.ingest.enqueued import accept, keep_task, named_arguments, tenant_of
from workers.celery import app
from workers.runtime import runtime
from workers.tasks import hurry

PAUSE_SECONDS = 1
TURN_SECONDS = 2
THREADS_PER_TENANT = 3
"""One stores and two wait. A tenant's further tasks go to the back of the queue, so that other tenants' come up."""
REQUEUE_SECONDS = 0.1
"""Keeps a backlog that only goes round from taking a whole core."""

log = structlog.get_logger()

# One task of a tenant at a time, so that a locked tenant ties up one connection.
_storing: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_threads: defaultdict[str, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(THREADS_PER_TENANT))


@app.task(name="factfold.ingest", acks_late=True)
def ingest(*args: object, **kwargs: object) -> None:
    """Store turn records, given as `tenant`, `turns` and optionally `backfill`. What cannot be stored is kept."""
    given = named_arguments(args, kwargs)
    tenant = tenant_of(given)
    with _held(_threads[tenant], REQUEUE_SECONDS), _held(_storing[tenant], TURN_SECONDS), _put_back_on_failure():
        is_urgent = accept(runtime().database, given)
    if is_urgent:
        # As a task of its own, since this one should not stay in Redis for as long as a model takes.
        with suppress(OperationalError):
            hurry.apply_async((tenant,), retry=False)


@app.task(name="factfold.refuse", acks_late=True)
def refuse(given: dict[str, object], cause: str) -> None:
    """Keep the arguments of a task that Celery would drop."""
    with _put_back_on_failure():
        keep_task(runtime().database, given, cause)


@contextmanager
def _held(lock: "threading.Lock | threading.Semaphore", patience: float) -> Iterator[None]:
    """Hold the lock, or put the task back if it is not free within that many seconds."""
    if not lock.acquire(timeout=patience):
        raise Reject(requeue=True)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _put_back_on_failure() -> Iterator[None]:
    """Celery's own retry would send the task anew, which can fail, and for a time on the worker's clock."""
    try:
        yield
    except Exception as error:
        log.warning("turns wait in Redis until Postgres takes them", error=type(error).__name__)
        time.sleep(PAUSE_SECONDS)
        raise Reject(requeue=True) from None


@task_unknown.connect
def _keep_misnamed(name: str, message: Any, **_: Any) -> None:
    with suppress(Exception):
        args, kwargs, _embedded = message.decode()
        # Without a list, it is a wake-up of another release.
        if any(isinstance(each, list) for each in (*args, *kwargs.values())):
            refusal = named_arguments(args, kwargs), f"there is no task called {name}"
            try:
                refuse.delay(*refusal)
            except OperationalError:
                # A full Redis gives tasks and takes none.
                refuse(*refusal)


@task_rejected.connect
def _note_unreadable(**_: Any) -> None:
    refuse.delay({}, "a task could not be read, so its turns are not kept; send tasks with the json serializer")
