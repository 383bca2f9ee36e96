"""Open a database, and migrate it only if it is the home's own or the operator asks."""

import sys

from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.worker_group import stop_other_releases
from storage.database import Database, MigrationsDue
from workers.settings import Settings


def open_migrated(settings: Settings, connections: int = 2, *, is_asked: bool = False) -> Database:
    """Raises MigrationsDue for a database of your own, which processes on other machines may be using."""
    url = ensure_postgres(settings)
    try:
        return Database(url, connections=connections, may_migrate=False)
    except MigrationsDue:
        if settings.database_url and not is_asked:
            raise
    if stop_other_releases(settings.home):
        print(
            "Stopped the workers and the API of an earlier release. `factfold up` starts this one's.", file=sys.stderr
        )
    return Database(url, connections=connections)
