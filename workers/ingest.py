"""The task by which bots send turns. Redis holds the only copy until it returns, so it never fails: it goes back."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
from celery.exceptions import Reject
from celery.signals import task_rejected, task_unknown, worker_ready
from kombu.exceptions import OperationalError
from psycopg.errors import LockNotAvailable
from redis import RedisError

from pipeline.ingest.enqueued import accept, keep_task, named_arguments, tenant_of
from storage import locks
from storage.waiting_room import WaitingRoom
from workers import set_aside
from workers.celery import app
from workers.runtime import runtime
from workers.tasks import hurry

PAUSE_SECONDS = 1
WAITING_AT_ONCE = 2
"""Tasks that wait for tenants' locks. Each holds a thread, and a connection that extraction also needs."""

log = structlog.get_logger()

_room = WaitingRoom(WAITING_AT_ONCE)
_storing: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_locked: set[str] = set()
"""The tenants whose task gave up its wait. None of their tasks is tried until the lock is seen to be free."""


@app.task(name="factfold.ingest", acks_late=True)
def ingest(*args: object, **kwargs: object) -> None:
    """Store turn records, given as `tenant`, `turns` and optionally `backfill`. What cannot be stored is kept."""
    given = named_arguments(args, kwargs)
    tenant = tenant_of(given)
    with _put_back_on_failure():
        if not _store_unless_busy(tenant, given):
            request: Any = ingest.request
            set_aside.add(app, tenant, request.properties["delivery_tag"])
    with suppress(OperationalError, RedisError):
        _call_next(tenant)


def _store_unless_busy(tenant: str, given: dict[str, object]) -> bool:
    """Store a task, and say whether it was. A tenant has one task at work, so its backlog takes one thread."""
    if tenant in _locked or not _storing[tenant].acquire(blocking=False):
        return False
    try:
        with _room.in_use():
            is_urgent = accept(runtime().database, given)
    except LockNotAvailable:
        _locked.add(tenant)
        return False
    finally:
        _storing[tenant].release()
    if is_urgent:
        # As a task of its own, since this one should not stay in Redis for as long as a model takes.
        with suppress(OperationalError):
            hurry.apply_async((tenant,), retry=False)
    return True


def _call_next(tenant: str) -> None:
    if tenant not in _locked and not _storing[tenant].locked():
        set_aside.bring_back_oldest(app, tenant)


def _resume_unlocked_tenants() -> None:
    """Bring back the tasks that no running task will. Beat cannot ask for this, since they may have filled Redis."""
    while True:
        try:
            for tenant in set_aside.tenants(app) | _locked:
                with runtime().chores.connection() as connection:
                    is_free = locks.try_lock_shared(connection, tenant)
                if is_free:
                    _locked.discard(tenant)
                    _call_next(tenant)
        except Exception as error:
            log.warning("turns that were set aside wait for Redis or Postgres", error=type(error).__name__)
        time.sleep(PAUSE_SECONDS)


@worker_ready.connect
def _start_resuming(**_: Any) -> None:
    threading.Thread(target=_resume_unlocked_tenants, daemon=True).start()


@app.task(name="factfold.refuse", acks_late=True)
def refuse(given: dict[str, object], cause: str) -> None:
    """Keep the arguments of a task that Celery would drop."""
    with _put_back_on_failure(), _room.in_use():
        keep_task(runtime().database, given, cause)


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
