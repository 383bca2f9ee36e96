"""Take one window from the queue, have the model read it, and commit its claims."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from enum import Enum, auto
from functools import partial

import psycopg
import structlog

from conflict.catalogue import Catalogue
from pipeline.extract.admission import admitted, turns_to_read
from pipeline.extract.context import read_window, turns_relied_on
from pipeline.extract.extractor import SCHEMA_VERSION, Extractor
from pipeline.extract.late_zones import recount_dates
from pipeline.extract.leases import LeaseKeeper
from pipeline.extract.window_text import Extraction, WindowText
from pipeline.fold.refold import store_claims
from pipeline.models.llm import BadReply, ProviderDown
from pipeline.models.prompting import RecordTrace
from pipeline.models.runner import Attempt, Commit, ModelRunner, attempt
from storage import claims, providers, queue, sources, statements, traces
from storage.claims import Origin
from storage.database import Connection, Database
from storage.queue import Lease
from storage.rows import Turn

Around = Callable[[], AbstractContextManager[None]]
COMMIT_WAITS = (0.2, 1, 2, 4, 8, 16)

log = structlog.get_logger()


class Fault(Enum):
    """Whose fault a failed attempt is."""

    REPLY = auto()
    """The server answered with something unusable. It costs the window an attempt."""
    WINDOW = auto()
    """The server fails on this window, and answers others."""
    UNKNOWN = auto()
    """The server failed on this window for the first time. Both are suspected."""
    PROVIDER = auto()
    """The server is down, and the window is not to blame."""


class WindowProcessor:
    def __init__(self, database: Database, leases: LeaseKeeper, extractor: Extractor, provider: str) -> None:
        self._database = database
        self._leases = leases
        self._extractor = extractor
        self._provider = provider
        self._may_be_failing = True

    def process_next(self, *, only_live: bool = False, around_call: Around = nullcontext) -> bool:
        """Process the most urgent window. Returns False if there is none, or the provider is paused."""
        with self._database.connection() as connection:
            outage = providers.state(connection, self._provider)
        if outage == "paused":
            return False
        self._may_be_failing = outage == "failing"
        with self._leases.next_lease(only_live) as lease:
            if lease is None:
                return False
            with structlog.contextvars.bound_contextvars(tenant=lease.tenant, window=lease.window_id):
                self.process(lease, around_call)
        return True

    def process(self, lease: Lease, around_call: Around = nullcontext) -> None:
        """Read a leased window and commit what came of it."""
        window, catalogue = read_window(self._database, lease.tenant, lease.window_id)
        made = Attempt[Extraction]()
        try:
            with around_call():
                made = attempt(partial(self._extract, lease.tenant, window, catalogue))
            self._commit_patiently(lease, window, made)
        except psycopg.OperationalError:
            raise  # The lease runs out, and the window is read again.
        except Exception as error:
            # A fault of ours must not take the queue down with it: it costs an attempt, like a bad reply.
            log.exception("window failed")
            self._commit(lease, window, Attempt(None, BadReply(f"internal error: {type(error).__name__}"), made.traces))

    def _extract(self, tenant: str, window: WindowText, catalogue: Catalogue, record: RecordTrace) -> Extraction:
        with self._database.connection() as connection:
            is_wanted = bool(turns_to_read(connection, tenant, window))
        return self._extractor.extract(window, catalogue, record) if is_wanted else Extraction([], [])

    def _commit_patiently(self, lease: Lease, window: WindowText, made: Attempt[Extraction]) -> None:
        """Commit, and try again through a restart of Postgres or a full disk, since the reply has been paid for."""
        for wait in COMMIT_WAITS:
            try:
                return self._commit(lease, window, made)
            except psycopg.OperationalError as error:
                log.warning("Postgres did not take the result", error=type(error).__name__)
                time.sleep(wait)
        return self._commit(lease, window, made)

    def _commit(self, lease: Lease, window: WindowText, made: Attempt[Extraction]) -> None:
        fault = self._blame(lease, made.failure) if made.failure else None
        if fault is not Fault.WINDOW:
            self._note_provider(made)
        relied_on = turns_relied_on(window, made)

        def store(commit: Commit) -> None:
            if not commit.is_held:
                log.info("lease lost; result dropped")
            elif not commit.is_unchanged:
                queue.release(commit.connection, lease)
                log.info("turns changed meanwhile; result dropped")
            elif made.result is not None:
                self._store(commit, lease, window, made.result, relied_on)
            elif fault and made.failure:
                _requeue(commit.connection, lease, fault, made.failure.reason)

        runner = ModelRunner(self._database, lease.tenant)
        runner.commit(made, lease.window_id, relied_on, store, hold=partial(queue.hold, lease=lease))

    def _blame(self, lease: Lease, failure: BadReply | ProviderDown) -> Fault:
        """Find whose fault a failure is. After a second server error, this costs a call about a harmless turn."""
        if isinstance(failure, BadReply):
            return Fault.REPLY
        if not failure.maybe_input:
            return Fault.PROVIDER
        if not lease.stalls:
            return Fault.UNKNOWN
        return Fault.WINDOW if self._extractor.is_answering() else Fault.PROVIDER

    def _note_provider(self, made: Attempt[Extraction]) -> None:
        """Pause a provider that is down, or record that one which was failing has answered."""
        if isinstance(down := made.failure, ProviderDown):
            log.warning("provider paused", reason=down.reason)
            with self._database.connection() as connection:
                providers.pause(
                    connection, self._provider, down.reason, down.retry_after, needs_person=down.needs_person
                )
        elif made.traces and self._may_be_failing:
            with self._database.connection() as connection:
                providers.answered(connection, self._provider)

    def _store(
        self, commit: Commit, lease: Lease, window: WindowText, extraction: Extraction, relied_on: list[Turn]
    ) -> None:
        connection, tenant = commit.connection, lease.tenant
        extraction, screened = admitted(commit, tenant, window, extraction)
        keys = [(turn.channel, turn.id) for turn in window.turns]
        earlier = claims.extracted_from(connection, tenant, keys)
        shown = sources.listed(relied_on, relied_on[0].channel) if relied_on else []
        traces.replace_rejections(connection, tenant, lease.window_id, extraction.rejections, shown)
        queue.complete(connection, lease, len(extraction.claims), self._extractor.name)
        # Late, since other windows may be waiting for its subjects' locks.
        store_claims(connection, tenant, extraction.claims, Origin(self._extractor.name, SCHEMA_VERSION), earlier)
        statements.replace(connection, tenant, keys, extraction.statements)
        recount_dates(commit, tenant, (each.claim for each in extraction.claims), earlier)
        screened.remove_words(connection, tenant)
        log.info(
            "window done", turns=len(window.turns), claims=len(extraction.claims), refused=len(extraction.rejections)
        )


def _requeue(connection: Connection, lease: Lease, fault: Fault, reason: str) -> None:
    """Put a failed window back in the queue, or split or park it if it has failed too often."""
    match fault:
        case Fault.REPLY:
            action = queue.fail(connection, lease, reason)
            log.warning("bad reply", reason=reason, action=action)
        case Fault.WINDOW | Fault.UNKNOWN:
            action = queue.record_server_error(connection, lease, reason)
            log.warning("server error", reason=reason, action=action)
        case Fault.PROVIDER:
            queue.release(connection, lease)
