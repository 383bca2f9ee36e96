"""The Celery app. Postgres holds the work; Redis only wakes the workers, so losing it loses no stored turn."""

import os
import ssl
import threading
from typing import Any

from celery import Celery
from celery.signals import setup_logging, worker_init, worker_shutting_down
from kombu import Queue

from workers.broker import wait_until_usable
from workers.logs import configure_logging
from workers.settings import Settings
from workers.transport import Transport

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
SHUTDOWN_SECONDS = 10


class App(Celery):
    """Connects to the Redis of the settings, where Celery would prefer another project's CELERY_BROKER_URL."""

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        connection: Any = super().connection_for_write(url or self.conf.first("broker_url"), **options)
        connection.transport_cls = Transport
        return connection

    connection_for_read = connection_for_write


def queue_for(settings: Settings, name: str) -> Queue:
    """Return the queue of that name. A command's workers get their own, so as to take no task that is for others."""
    if settings.tenants_file is None:
        return Queue(name, routing_key=name)
    name = f"{name}.{settings.tenants_file.parent.name}"
    return Queue(name, routing_key=name, expires=UNUSED_QUEUE_SECONDS)


def make_app(settings: Settings) -> Celery:
    tasks = ["workers.tasks", "workers.ingest"]
    app = App("factfold", broker=settings.redis_url, backend="disabled", include=tasks, set_as_current=False)
    is_encrypted = (settings.redis_url or "").startswith("rediss://")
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
        # Redis answers with an error as it turns replica.
        broker_channel_error_retry=True,
        broker_use_ssl=is_encrypted and {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        broker_transport_options={
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
            "visibility_timeout": settings.lease_seconds,
            "unacked_restore_interval": settings.lease_seconds / 4,
        },
        beat_scheduler="workers.beat:SteadyScheduler",
        beat_schedule={
            "sweep": _every(SWEEP_SECONDS, "factfold.sweep"),
            "expire": _every(EXPIRY_SECONDS, "factfold.expire"),
            "consolidate": _every(NIGHTLY_CHECK_SECONDS, "factfold.consolidate"),
        },
    )
    return app


def _every(seconds: float, task: str) -> dict[str, Any]:
    return {"task": task, "schedule": seconds}


app = make_app(Settings())


@setup_logging.connect
def _use_structlog(**_: Any) -> None:
    configure_logging(Settings().log_level)


@worker_init.connect
def _refuse_unusable_broker(**_: Any) -> None:
    settings = Settings()
    if settings.database_url and settings.redis_url:
        # A command's workers have queues of their own, which no other installation takes from.
        owner = wait_until_usable(app, None if settings.tenants_file else settings.database_url)
        app.conf.broker_transport_options["installation"] = owner


@worker_shutting_down.connect
def _end_in_time(**_: Any) -> None:
    """Celery waits for every running task. None need finish: what is not committed is done again."""
    deadline = threading.Timer(SHUTDOWN_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
