"""The Celery app. Postgres holds the work; Redis only wakes the workers, so losing it loses no stored turn."""

from typing import Any

from celery import Celery
from celery.signals import beat_init, setup_logging
from kombu import Queue

from workers.logs import configure_logging
from workers.settings import Settings

SWEEP_SECONDS = 2
EXPIRY_SECONDS = 3600
NIGHTLY_CHECK_SECONDS = 300
SOCKET_SECONDS = 10
LIVE_CALLS = 2
"""Model calls kept for live turns, on top of the concurrency, so that no backfill can take them."""
TASK_THREADS = 24
"""A worker's threads: more than the slow jobs can take, so that a wake-up always finds one free."""
CONTROL_QUEUE = "factfold.control"
EXTRACT_QUEUE = "factfold.extract"
UNUSED_QUEUE_SECONDS = 3600


def queue_for(settings: Settings, name: str) -> Queue:
    """Return the queue of that name. A command's workers get their own, so as to take no task that is for others."""
    if settings.tenants_file is None:
        return Queue(name, routing_key=name)
    name = f"{name}.{settings.tenants_file.parent.name}"
    return Queue(name, routing_key=name, expires=UNUSED_QUEUE_SECONDS)


def make_app(settings: Settings) -> Celery:
    app = Celery("factfold", broker=settings.redis_url, include=["workers.tasks"], set_as_current=False)
    control, extract = queue_for(settings, CONTROL_QUEUE), queue_for(settings, EXTRACT_QUEUE)
    app.conf.update(
        task_queues=[control, extract],
        task_default_queue=control.name,
        task_routes={"factfold.extract": {"queue": extract.name}},
        task_ignore_result=True,
        # Threads, so that tasks share one copy of the local models.
        worker_pool="threads",
        worker_concurrency=TASK_THREADS,
        worker_prefetch_multiplier=1,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS},
        beat_schedule={
            "sweep": _every(SWEEP_SECONDS, "factfold.sweep"),
            "expire": _every(EXPIRY_SECONDS, "factfold.expire"),
            "consolidate": _every(NIGHTLY_CHECK_SECONDS, "factfold.consolidate"),
        },
    )
    return app


def _every(seconds: float, task: str) -> dict[str, Any]:
    return {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 20)}}


app = make_app(Settings())


@setup_logging.connect
def _use_structlog(**_: Any) -> None:
    configure_logging(Settings().log_level)


@beat_init.connect
def _expire_at_start(**_: Any) -> None:
    # Beat waits a whole interval before a task's first run, and may be restarted sooner than that.
    app.send_task("factfold.expire")
