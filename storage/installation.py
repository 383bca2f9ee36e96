"""Tell what in a database is Factfold's, and one installation from another."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from storage.database import Connection, Row, one
from storage.migrate import SCRIPTS
from storage.named_queries import load

SQL = load("installation")

LEDGER = "factfold_migrations"

Objects = dict[str, set[str]]
"""Names by their kind, such as `table`. Only the public views are qualified with a schema."""

_KIND = "extension|schema|table|view|sequence|function|type"
_CREATED = rf"create (?:or replace )?(?P<kind>{_KIND}) (?:if not exists )?(?P<name>[\w.]+)"
# A function that is dropped by its arguments may live on with others.
_DROPPED = rf"drop (?P<dropped_kind>{_KIND}) (?:if exists )?(?P<names>[\w.]+(?:,\s+[\w.]+)*)(?: cascade)?;"
_CHANGE = re.compile(f"^(?:{_CREATED}|{_DROPPED})", re.MULTILINE)


def own_objects(migrations: Iterable[str]) -> Objects:
    """Name what these migrations leave in a database, apart from what belongs to a table, such as its indexes."""
    objects: Objects = defaultdict(set, table={LEDGER})
    for migration in sorted(migrations):
        for change in _CHANGE.finditer(SCRIPTS[migration].read_text(encoding="utf-8")):
            if change["kind"]:
                objects[change["kind"]].add(change["name"])
            else:
                objects[change["dropped_kind"]] -= set(re.split(r",\s+", change["names"]))
    return objects


def foreign_objects(connection: Connection, own: Objects) -> list[Row]:
    """List what others keep in the database: relations, columns, foreign keys, functions and triggers."""
    names = {"relations": [*own["table"], *own["view"], *own["sequence"]], "functions": list(own["function"])}
    return connection.execute(SQL["foreign_objects"], names).fetchall()


def foreign_schemas(connection: Connection, own: Objects) -> list[str]:
    """List, quoted, the schemas that hold nothing of Factfold's."""
    return [row["name"] for row in connection.execute(SQL["foreign_schemas"], {"schemas": list(own["schema"])})]


def installed_at(connection: Connection) -> datetime:
    """Say when the first migration ran. That identifies an installation, and a restore keeps it."""
    moment: datetime = one(connection.execute(SQL["installed_at"]))["installed_at"]
    return moment


def identity(connection: Connection) -> str:
    """Name the database and its cluster. The name outlasts a failover, and a copy made from a backup has its own."""
    return str(one(connection.execute(SQL["identity"]))["name"])
