"""Take one pack of windows from the queue, have the model read it, and commit its claims."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import Enum, auto
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

import psycopg
import structlog

from conflict.catalogue import Catalogue
from pipeline.extract.admission import admitted, turns_to_read
from pipeline.extract.context import read_windows, still_stands, turns_relied_on
from pipeline.extract.defaults import PACK_TOKENS
from pipeline.extract.extractor import SCHEMA_VERSION, Extractor
from pipeline.extract.late_zones import recount_dates
from pipeline.extract.leases import LeaseKeeper
from pipeline.extract.packs import apart, packs
from pipeline.extract.window_text import Extraction, WindowText
from pipeline.fold.refold import store_claims
from pipeline.models.llm import BadReply, ProviderDown
from pipeline.models.prompting import RecordTrace
from pipeline.models.runner import Attempt, Commit, ModelRunner, attempt
from pipeline.text.tokens import BYTES_PER_TOKEN
from storage import claims, providers, queue, sources, statements, traces
from storage.claims import Origin
from storage.connection import is_outage
from storage.database import Connection, Database
from storage.queue import Lease
from storage.rows import Trace

Extractions = dict[int, Extraction]
"""By window id."""
Around = Callable[[], AbstractContextManager[None]]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
COMMIT_WAITS = (0.2, 1, 2, 4, 8, 16)
OUTAGE_WAIT = 1

log = structlog.get_logger()


class Fault(Enum):
    """Whose fault a failed attempt is."""

    REPLY = auto()
    """The server answered with something unusable. It halves a pack, or costs a window an attempt."""
    WINDOW = auto()
    """The server fails on this pack or window, and answers others."""
    UNKNOWN = auto()
    """The server failed on this window for the first time. Both are suspected."""
    PROVIDER = auto()
    """The server is down, and the window is not to blame."""


class WindowProcessor:
    def __init__(
        self,
        database: Database,
        leases: LeaseKeeper,
        extractor: Extractor,
        provider: str,
        pack_tokens: int = PACK_TOKENS,
    ) -> None:
        self._database = database
        self._leases = leases
        self._extractor = extractor
        self._provider = provider
        self._pack_tokens = pack_tokens
        self._may_be_failing = True

    def process_next(
        self, *, only_live: bool = False, around_call: Around = nullcontext, around_wait: Around = nullcontext
    ) -> bool:
        """Process the most urgent pack. Returns False if there is none, or the provider is paused."""
        with self._database.connection() as connection:
            outage = providers.state(connection, self._provider)
            is_trial = outage == "paused" and providers.take_trial(connection, self._provider)
        if outage == "paused" and not is_trial:
            return False
        self._may_be_failing = outage != "well"
        try:
            return self._lease_and_process(only_live, around_call, around_wait)
        finally:
            if is_trial:
                with self._database.connection() as connection:
                    providers.return_trial(connection, self._provider)

    def _lease_and_process(self, only_live: bool, around_call: Around, around_wait: Around) -> bool:
        with self._leases.next_lease(only_live, self._pack_tokens * BYTES_PER_TOKEN) as lease:
            if lease is None:
                return False
            with structlog.contextvars.bound_contextvars(tenant=lease.tenant, window=lease.window_ids[0]):
                self.process(lease, around_call, around_wait)
        return True

    def process(self, lease: Lease, around_call: Around = nullcontext, around_wait: Around = nullcontext) -> None:
        """Read leased windows and commit what came of them."""
        windows, catalogue = self._patiently(partial(read_windows, self._database, lease.tenant, lease.window_ids))
        pack = next(packs(windows, self._pack_tokens), [])
        # The queue does not count context, which can leave no room for the last windows.
        if left_over := {window.id for window in windows[len(pack) :]}:
            self._query(queue.release, lease.of(left_over))
            lease = lease.of(id_ for id_ in lease.window_ids if id_ not in left_over)
        if lease.is_last_attempt:
            # The fault may lie in a turn that it only shows as context.
            pack = [window.without_context() for window in pack]
        made, runner = Attempt[Extractions](), ModelRunner(self._database, lease.tenant, around_wait)
        try:
            with around_call():
                made = attempt(partial(self._extract, lease.tenant, pack, catalogue))
            self._patiently(partial(self._commit, runner, lease, pack, made))
        except psycopg.OperationalError:
            raise  # The lease runs out, and the windows are read again.
        except Exception as error:
            # A fault of ours must not take the queue down with it: it counts as a bad reply.
            log.exception("window failed")
            self._commit(
                runner, lease, pack, Attempt(None, BadReply(f"internal error: {type(error).__name__}"), made.traces)
            )

    def _extract(
        self, tenant: str, pack: Sequence[WindowText], catalogue: Catalogue, record: RecordTrace
    ) -> Extractions:
        wanted = self._query(turns_to_read, tenant, pack)
        read = [window for window in pack if wanted[window.id]]
        unread = {window.id: Extraction([], []) for window in pack if not wanted[window.id]}
        return unread | apart(read, self._extractor.extract(read, catalogue, record), catalogue)

    def _query(
        self,
        query: Callable[Concatenate[Connection, Arguments], Result],
        *given: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        def run() -> Result:
            with self._database.connection() as connection:
                return query(connection, *given, **named)

        return self._patiently(run)

    def _patiently(self, step: Callable[[], Result]) -> Result:
        """Try a step again for as long as an outage lasts, and a few times after another refusal, such as a full disk.

        Giving up would cost the windows an attempt, and lose a reply that has been paid for.
        """
        waits = iter(COMMIT_WAITS)
        while True:
            try:
                return step()
            except psycopg.OperationalError as error:
                wait = OUTAGE_WAIT if is_outage(error) else next(waits, None)
                if wait is None or self._leases.is_stopped:
                    raise
                log.warning("Postgres did not take the work", error=type(error).__name__)
                time.sleep(wait)

    def _commit(
        self, runner: ModelRunner, lease: Lease, pack: Sequence[WindowText], made: Attempt[Extractions]
    ) -> None:
        """Commit each window that is still held and unchanged. Whatever has happened to one costs only that one."""
        fault = self._blame(lease, made.failure) if made.failure else None
        if fault is not Fault.WINDOW:
            self._note_provider(made)
        results = made.result or {}
        relied_on = {window.id: turns_relied_on(window, results.get(window.id)) for window in pack}
        held: set[int] = set()

        def hold(connection: Connection) -> Callable[[Trace], bool]:
            nonlocal held
            held = queue.hold(connection, lease)
            return lambda trace: held.issuperset(trace.window_ids)

        def store(commit: Commit) -> None:
            connection = commit.connection
            intact = [
                each for each in pack if each.id in held and still_stands(each, results.get(each.id), commit.standing)
            ]
            if len(intact) < len(lease.window_ids):
                log.info("leases lost or turns changed; results dropped", windows=len(lease.window_ids) - len(intact))
                queue.release(connection, lease.of((held & relied_on.keys()) - {window.id for window in intact}))
            if emptied := held - relied_on.keys():
                queue.complete(connection, lease, dict.fromkeys(emptied, 0), self._extractor.name)
            if intact and fault and made.failure:
                _requeue(connection, lease, fault, made.failure.reason)
            elif intact:
                queue.release(connection, lease.of(each.id for each in intact if each.id not in results), pack_limit=1)
                self._store(commit, lease, [window for window in intact if window.id in results], results)

        shown = [turn for turns in relied_on.values() for turn in turns]
        runner.commit(made, shown, store, hold)

    def _blame(self, lease: Lease, failure: BadReply | ProviderDown) -> Fault:
        """Find whose fault a failure is. A pack's server error, or a window's second, costs a call to find out."""
        if isinstance(failure, BadReply):
            return Fault.REPLY
        if not failure.maybe_input:
            return Fault.PROVIDER
        if not (lease.stalls or lease.is_pack):
            return Fault.UNKNOWN
        return Fault.WINDOW if self._extractor.is_answering() else Fault.PROVIDER

    def _note_provider(self, made: Attempt[Extractions]) -> None:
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

    def _store(self, commit: Commit, lease: Lease, windows: Sequence[WindowText], results: Extractions) -> None:
        connection, tenant = commit.connection, lease.tenant
        kept, screened = admitted(commit, tenant, windows, results)
        keys = [(turn.channel, turn.id) for window in windows for turn in window.turns]
        earlier = claims.extracted_from(connection, tenant, keys)
        refused = {
            window.id: (
                (rejections := kept[window.id].rejections),
                sources.listed(turns_relied_on(window, results[window.id]), window.turns[0].channel)
                if rejections
                else [],
            )
            for window in windows
        }
        traces.replace_rejections(connection, tenant, refused)
        queue.complete(connection, lease, {id_: len(each.claims) for id_, each in kept.items()}, self._extractor.name)
        new = [claim for each in kept.values() for claim in each.claims]
        # Late, since other windows may be waiting for its subjects' locks.
        store_claims(connection, tenant, new, Origin(self._extractor.name, SCHEMA_VERSION), earlier)
        statements.replace(connection, tenant, keys, [stated for each in kept.values() for stated in each.statements])
        recount_dates(commit, tenant, (each.claim for each in new), earlier)
        screened.remove_words(connection, tenant)
        log.info("windows done", windows=len(windows), turns=len(keys), claims=len(new))


def _requeue(connection: Connection, lease: Lease, fault: Fault, reason: str) -> None:
    """Put a failed pack back in halves. A window that has failed too often is split or parked."""
    match fault:
        case Fault.REPLY:
            action = queue.fail(connection, lease, reason)
            log.warning("bad reply", reason=reason, action=action)
        case Fault.WINDOW | Fault.UNKNOWN:
            action = (queue.fail if lease.is_pack else queue.record_server_error)(connection, lease, reason)
            log.warning("server error", reason=reason, action=action)
        case Fault.PROVIDER:
            queue.release(connection, lease)
