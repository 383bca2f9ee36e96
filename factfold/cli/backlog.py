"""Have workers process a backlog, and show how far they are."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import timedelta

import psycopg

from factfold.cli.models import prepare_models
from factfold.cli.output import counted, tell
from factfold.cli.progress import progress
from factfold.cli.tenants import budget_sentence
from factfold.embedded.errors import ServiceError
from factfold.embedded.redis import ensure_redis
from factfold.embedded.worker_group import WorkerGroup, temporary_workers
from pipeline.window.assign import close_due_windows
from storage import providers, queue, statements
from storage.database import Connection, Database, now
from storage.providers import Outage
from storage.queue import Backlog
from storage.statements import Unjudged
from storage.tenants import budget, over_budget
from workers.factories import break_policy
from workers.model_choice import judges_provider
from workers.settings import Settings

POLL_SECONDS = 0.2
FIRST_CUT_SECONDS = 1
PATIENCE = timedelta(minutes=2)
"""How long to wait for a provider that is down, when no timeout is given."""
NO_CLAIMS = f"the model gave no claim for the last {providers.EMPTY_WINDOWS_IN_A_ROW} windows in a row"


def process_backlog(settings: Settings, database: Database, tenants: Collection[str], timeout: float | None) -> Backlog:
    """Close the tenants' windows, wait while workers process them, and return what is left."""

    deadline = math.inf if timeout is None else time.monotonic() + timeout

    def close_windows(until: float = deadline) -> None:
        for tenant in tenants:
            close_due_windows(database, tenant, break_policy(settings), everything=True, deadline=until)
            if time.monotonic() > deadline:
                return

    # With a timeout, the rest is cut while the workers read.
    close_windows(math.inf if timeout is None else time.monotonic() + FIRST_CUT_SECONDS)
    with database.connection() as connection:
        pending = queue.backlog(connection, tenants).pending
        if has_work := _can_advance(settings, connection, tenants, pending):
            providers.resume_all(connection)
    if has_work:
        prepare_models(settings)
        with temporary_workers(settings, tenants) as group:
            tell(group.destination)
            _sweep_now(settings, group)
            _watch(settings, database, group, tenants, pending, deadline, close_windows)
    with database.connection() as connection:
        for tenant in over_budget(connection, tenants):
            if queue.deferred(connection, [tenant]):
                tell(budget_sentence(tenant, budget(connection, tenant)), "yellow")
        for tenant in tenants if has_work and not settings.uses_embedded_model else ():
            if providers.gives_no_claims(connection, tenant):
                tell(f"For tenant {tenant}, {NO_CLAIMS}. `factfold doctor` tries it with known facts.", "yellow")
        if settings.judge and (unjudged := statements.unjudged(connection, tenants)).waiting:
            tell(unjudged_sentence(unjudged), "yellow")
        return queue.backlog(connection, tenants)


def _can_advance(settings: Settings, connection: Connection, tenants: Collection[str], pending: int) -> bool:
    """Whether workers have anything to do for these tenants today."""
    if pending > queue.deferred(connection, tenants):
        return True
    unjudged = statements.unjudged(connection, {*tenants} - {*over_budget(connection, tenants)})
    return settings.judge and unjudged.waiting > unjudged.parked


def unjudged_sentence(unjudged: Unjudged) -> str:
    waiting = f"Waiting for the judge: {counted(unjudged.waiting, 'pair')}, so some outdated facts may still stand."
    if unjudged.parked:
        return f"{waiting} It gave bad replies for {unjudged.parked:,}; `factfold retry` puts those back."
    return f"{waiting} `factfold drain` judges them."


def _sweep_now(settings: Settings, group: WorkerGroup) -> None:
    """Ask the workers for a sweep, which saves waiting up to two seconds for beat's."""
    from kombu.exceptions import OperationalError

    from workers.celery import make_app

    of_group = {"redis_url": ensure_redis(settings), "tenants_file": group.tenants_file}
    with make_app(settings.model_copy(update=of_group)) as app:
        try:
            app.send_task("factfold.sweep")
        except OperationalError as error:
            raise ServiceError(
                f"Redis does not answer ({error}). The turns are stored; run `factfold drain`."
            ) from error


def _watch(
    settings: Settings,
    database: Database,
    group: WorkerGroup,
    tenants: Collection[str],
    total: int,
    deadline: float,
    close_windows: Callable[[], None],
) -> None:
    told: set[tuple[str, str]] = set()
    pending = total
    with progress() as show:
        while time.monotonic() < deadline:
            try:
                group.check()
            except ServiceError as error:
                left = f"{counted(pending, 'turn')} stored and still pending; `factfold drain` processes them."
                raise ServiceError(f"{left} {error}") from None
            # A database that is restarting is waited out; one that stays away ends in the pool's timeout.
            with suppress(psycopg.errors.AdminShutdown), database.connection() as connection:
                pending = queue.backlog(connection, tenants).pending
                show("Reading turns", total - min(pending, total), total)
                if not _can_advance(settings, connection, tenants, pending):
                    return
                awaited = group.provider if pending else judges_provider(settings)
                outages = [each for each in providers.outages(connection) if each.provider == awaited]
                moment = now(connection)
                for outage in outages:
                    _tell_once(outage, told)
                is_hopeless = any(each.needs_person or moment - each.failing_from > PATIENCE for each in outages)
                if is_hopeless and deadline == math.inf:
                    return
            close_windows()
            time.sleep(POLL_SECONDS)


def _tell_once(outage: Outage, told: set[tuple[str, str]]) -> None:
    if (outage.provider, outage.reason) not in told:
        told.add((outage.provider, outage.reason))
        tell(f"Paused: {outage.provider}: {outage.reason}. Nothing is lost.", "yellow")
