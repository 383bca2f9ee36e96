"""Replace Factfold's tables with those of a backup, inside the caller's transaction."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import takewhile

from psycopg import sql

from storage import installation
from storage.database import Connection, Row, one
from storage.migrate import SCRIPTS
from storage.named_queries import composed, load

SQL = load("restore")

_END_OF_ROWS = b"\\.\n"
_LEFT_OUT = (
    *(b"\\restrict ", b"\\unrestrict "),  # These are for psql.
    *(b"BEGIN;\n", b"COMMIT;\n"),  # These would end the caller's transaction.
    b"SET transaction_timeout ",  # Postgres 16 lacks it.
    b"SELECT pg_catalog.set_config('search_path'",  # The path says where this database keeps its extensions.
)
_EXTENSION = re.compile(rb"(CREATE EXTENSION IF NOT EXISTS (\w+)) WITH SCHEMA (.+);\n")
_DROPPED_KINDS = ("schema", "table", "view", "sequence", "function", "type")


def other_connections(connection: Connection) -> int:
    """Count the other connections that Factfold's role has to this database."""
    return int(one(connection.execute(SQL["other_connections"]))["count"])


def lock_tables(connection: Connection) -> None:
    """Make any process that connects from now on wait for the transaction's end."""
    connection.execute(composed(SQL["lock"], tables=_listed(installation.own_objects(SCRIPTS)["table"])))


def tenants(connection: Connection) -> dict[str, datetime | None]:
    """Map every tenant to when it was created. That is None for one of which only tombstones remain."""
    return {row["tenant"]: row["created_at"] for row in connection.execute(SQL["tenants"])}


def restricted_channels(connection: Connection, tenant: str) -> list[Row]:
    """List the channels that are closed or excluded."""
    return connection.execute(SQL["restricted_channels"], {"tenant": tenant}).fetchall()


def has_role(connection: Connection, role: str) -> bool:
    return bool(one(connection.execute(SQL["has_role"], {"role": role}))["has_role"])


def drop_own_objects(connection: Connection) -> list[str]:
    """Drop what the migrations made. Returns what others had built on it, which is gone too unless one rolls back."""
    own = installation.own_objects(SCRIPTS)
    before = installation.foreign_objects(connection, own)
    for kind in filter(own.get, _DROPPED_KINDS):
        connection.execute(composed(SQL["drop"], kind=sql.SQL(kind), names=_listed(own[kind])))
    left = {row["identity"] for row in installation.foreign_objects(connection, own)}
    return [f"{row['type']} {row['identity']}" for row in before if row["identity"] not in left]


def run_script(connection: Connection, lines: Iterator[bytes]) -> None:
    """Run the SQL that pg_restore writes. On a connection of its own, it would commit before erasures were applied."""
    statements = [SQL["lift_transaction_timeout"]]
    vector_schema = b"public"
    for line in lines:
        if line.startswith(b"COPY ") and line.endswith(b" FROM stdin;\n"):
            connection.execute(b"".join(statements))
            statements.clear()
            with connection.cursor().copy(line) as copy:
                for row in takewhile(_END_OF_ROWS.__ne__, lines):
                    copy.write(row)
        elif extension := _EXTENSION.fullmatch(line):
            statements.append(extension[1] + b";\n")
            vector_schema = extension[3] if extension[2] == b"vector" else vector_schema
        elif line.startswith(b"CREATE SCHEMA "):
            statements.append(line.replace(b"SCHEMA", b"SCHEMA IF NOT EXISTS", 1))
        elif not line.startswith(_LEFT_OUT):
            statements.append(_without_schema(line, vector_schema))
    connection.execute(b"".join(statements))
    connection.execute(SQL["settle"])


def _without_schema(line: bytes, vector_schema: bytes) -> bytes:
    """Name pgvector's types and operator classes without the schema that they had. Quoted text stays as it is."""
    qualifier = rb"(?<![\w.])%s\.(?=(?:vector|halfvec)(?:_\w+_ops)?\b)" % re.escape(vector_schema)
    return re.sub(rb"('[^']*')|" + qualifier, rb"\1", line)


def _listed(names: Iterable[str]) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(*name.split(".")) for name in sorted(names))
