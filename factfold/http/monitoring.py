"""Liveness, readiness and Prometheus metrics. They name no tenant."""

import asyncio
import hmac
import time
from collections.abc import Iterator
from functools import lru_cache

import psycopg
from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from factfold.http.auth import Credentials
from factfold.http.replies import reply
from storage import metrics
from storage.connection import ReadOnly
from storage.database import Database, Row
from workers.settings import Settings

CACHED_SECONDS = 5
PATIENCE_SECONDS = 2
GAUGES = {
    "open_turns": "Turns whose window has not closed.",
    "pending_turns": "Turns in windows that wait for the model.",
    "parked_turns": "Turns that the model kept failing on.",
    "refused_records": "Records that were sent through Celery and could not be stored.",
    "backlog_age_seconds": "How long the oldest ready window has waited, but for those over budget.",
    "sweep_age_seconds": "Since a worker last swept; infinite if none ever has.",
    "paused_providers": "Model servers that are failing.",
    "tenants_stalled": "Tenants whose backlog does not move.",
    "tenants_with_failed_night": "Tenants whose last consolidation failed.",
    "tenants_failing_indexing": "Tenants for which indexing or embedding fails.",
    "tenants_failing_chores": "Tenants for which cutting, judging or expiry fails.",
    "tenants_over_budget": "Tenants whose work is deferred until tomorrow.",
    "empty_windows_in_a_row": "Windows finished since the last one that gave a claim.",
    "tokens_today": "Tokens spent since midnight UTC.",
    "tenants_failing_webhooks": "Tenants with a receiver of webhooks that fails or is behind.",
    "open_conflicts": "Entries that wait for review, in each audience.",
    "unembedded_passages": "Passages that wait for the embedder.",
    "tenants_not_consolidated": "Tenants with an overdue night.",
}


class Monitor(Collector):
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._cached_gauges = lru_cache(maxsize=1)(self._read_gauges)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.requests = Histogram("factfold_http_seconds", "Time to answer.", ["status"], registry=self._registry)
        self.router = APIRouter(tags=["operate"])
        self.router.get("/healthz")(self.is_alive)
        self.router.get("/readyz")(self.is_ready)
        self.router.get("/metrics")(self.metrics)

    async def is_alive(self) -> dict[str, str]:
        """The process answers."""
        return {"status": "ok"}

    async def is_ready(self) -> Response:
        """Turns can be stored. That takes Postgres alone."""
        try:
            # Not in one of the requests' threads, which may all be waiting for Postgres.
            await asyncio.wait_for(asyncio.to_thread(self._database.check_writable, PATIENCE_SECONDS), PATIENCE_SECONDS)
        except ReadOnly:
            return reply({"status": "Postgres is read-only"}, 503)
        except (psycopg.OperationalError, TimeoutError):
            return reply({"status": "Postgres does not answer"}, 503)
        return reply({"status": "ok"})

    def metrics(self, credentials: Credentials) -> Response:
        """Figures over every tenant, so they take the operator's token and no tenant's."""
        wanted, given = self._settings.metrics_token, credentials.credentials if credentials else ""
        if not (wanted and given and hmac.compare_digest(given.encode(), wanted.get_secret_value().strip().encode())):
            advice = "set FACTFOLD_METRICS_TOKEN on the server, and send it as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        found = self._cached_gauges(time.monotonic() // CACHED_SECONDS)
        yield GaugeMetricFamily("factfold_database_up", "Whether Postgres answers.", bool(found))
        for name, value in found.items():
            yield GaugeMetricFamily(f"factfold_{name}", GAUGES[name], float("inf" if value is None else value))

    def _read_gauges(self, _period: float) -> Row:
        try:
            with self._database.connection(PATIENCE_SECONDS) as connection:
                return metrics.read(connection) | metrics.unhealthy_tenants(connection, self._settings.silence_seconds)
        except psycopg.OperationalError:
            return {}


class Timed:
    def __init__(self, app: ASGIApp, requests: Histogram) -> None:
        self._app = app
        self._requests = requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                self._requests.labels(status).observe(time.perf_counter() - started)
