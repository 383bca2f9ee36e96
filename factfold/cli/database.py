"""Open the database for a command, starting the embedded one if need be. Only a command that writes may create it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from factfold.cli.failures import BadInput
from factfold.cli.output import tell
from factfold.cli.stopping import unwinding_when_stopped

if TYPE_CHECKING:
    from storage.database import Database
    from storage.reading import Reader


class NoInstallation(BadInput):
    def __init__(self, place: str, setting: str, first_step: str) -> None:
        self.found = f"there is no installation of Factfold in {place}"
        self.advice = f"Check {setting}, or begin one with {first_step}"
        super().__init__(f"{self.found}. {self.advice}")


def open_database(known_tenant: str | None = None) -> "Database":
    """Open the database. A command that only reads names its tenant, so that a misspelt home or tenant is refused."""
    from factfold.embedded.upgrade import open_migrated
    from storage import tenants
    from workers.settings import Settings

    if known_tenant is None:
        return open_migrated(Settings())
    database = open_existing_database()
    with database.connection() as connection:
        if known_tenant == "default" or tenants.exists(connection, known_tenant):
            return database
    database.close()
    raise unknown_tenant(known_tenant)


def open_existing_database() -> "Database":
    """Open the database for a command that reads every tenant. Raises NoInstallation."""
    existing_database_url()
    return open_database()


@contextmanager
def open_reader(tenant: str, channel: str | None) -> Iterator["Reader"]:
    from storage.reading import Reader

    with open_database(tenant) as database, database.connection() as connection:
        yield Reader.for_channel(connection, tenant, channel)


def existing_database_url() -> str:
    """Return the URL of a database that Factfold has been set up in. Raises NoInstallation."""
    from factfold.embedded.postgres import ensure_postgres
    from storage.connection import WatchedConnection
    from storage.migrate import is_migrated
    from workers.settings import Settings

    require_home()
    settings = Settings()
    url = ensure_postgres(settings)
    with WatchedConnection.open(url) as connection:
        if is_migrated(connection):
            return url
        place = f"the database {connection.info.dbname} on {connection.info.host}"
    if settings.database_url:
        raise NoInstallation(place, "FACTFOLD_DATABASE_URL", "`factfold migrate`")
    raise _no_home(settings.home)


def require_home() -> None:
    """Raise NoInstallation if the embedded database is meant, and starting it would create it."""
    from workers.settings import Settings

    settings = Settings()
    if not settings.database_url and not (settings.home / "postgres" / "data").exists():
        raise _no_home(settings.home)


@contextmanager
def temporary_home_if_new() -> Iterator[None]:
    """Let a command that must work before the first import do so in a home that is removed afterwards."""
    from factfold.embedded.home import stop_all
    from workers.settings import Settings

    try:
        existing_database_url()
    except NoInstallation as missing:
        tell(f"So far {missing.found}, so this is the answer for a new one.", "yellow")
    else:
        yield
        return
    with unwinding_when_stopped(), tempfile.TemporaryDirectory(prefix="factfold-") as home:
        # For the rest of the command, each part of which reads the settings for itself.
        os.environ.update(FACTFOLD_HOME=home, FACTFOLD_DATABASE_URL="")
        try:
            yield
        finally:
            stop_all(Settings(home=Path(home)))


def tell_if_unknown(database: "Database", tenant: str) -> None:
    """Name a tenant that does not exist, for a command that goes on since its first turns may be yet to arrive."""
    from storage import tenants

    with database.connection() as connection:
        if not tenants.exists(connection, tenant):
            tell(f"So far this installation has no tenant called {tenant}.", "yellow")


def unknown_tenant(tenant: str) -> BadInput:
    return BadInput(f"there is no tenant called {tenant}. A tenant begins with its first import or token")


def _no_home(home: Path) -> NoInstallation:
    return NoInstallation(str(home), "FACTFOLD_HOME", "`factfold up` or `factfold import`")
