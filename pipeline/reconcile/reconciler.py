"""One round of a tenant's reconciling: choose what to compare, and have the judge answer."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import structlog

from pipeline.models.llm import ProviderDown
from pipeline.models.runner import Attempt
from pipeline.reconcile.changes import judge_batch, lease_batches
from pipeline.reconcile.judge import Judge
from pipeline.reconcile.look_alikes import judge_look_alikes
from pipeline.reconcile.pairing import Pairing
from storage import providers, tenants
from storage.database import Database

SUBJECTS_A_ROUND = 40

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Reconciler:
    database: Database
    pairing: Pairing
    judge: Judge
    provider: str
    """The name under which the judge's outages are recorded."""
    lease: timedelta = timedelta(minutes=1)
    concurrency: int = 1

    def work(self, tenant: str) -> bool:
        """Do a bounded amount of work, and say whether it got anywhere. While the judge is away, its pairs wait."""
        paired = 0
        while paired < SUBJECTS_A_ROUND and self.pairing.pair_next(tenant):
            paired += 1
        state, more_to_come = self._state(tenant), paired == SUBJECTS_A_ROUND
        lease = partial(lease_batches, self.database, tenant, self.concurrency, self.lease, more_to_come=more_to_come)
        batches = None if state == "paused" else lease()
        judged = partial(judge_batch, self.database, self.judge, tenant, was_well=state == "well")
        with ThreadPoolExecutor(self.concurrency) as pool:
            for made in pool.map(judged, batches or ()):
                self._note(made)
        state = self._state(tenant)
        judge = None if state == "paused" else self.judge
        stored, made = judge_look_alikes(self.database, judge, tenant, was_well=state == "well")
        self._note(made)
        return bool(paired or batches is not None or stored or made.traces)

    def _state(self, tenant: str) -> str:
        with self.database.connection() as connection:
            return "paused" if tenants.over_budget(connection, [tenant]) else providers.state(connection, self.provider)

    def _note(self, made: Attempt[Any]) -> None:
        if made.failure:
            log.warning("the judge failed", reason=made.failure.reason)
        with self.database.connection() as connection:
            if isinstance(down := made.failure, ProviderDown):
                providers.pause(
                    connection, self.provider, down.reason, down.retry_after, needs_person=down.needs_person
                )
            elif made.result is not None:
                providers.answered(connection, self.provider)
