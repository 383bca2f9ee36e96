"""Tenants that last for one evaluation."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from storage import scratch, tenants
from storage.database import Database


@contextmanager
def scratch_tenants(database: Database, count: int, *, like: str) -> Iterator[list[str]]:
    """Create empty tenants with the keys and instructions of the tenant `like`, and remove them afterwards."""
    run = f"eval-{uuid.uuid4().hex[:16]}"
    names = [f"{run}-{number}" for number in range(1, count + 1)]
    try:
        with database.transaction() as holding:
            scratch.hold(holding, run)
            with database.transaction() as connection:
                for name in names:
                    tenants.register_like(connection, name, like)
            yield names
    finally:
        with database.connection() as connection:
            scratch.remove_abandoned(connection)
