"""The task that delivers webhooks. Each receiver gets a thread of its own, so a slow one holds none of Celery's."""

import threading
from collections.abc import Collection

import structlog

from pipeline.deliver.rounds import Round
from storage import webhooks
from storage.database import Database
from storage.webhooks import Lease
from workers.celery import app
from workers.runtime import runtime

RECEIVERS_AT_ONCE = 32
"""Of those that answer, and as many again of those that are failing, so that these never take the others' places."""
CONNECTIONS = 2

_places = {is_failing: threading.BoundedSemaphore(RECEIVERS_AT_ONCE) for is_failing in (False, True)}
_gate = threading.BoundedSemaphore(CONNECTIONS)


@app.task(name="factfold.deliver")
def deliver() -> None:
    """Start a round for each receiver that is due."""
    state = runtime()
    start_rounds(state.database, state.tenants)


def start_rounds(database: Database, tenants: Collection[str] | None = None) -> list[threading.Thread]:
    started = []
    with database.connection() as connection:
        for due in webhooks.due(connection):
            places = _places[due["is_failing"]]
            if (tenants is None or due["tenant"] in tenants) and places.acquire(blocking=False):
                thread = None
                try:
                    if held := webhooks.lease(connection, due["tenant"], due["id"]):
                        # A daemon: if the worker stops, the lease runs out and the message is sent again.
                        thread = threading.Thread(target=_run, args=(database, held, places), daemon=True)
                        thread.start()
                        started.append(thread)
                finally:
                    if thread not in started:
                        places.release()
    return started


def _run(database: Database, held: Lease, places: threading.Semaphore) -> None:
    try:
        with structlog.contextvars.bound_contextvars(tenant=held.tenant):
            Round(database, held, _gate).run()
    finally:
        places.release()
