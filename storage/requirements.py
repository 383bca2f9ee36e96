"""Refuse a database that cannot work, naming the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.errors import InsufficientPrivilege, InvalidSchemaName

from storage.connection import WatchedConnection
from storage.named_queries import load

SQL = load("requirements")

LEAST_POSTGRES = 16
LEAST_PGVECTOR = (0, 8)
"""The first with iterative scans, without which a search that filters loses results."""
_MAKE_ANOTHER = (
    "Make another with `create database NAME template template0 encoding 'UTF8' locale 'C.UTF-8'`, "
    "and move any data there with `pg_dump -Fc` and `factfold restore`"
)


class UnfitDatabase(psycopg.OperationalError):
    """The operator must mend something. Work waits for that, as it does through an outage."""

    def __init__(self, found: str, advice: str) -> None:
        super().__init__(f"{found}. {advice}.")
        self.found, self.advice = found, f"{advice}."


def check_server(connection: WatchedConnection) -> None:
    """Raise UnfitDatabase unless Factfold can work here once the database is migrated."""
    if (version := connection.info.server_version // 10_000) < LEAST_POSTGRES:
        raise UnfitDatabase(f"the server is Postgres {version}", f"Factfold needs {LEAST_POSTGRES} or later")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise UnfitDatabase(f"the database's encoding is {encoding}, and not UTF8", _MAKE_ANOTHER)
    (found,) = connection.execute(SQL["server"]).fetchall()
    if not found["folds_case"]:
        cause = f"the database's locale, {found['locale']}, knows upper and lower case only in ASCII"
        raise UnfitDatabase(f"{cause}, so search would miss words", _MAKE_ANOTHER)
    least = ".".join(map(str, LEAST_PGVECTOR))
    if not found["pgvector"]:
        raise UnfitDatabase("the server has no pgvector", f"Install pgvector {least} or later")
    if tuple(map(int, found["pgvector"].split(".")[:2])) < LEAST_PGVECTOR:
        advice = f"Install {least} or later, and run `alter extension vector update` if the database has it already"
        raise UnfitDatabase(f"pgvector is version {found['pgvector']}", advice)
    role, schema = found["role"], found["hidden_schema"]
    if schema:
        raise UnfitDatabase(
            f"pgvector is in the schema {schema}, which the role {role} does not search",
            f"Run `grant usage on schema {schema} to {role}` "
            f"and `alter role {role} set search_path = public, {schema}`",
        )
    if owner := found["other_owner"]:
        raise UnfitDatabase(
            f"the role {role} may not read and write all of Factfold's rows, which belong to {owner}",
            f"Connect as that role, or run `grant {owner} to {role}`",
        )


@contextmanager
def naming_missing_rights(connection: WatchedConnection) -> Iterator[None]:
    """Raise UnfitDatabase if the role may not make the schema, as a migration or a restore does."""
    try:
        yield
    except (InsufficientPrivilege, InvalidSchemaName) as error:
        raise UnfitDatabase(
            f"the role {connection.info.user} may not migrate the database: {error.diag.message_primary}",
            "Make it the database's owner, and have a superuser run `create extension if not exists vector` there",
        ) from error


def refuse_shared_sessions(connection: WatchedConnection, command: str) -> None:
    """Refuse a pooler in transaction mode, for a command whose session settings would reach its other clients."""
    if connection.shares_sessions():
        raise UnfitDatabase(
            f"`{command}` cannot work through a pooler in transaction mode",
            "Give it the address of Postgres itself in FACTFOLD_DATABASE_URL",
        )
