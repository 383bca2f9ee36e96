"""The product's workers, stepped by hand. Each runs in a thread, but only while the simulation waits for it."""

from contextlib import contextmanager
from datetime import timedelta
from threading import Semaphore, Thread

from pipeline.consolidate.job import Consolidator
from pipeline.extract.extractor import Extractor
from pipeline.extract.hosted import HostedReader
from pipeline.extract.worker import WindowProcessor
from pipeline.reconcile.changes import judge_batch, lease_batches
from pipeline.reconcile.hosted import HostedJudge
from storage import queue, statements
from tests.memory import POLICY
from tests.simulation.model import Model

LEASE = timedelta(hours=2)
PACK_BYTES = 12_000
JUDGE_LEASE = timedelta(minutes=1)
"""Shorter than a step, so that two jobs can have the same pair."""


class Job:
    """Work that stops at each `pause` until it is told to go on."""

    channel = None

    def __init__(self):
        self.model = Model(lambda: self.pause("at the model"))
        self.stage = "begun"
        self._go, self._stopped = Semaphore(0), Semaphore(0)
        self._error = None
        Thread(target=self._run, daemon=True).start()

    def work(self):
        raise NotImplementedError

    def pause(self, stage):
        self.stage = stage
        self._stopped.release()
        self._go.acquire()

    def advance(self):
        if self.stage != "done":
            self._go.release()
            self._stopped.acquire()
        if error := self._error:
            self._error = None
            raise error

    def finish(self):
        while self.stage != "done":
            self.advance()

    def _run(self):
        self._go.acquire()
        try:
            self.work()
        except BaseException as error:
            self._error = error
        self.stage = "done"
        self._stopped.release()


class WindowJob(Job):
    """One leased pack. Its stages: begun, read, at the model, answered, done."""

    def __init__(self, memory, lease):
        self._database, self._lease = memory.database, lease
        windows = memory.sql(
            "select channel, string_agg(id, ', ' order by ts) from turns where window_id = any(%s)"
            " group by channel, window_id order by window_id",
            list(lease.window_ids),
        )
        channels = {channel for channel, _ in windows}
        self.channel = channels.pop() if len(channels) == 1 else None
        self._name = f"the pack of turns {'; '.join(f'{turns} in {channel}' for channel, turns in windows)}"
        super().__init__()

    def work(self):
        _processor(self._database, self.model).process(self._lease, self._around_call)

    @contextmanager
    def _around_call(self):
        self.pause("read")
        yield
        self.pause("answered")

    def __repr__(self):
        return self._name


class NightJob(Job):
    """One consolidation, which stops whenever a conversation is at the model."""

    def __init__(self, memory, has_model):
        self._memory, self._has_model = memory, has_model
        super().__init__()

    def work(self):
        models = {"llm": self.model if self._has_model else None, "embedder": None, "reconciler": None}
        Consolidator(database=self._memory.database, policy=POLICY, lease=LEASE, **models).run(self._memory.tenant)

    def __repr__(self):
        return "the consolidation"


class JudgeJob(Job):
    """One call of the judge. Its stages: begun, at the model, done."""

    def __init__(self, memory, batch):
        self._memory, self._batch = memory, batch
        self.channel = next(iter(batch.values())).audience or None
        super().__init__()

    def work(self):
        judge_batch(self._memory.database, HostedJudge(self.model), self._memory.tenant, self._batch, was_well=True)

    def __repr__(self):
        pairs = sorted(f"{each.later.turn.id}/{each.earlier.claim.turn_id}" for each in self._batch.values())
        return f"the judging of turns {', '.join(pairs)}"


def judge_jobs(memory):
    """Lease the pairs that wait, as a job for each call."""
    return [JudgeJob(memory, batch) for batch in lease_batches(memory.database, memory.tenant, 1, JUDGE_LEASE) or ()]


def reconcile_everything(memory):
    """Choose and judge every pair, parked ones too, with nothing in between."""
    with memory.database.connection() as connection:
        statements.unpark(connection, memory.tenant)
    reconciler = memory.reconciler(HostedJudge(Model()))
    assert not all(reconciler.work(memory.tenant) for _ in range(100)), "reconciling never ends"
    assert not memory.unjudged().waiting, "pairs still wait"


def next_lease(memory, pack_bytes=PACK_BYTES):
    with memory.database.connection() as connection:
        return queue.lease_next(connection, LEASE, tenants=[memory.tenant], pack_bytes=pack_bytes)


def read_everything(memory):
    """Read every waiting turn, parked ones too, with nothing in between."""
    memory.cut()
    with memory.database.connection() as connection:
        queue.unpark(connection, memory.tenant)
    processor = _processor(memory.database, Model())
    for _ in range(500):
        if not (lease := next_lease(memory)):
            return
        processor.process(lease)
    raise AssertionError("the queue never empties")


def _processor(database, model):
    # Without a keeper nothing renews a lease, so the clock decides when it is lost.
    return WindowProcessor(database, None, Extractor(HostedReader(model)), "simulated")
