"""The checks of `doctor` that ask whether work is getting done, for one tenant or for all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import redis
from kombu.exceptions import OperationalError

from factfold.cli.every_tenant import some_of
from factfold.cli.output import counted
from factfold.cli.problems import ADVICE, tenantless_refusals
from factfold.embedded import home
from factfold.embedded.redis import ensure_redis
from storage import metrics, providers, tenants
from storage.database import Connection, Row, now
from workers.celery import CONTROL_QUEUE, EXTRACT_QUEUE, make_app
from workers.settings import Settings

BACKLOG_OLD_SECONDS = 900
# Every reply is awaited for the whole time, so only a busy or missing worker costs the longer one.
REPLY_SECONDS = (1, 5)


@dataclass(frozen=True)
class Check:
    check: str
    found: str
    advice: str | None = None
    """What to do about it, or None if all is well."""


@dataclass(frozen=True)
class Examined:
    settings: Settings
    connection: Connection
    only: str | None
    """The tenant that was named, or None for all."""
    tenants: list[Row]
    """Their rows of `storage.tenants.overview`."""


def check_work(settings: Settings, connection: Connection, only: str | None) -> Iterator[Check]:
    rows = tenants.overview(connection, only, silence_seconds=settings.silence_seconds)
    for check in CHECKS:
        yield from check(Examined(settings, connection, only, rows))


def _workers(examined: Examined) -> Iterator[Check]:
    """A sweep proves beat, the broker, a control worker and its database. The rest have to be asked."""
    settings, count = examined.settings, sum(row["pending"] for row in examined.tenants)
    pending, running = f"{counted(count, 'turn')} pending", home.running(settings)
    is_needed = count or settings.redis_url or "api" in running
    sweep_age = metrics.read(examined.connection)["sweep_age_seconds"]
    if stalled := _having(examined, "stalled"):
        pending += f" ({stalled})"
    moment = now(examined.connection)
    waits = (row["waiting_since"] for row in examined.tenants if "budget" not in row["problems"])
    waited = (moment - min(filter(None, waits), default=moment)).total_seconds()
    is_sweeping = sweep_age is not None and sweep_age <= tenants.SWEEP_OVERDUE.total_seconds()
    if not (is_sweeping and (settings.redis_url or "redis" in running)):
        advice = "Run `factfold up` or `factfold drain`, or start beat and a worker for factfold.control."
        yield Check("workers", f"none is sweeping; {pending}", advice if is_needed else None)
    elif not (is_needed or "worker" in running):
        yield Check("workers", f"none is running; {pending}")
    elif missing := " or ".join(_unserved_queues(settings)):
        advice = "Run `factfold up`, or start a worker for each queue, with the same FACTFOLD_REDIS_URL."
        yield Check("workers", f"none answers through Redis for {missing}; {pending}", advice)
    elif stalled:
        yield Check("workers", pending, "See the workers' log. `factfold drain --tenant NAME` processes it now.")
    elif waited > BACKLOG_OLD_SECONDS:
        advice = "Unless a backfill is running, add a worker for factfold.extract, or raise FACTFOLD_CONCURRENCY."
        yield Check("workers", f"{pending}, for up to {waited / 60:,.0f} minutes", advice)
    else:
        yield Check("workers", f"sweeping, and answering for each queue; {pending}")


def _unserved_queues(settings: Settings) -> list[str]:
    missing = [CONTROL_QUEUE, EXTRACT_QUEUE]
    with make_app(settings.model_copy(update={"redis_url": ensure_redis(settings)})) as app:
        app.conf.broker_connection_max_retries = 0
        for seconds in REPLY_SECONDS:
            try:
                replies = app.control.inspect(timeout=seconds).active_queues() or {}
            except (OperationalError, redis.RedisError):
                break
            # The queues of a command's own workers have a suffix.
            served = [queue["name"] for queues in replies.values() for queue in queues]
            if not (missing := [name for name in missing if not any(each.startswith(name) for each in served)]):
                break
    return missing


def _pauses(examined: Examined) -> Iterator[Check]:
    for outage in providers.outages(examined.connection):
        mend = (
            "Mend the key, the quota or the model's settings" if outage.needs_person else "It is tried again by itself"
        )
        yield Check("pause", f"{outage.provider}: {outage.reason}", f"{mend}; `factfold retry` ends the pause.")


def _tenants(examined: Examined) -> Iterator[Check]:
    for kind, (check, advice) in ADVICE.items():
        # `_workers` reports a stall, with its cause.
        if kind != "stalled" and (found := _having(examined, kind)):
            yield Check(check, found, advice)
    if all(row["healthy"] for row in examined.tenants):
        yield Check("tenants", f"{counted(len(examined.tenants), 'tenant')} checked, with nights and indexing")


def _refused_without_tenant(examined: Examined) -> Iterator[Check]:
    if found := tenantless_refusals(examined.connection):
        yield Check("refused", found, "`factfold refused` says why.")


def _having(examined: Examined, kind: str) -> str:
    """Name the tenants that have this kind of problem, each with its cause."""
    ill = (row for row in examined.tenants if kind in row["problems"])
    return some_of([f"tenant {row['tenant']}: {row['problems'][kind]}" for row in ill])


def _vectors(examined: Examined) -> Iterator[Check]:
    if examined.settings.embedder != "none":
        stale = tenants.with_other_vectors(examined.connection, examined.settings.embedder, examined.only)
        if stale:
            found = some_of([f"tenant {tenant}: made by {model}" for tenant, model in stale.items()])
            yield Check("vectors", found, "Run `factfold index --tenant NAME`, or set FACTFOLD_EMBEDDER back.")


CHECKS: list[Callable[[Examined], Iterator[Check]]] = [
    _workers,
    _pauses,
    _tenants,
    _refused_without_tenant,
    _vectors,
]
