"""Run a backfill on workers that have already loaded, and time its stages."""

import time

from evals.bench.chat import Records
from evals.harness import Harness, wait_until
from storage import statements

WARMING_TURNS = 200


def backfill(home: Harness, tenant: str, records: Records) -> dict[str, float]:
    """Return the seconds until the turns were cut, then also folded, then also reconciled, then also embedded."""
    started, times = time.perf_counter(), {}

    def is_reconciled() -> bool:
        with home.database.connection() as connection:
            return not statements.unjudged(connection, [tenant]).waiting

    def is_embedded() -> bool:
        waiting = "select from windows where not indexed union all select from unembedded"
        return not home.sql(f"select exists ({waiting})")[0][0]

    home.store(tenant, records)
    home.cut(tenant)
    home.wake()
    stages = {"cut": lambda: True, "folded": lambda: not home.pending(tenant)}
    for stage, is_done in (stages | {"reconciled": is_reconciled, "embedded": is_embedded}).items():
        wait_until(is_done)
        times[stage] = time.perf_counter() - started
    return times
