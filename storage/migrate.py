"""Bring a database up to this release's schema."""

import re
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import psycopg
from psycopg.rows import tuple_row

from storage.named_queries import load

SQL = load("migrate")
is_script = re.compile(r"\d{4}_\w+\.sql").fullmatch
SCRIPTS = {path.name: path for path in files("storage").joinpath("migrations").iterdir() if is_script(path.name)}
VIEWS = "memory_v1"


class SchemaTooNew(Exception):
    pass


def migrate(connection: psycopg.Connection[Any]) -> list[str]:
    """Apply what is missing, in one transaction under a lock, and return the names applied."""
    if _applied(connection) == SCRIPTS.keys():
        return []
    with connection.transaction():
        connection.execute(SQL["lock"])
        missing = due_migrations(connection)
        apply(connection, missing)
    return missing


def apply(connection: psycopg.Connection[Any], names: Iterable[str], views: str = VIEWS) -> None:
    """Run migrations on the first schema of the search path. Their public views go in the schema `views`."""
    connection.execute(SQL["create_ledger"])
    for name in names:
        connection.execute(SCRIPTS[name].read_bytes().replace(VIEWS.encode(), views.encode()))
        connection.execute(SQL["record"], {"name": name})


def due_migrations(connection: psycopg.Connection[Any]) -> list[str]:
    """Name the migrations that `migrate` would apply, in order, and change nothing."""
    applied = _applied(connection)
    if unknown := applied - SCRIPTS.keys():
        raise SchemaTooNew(f"the database was migrated by a later release ({max(unknown)}); upgrade Factfold")
    return sorted(SCRIPTS.keys() - applied)


def is_migrated(connection: psycopg.Connection[Any]) -> bool:
    return bool(_applied(connection))


def _applied(connection: psycopg.Connection[Any]) -> set[str]:
    cursor = connection.cursor(row_factory=tuple_row)
    if cursor.execute(SQL["has_ledger"]).fetchone() != (True,):
        return set()
    return {name for (name,) in cursor.execute(SQL["applied"])}
