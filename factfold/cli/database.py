"""Open the database for a command, starting the embedded one if need be."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from factfold.cli.failures import BadInput

if TYPE_CHECKING:
    from storage.database import Database
    from storage.reading import Reader


def open_database(known_tenant: str | None = None) -> "Database":
    """Open the database. A command that only reads names its tenant, so that a misspelt one is refused."""
    from factfold.embedded.postgres import ensure_postgres
    from storage import tenants
    from storage.database import Database
    from workers.settings import Settings

    database = Database(ensure_postgres(Settings()), connections=2)
    if known_tenant is None or known_tenant == "default":
        return database
    with database.connection() as connection:
        if tenants.exists(connection, known_tenant):
            return database
    database.close()
    raise BadInput(f"there is no tenant called {known_tenant}. A tenant begins with its first import or token")


@contextmanager
def open_reader(tenant: str, channel: str | None) -> Iterator["Reader"]:
    from storage.reading import Reader

    with open_database(tenant) as database, database.connection() as connection:
        yield Reader.for_channel(connection, tenant, channel)
