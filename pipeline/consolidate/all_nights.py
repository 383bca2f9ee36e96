"""Consolidate every tenant now."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import fields

from pipeline.all_tenants import Busy, impatient_transaction, in_each_tenant
from pipeline.consolidate.job import Consolidator
from pipeline.consolidate.report import Report
from storage import locks
from storage.database import Row

POLL_SECONDS = 0.1
LOCK_PATIENCE_SECONDS = 60
"""For the job's database, so that a tenant that is locked once its night has begun does not stop the rest for good."""


def consolidate_all(job: Consolidator) -> Iterator[Row]:
    """Yield each tenant's report, with `tenant`, and with an `error` if its night is unfinished."""

    def consolidate(tenant: str, patience: float) -> Row:
        deadline = time.monotonic() + patience
        # A night that began behind a lock would be recorded as failed.
        with impatient_transaction(job.database, patience) as connection:
            locks.lock_exclusive(connection, tenant)
        while (report := job.run(tenant)) is None:
            if time.monotonic() >= deadline:
                raise Busy("another consolidation of it is under way")
            time.sleep(POLL_SECONDS)
        return vars(report)

    for row in in_each_tenant(job.database, consolidate):
        yield row | {"error": row["error"] or row["stopped"]}


def summed(rows: Sequence[Row]) -> Report:
    """Add up tenants' reports. The sum has `stopped` for the first cause that any of them had."""
    total = Report(stopped=next((row["error"] for row in rows if row["error"]), None))
    for name in (each.name for each in fields(Report) if each.name != "stopped"):
        setattr(total, name, sum((row[name] for row in rows if name in row), getattr(total, name)))
    total.seconds = round(total.seconds, 2)
    return total
