"""Reach the database, starting the embedded one if need be."""

from collections.abc import Iterator
from contextlib import contextmanager

from factfold.embedded.postgres import ensure_postgres
from storage.database import Database
from storage.reading import Reader
from workers.settings import Settings


def open_database(settings: Settings) -> Database:
    return Database(ensure_postgres(settings), connections=2)


@contextmanager
def open_reader(tenant: str, channel: str | None) -> Iterator[Reader]:
    with open_database(Settings()) as database, database.connection() as connection:
        yield Reader.speaking_in(connection, tenant, channel)
