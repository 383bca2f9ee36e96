"""The steps of every job in which a model reads turns: call, sort the failure, and commit with the traces.

No transaction is open while a model works, so its turns can change meanwhile. `ModelRunner.commit` finds that out.
A batch job learns of a spent budget from `in_batches`. The queue leases no window of such a tenant.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from pipeline.models.llm import BadReply, ProviderDown
from pipeline.models.prompting import RecordTrace
from storage import locks, sources, tenants, traces, turns
from storage.database import Connection, Database
from storage.rows import Trace, Turn
from storage.turns import Standing

SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.005, 0.5

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class Attempt(Generic[Result]):
    """What came of giving a job to a model: a result or a failure, and the trace of each call that got a reply."""

    result: Result | None = None
    failure: BadReply | ProviderDown | None = None
    traces: list[Trace] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return sum(trace.prompt_tokens + trace.completion_tokens for trace in self.traces)


def attempt(job: Callable[[RecordTrace], Result]) -> Attempt[Result]:
    """Run a job that calls a model, and keep its failure in place of raising it."""
    made = Attempt[Result]()
    try:
        made.result = job(made.traces.append)
    except (BadReply, ProviderDown) as failure:
        made.failure = failure
    return made


@dataclass(frozen=True)
class ModelRunner:
    """Runs the model jobs of one tenant."""

    database: Database
    tenant: str
    around_wait: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered while a commit waits for the tenant's lock, so that its caller can make room for other tenants."""

    def is_over_budget(self) -> bool:
        with self.database.connection() as connection:
            return tenants.budget(connection, self.tenant).is_spent

    def in_batches(
        self,
        work: Callable[[Item, bool], Result],
        items: Sequence[Item],
        concurrency: int,
        progress: Callable[[int, int], object],
    ) -> Iterator[list[Result]]:
        """Do the work on `concurrency` items at a time. It is told with each whether today's budget is spent."""
        with ThreadPoolExecutor(concurrency) as pool:
            for start in range(0, len(items), concurrency):
                progress(start, len(items))
                batch = items[start : start + concurrency]
                yield list(pool.map(work, batch, [self.is_over_budget()] * len(batch)))

    def commit(
        self,
        made: Attempt[Result],
        relied_on: Sequence[Turn],
        store: Callable[["Commit"], None],
        hold: Callable[[Connection], Callable[[Trace], bool]] = lambda _: lambda _: True,
    ) -> None:
        """Store an attempt's traces, and have `store` write its result in the same transaction.

        `hold` locks the job's own rows, and returns a test of whether a trace's job is still the caller's. If it is
        not, or if one of its turns is withheld or has been edited, deleted or made private meanwhile, the trace keeps
        its token counts but not its text.
        """
        shown = {*relied_on, *(turn for trace in made.traces for turn in trace.shown)}
        for is_exclusive in (False, True):
            with suppress(_NeedsExclusiveLock), self._locked(is_exclusive) as connection:
                is_held = hold(connection)
                standing = turns.standing(connection, self.tenant, shown)
                traces.add(connection, self.tenant, made.traces, partial(_sources, standing, is_held))
                store(Commit(connection, standing, is_exclusive))
                return

    @contextmanager
    def _locked(self, is_exclusive: bool) -> Iterator[Connection]:
        """Open a transaction with the tenant's lock. No connection is held while a long erasure is waited for."""
        while True:
            with self.database.transaction() as connection:
                if is_exclusive:
                    locks.lock_exclusive(connection, self.tenant)
                if is_exclusive or locks.try_lock_shared(connection, self.tenant):
                    yield connection
                    return
            with self.around_wait():
                pause = SHORTEST_PAUSE_SECONDS
                while not self._is_free_after(pause):
                    pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _is_free_after(self, seconds: float) -> bool:
        time.sleep(seconds)
        with self.database.connection() as connection:
            return locks.try_lock_shared(connection, self.tenant)


def _sources(standing: Standing, is_held: Callable[[Trace], bool], trace: Trace) -> list[sources.Source]:
    channel = trace.shown[0].channel if trace.shown else ""
    return (
        sources.listed(trace.shown, channel) if is_held(trace) and standing.may_be_copied(trace.shown, channel) else []
    )


class _NeedsExclusiveLock(Exception):
    pass


@dataclass(frozen=True)
class Commit:
    """An open transaction. A result may be stored only if its job is still held and its turns are unchanged."""

    connection: Connection
    standing: Standing
    is_exclusive: bool

    def require_exclusive_lock(self) -> None:
        """Start the commit again under the tenant's exclusive lock. Upgrading the shared one could deadlock."""
        if not self.is_exclusive:
            raise _NeedsExclusiveLock
