"""One window, from its lease to its commit. No connection is held while the model works."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import psycopg
import structlog

from conflict.catalogue import Catalogue
from pipeline.extraction.extractor import SCHEMA_VERSION, Extractor
from pipeline.extraction.window import Extraction, WindowText
from pipeline.facts.folding import store_claims
from pipeline.llm import BadReply, ProviderDown
from pipeline.windows.leases import LeaseKeeper
from pipeline.windows.window_reading import read_window, turns_relied_on
from storage import claims, locks, providers, queue, traces, turns
from storage.claims import Origin
from storage.database import Connection, Database
from storage.queue import Lease
from storage.rows import Trace

Outcome = Extraction | BadReply | ProviderDown
Around = Callable[[], AbstractContextManager[None]]
COMMIT_WAITS = (0.2, 1, 2, 4, 8, 16)

log = structlog.get_logger()


class WindowProcessor:
    def __init__(self, database: Database, leases: LeaseKeeper, extractor: Extractor, provider: str) -> None:
        self._database = database
        self._leases = leases
        self._extractor = extractor
        self._provider = provider
        self._may_be_failing = True

    def process_next(self, *, only_live: bool = False, around_call: Around = nullcontext) -> bool:
        """False if there was nothing to do, or the provider is paused."""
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
        window, catalogue = read_window(self._database, lease.tenant, lease.window_id)
        calls: list[Trace] = []
        try:
            with around_call():
                outcome = self._extract(window, catalogue, calls)
            self._settle_patiently(lease, window, calls, outcome)
        except psycopg.OperationalError:
            raise  # The lease runs out, and the window is read again.
        except Exception as error:
            # A fault of ours must not take the queue down with it: it costs an attempt, like a bad reply.
            log.exception("window failed")
            self._settle(lease, window, calls, BadReply(f"internal error: {type(error).__name__}"))

    def _settle_patiently(self, lease: Lease, window: WindowText, calls: list[Trace], outcome: Outcome) -> None:
        """The reply has been paid for, so it outwaits a restart of Postgres or a full disk."""
        for wait in COMMIT_WAITS:
            try:
                return self._settle(lease, window, calls, outcome)
            except psycopg.OperationalError as error:
                log.warning("Postgres did not take the result", error=type(error).__name__)
                time.sleep(wait)
        return self._settle(lease, window, calls, outcome)

    def _extract(self, window: WindowText, catalogue: Catalogue, calls: list[Trace]) -> Outcome:
        try:
            return self._extractor.extract(window, catalogue, calls.append)
        except (BadReply, ProviderDown) as failure:
            return failure

    def _settle(self, lease: Lease, window: WindowText, calls: list[Trace], outcome: Outcome) -> None:
        # The first server error is taken for an outage. After that, a harmless turn shows whose fault it is.
        suspect = isinstance(outcome, ProviderDown) and outcome.maybe_input
        at_fault = suspect and lease.stalls > 0 and self._extractor.is_answering()
        if not at_fault:
            self._note_provider(calls, outcome)
        found = outcome.claims if isinstance(outcome, Extraction) else []
        with self._database.transaction() as connection:
            locks.share_tenant(connection, lease.tenant)
            still_ours = queue.hold(connection, lease)
            unchanged = turns.unchanged(connection, lease.tenant, turns_relied_on(window, calls, found))
            traces.add(connection, lease.tenant, lease.window_id, calls, with_text=unchanged)
            if not still_ours:
                log.info("lease lost; result dropped")
            elif not unchanged:
                queue.give_back(connection, lease)
                log.info("turns changed meanwhile; result dropped")
            elif isinstance(outcome, Extraction):
                self._commit(connection, lease, window, outcome)
            elif isinstance(outcome, BadReply):
                log.warning("bad reply", reason=outcome.reason, action=queue.fail(connection, lease, outcome.reason))
            elif at_fault or (suspect and not lease.stalls):
                log.warning(
                    "server error", reason=outcome.reason, action=queue.stall(connection, lease, outcome.reason)
                )
            else:
                queue.give_back(connection, lease)

    def _note_provider(self, calls: list[Trace], outcome: Outcome) -> None:
        if isinstance(outcome, ProviderDown):
            log.warning("provider paused", reason=outcome.reason)
            with self._database.connection() as connection:
                providers.pause(
                    connection, self._provider, outcome.reason, outcome.retry_after, needs_person=outcome.needs_person
                )
        elif calls and self._may_be_failing:
            with self._database.connection() as connection:
                providers.answered(connection, self._provider)

    def _commit(self, connection: Connection, lease: Lease, window: WindowText, extraction: Extraction) -> None:
        earlier = claims.extracted_from(connection, lease.tenant, [(turn.channel, turn.id) for turn in window.turns])
        origin = Origin(self._extractor.name, SCHEMA_VERSION)
        traces.replace_rejections(connection, lease.tenant, lease.window_id, extraction.rejections)
        queue.complete(connection, lease, len(extraction.claims))
        # Last, since other windows may be waiting for its subjects' locks.
        store_claims(connection, lease.tenant, extraction.claims, origin, replacing=earlier)
        log.info(
            "window done", turns=len(window.turns), claims=len(extraction.claims), refused=len(extraction.rejections)
        )
