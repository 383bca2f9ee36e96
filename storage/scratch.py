"""The scratch tenants of evaluations. Each run holds a lock, which Postgres frees however the run ends."""

from storage import erasure
from storage.database import Connection
from storage.named_queries import load

SQL = load("scratch")


def hold(connection: Connection, run: str) -> None:
    """Keep the tenants named `RUN-1`, `RUN-2` and so on for as long as this transaction lasts."""
    connection.execute(SQL["hold"], {"run": run})
    connection.execute(SQL["stay_open"])


def remove_abandoned(connection: Connection) -> None:
    """Remove every scratch tenant whose run is over."""
    for row in connection.execute(SQL["abandoned"]).fetchall():
        with connection.transaction():
            erasure.remove_tenant(connection, row["id"])
