"""What an edit does to the window of its turn."""

from collections.abc import Collection

from storage.database import Connection
from storage.named_queries import load
from storage.turns import TurnKey, keyed

SQL = load("edits")


def outdate_windows(connection: Connection, tenant: str, edited: Collection[TurnKey]) -> list[int]:
    """Have these turns' windows summarized and indexed again, and return those that must also be read again."""
    return [row["id"] for row in connection.execute(SQL["outdate_windows"], keyed(tenant, edited)) if row["is_unread"]]
