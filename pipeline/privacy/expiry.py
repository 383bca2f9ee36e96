"""Drop the turns, traces, reads and events that are kept no longer. Claims, their quotes, facts and summaries stay."""

from dataclasses import dataclass

from pipeline.privacy.deletion import drop_text
from storage import events, locks, reads, refused, retention, sources
from storage.database import Database

# The tenant's writers wait while one batch is removed.
WINDOWS_AT_ONCE = 100


@dataclass
class Expired:
    turns: int = 0
    traces: int = 0


def expire(database: Database, tenant: str) -> Expired:
    expired = Expired()
    with database.connection() as connection:
        events.expire(connection, tenant)
        limits = retention.of_tenant(connection, tenant)
        if kept := [days for days in (limits.keep_turns_days, limits.keep_traces_days) if days is not None]:
            reads.expire(connection, tenant, min(kept))
        if limits.keep_turns_days is not None:
            refused.expire(connection, tenant, limits.keep_turns_days)
    if limits.keep_traces_days is not None:
        with database.transaction() as connection:
            locks.lock_shared(connection, tenant)
            expired.traces = retention.expire_traces(connection, tenant, limits.keep_traces_days)
    while limits.keep_turns_days is not None:
        with database.transaction() as connection:
            locks.lock_exclusive(connection, tenant)
            old = retention.expired_turns(connection, tenant, limits.keep_turns_days, WINDOWS_AT_ONCE)
            if not old:
                break
            expired.turns += drop_text(connection, tenant, old, "expired")
            sources.remove(connection, tenant, sources.patterns_of(old), ["traces", "rejections", "staged_extractions"])
    return expired
