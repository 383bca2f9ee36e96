"""Keep work going when Postgres's clock steps back, which leaves every stored deadline far ahead."""

from datetime import timedelta

from storage.database import Database, one
from storage.named_queries import load

SQL = load("clock")
DEADLINES = ("ready", "leased", "uncut", "served", "paused", "judged", "consolidating")


def follow_step(database: Database, lease: timedelta) -> None:
    """While the clock is behind the latest time seen, or after a gap, bring near the deadlines that lie too far off."""
    with database.transaction() as connection:
        if one(connection.execute(SQL["note"]))["may_have_stepped"]:
            for name in DEADLINES:
                connection.execute(SQL[name], {"lease": lease})
