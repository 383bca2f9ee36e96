"""Windows that were cut before their context was stored, as when a whole export follows a trial on its end."""

from datetime import datetime

from storage import locks, windows
from storage.database import Database
from storage.named_queries import load

SQL = load("late_context")


def read_again(database: Database, tenant: str, since: datetime) -> None:
    """Reopen the windows whose context has changed by the turns stored from `since` on."""
    with database.transaction() as connection:
        if found := [
            row["window_id"] for row in connection.execute(SQL["windows"], {"tenant": tenant, "since": since})
        ]:
            locks.lock_exclusive(connection, tenant)
            windows.reopen(connection, tenant, found)
