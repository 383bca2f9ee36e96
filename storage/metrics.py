"""The metrics of a whole installation."""

from collections import Counter

from storage import tenants
from storage.database import Connection, Row, one
from storage.named_queries import load

SQL = load("metrics")


def note_sweep(connection: Connection) -> None:
    connection.execute(SQL["note_sweep"])


def read(connection: Connection) -> Row:
    return one(connection.execute(SQL["read"]))


def unhealthy_tenants(connection: Connection, silence_seconds: float) -> Row:
    """Count the tenants that have each kind of problem, where `read` has no figure for it."""
    rows = tenants.overview(connection, silence_seconds=silence_seconds)
    found = Counter(kind for row in rows for kind in row["problems"])
    return {
        "tenants_stalled": found["stalled"],
        "tenants_with_failed_night": found["night_failed"],
        "tenants_not_consolidated": found["night_overdue"],
        "tenants_failing_indexing": found["indexing"],
        "tenants_failing_chores": found["chore"],
        "tenants_failing_webhooks": found["webhook"],
        "tenants_over_budget": found["budget"],
    }


def versions(connection: Connection) -> Row:
    return one(connection.execute(SQL["versions"]))
