"""The background jobs that keep failing for a tenant, and why."""

from storage.database import Connection
from storage.named_queries import load

SQL = load("chores")


def note(connection: Connection, tenant: str, chore: str, failure: str | None) -> None:
    """Record why a job failed, or with None that it succeeded. The reason must hold no chat text."""
    scope = {"tenant": tenant, "chore": chore, "reason": failure}
    connection.execute(SQL["note_failure" if failure else "note_success"], scope)
