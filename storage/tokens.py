"""Tokens: each has its scopes and is for one tenant or for all, and only its hash is stored."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from psycopg import sql

from storage.database import Connection, Row
from storage.named_queries import composed, load

SQL = load("tokens")

READING_ROLE = "factfold_reader"
# By this a client knows, with no server to ask, that its calls must name a tenant. It grants nothing.
ALL_TENANTS_PREFIX = "ff_all_"


class Scope(StrEnum):
    WRITE = "write"
    READ = "read"
    REVIEW = "review"
    SQL = "sql"
    ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Token:
    """What a token allows."""

    tenant: str | None
    """None is all of them."""
    id: str
    name: str
    scopes: list[str]
    channels: list[str] | None
    """The private channels that it may read; None is all of them."""

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes or (scope is Scope.READ and Scope.REVIEW in self.scopes)


@dataclass(frozen=True, slots=True)
class Grant(Token):
    """What a token allows in the one tenant that a request is for."""

    tenant: str


@dataclass(frozen=True, slots=True)
class Issued:
    id: str
    token: str
    sql_role: str | None
    """The Postgres login whose password the token is."""


def create(
    connection: Connection,
    tenant: str | None,
    scopes: Collection[Scope],
    channels: Collection[str] | None,
    name: str = "",
) -> Issued:
    """Make a token for a tenant, or with None for all tenants."""
    prefix = ALL_TENANTS_PREFIX if tenant is None else "ff_"
    token_id, token = secrets.token_hex(6), prefix + secrets.token_hex(24)
    issued = Issued(token_id, token, f"{READING_ROLE}_{token_id}" if Scope.SQL in scopes else None)
    row = {"tenant": tenant, "id": token_id, "digest": _digest(token), "name": name, "sql_role": issued.sql_role}
    allowed = {"scopes": sorted(set(map(str, scopes))), "channels": None if channels is None else sorted(channels)}
    with connection.transaction():
        connection.execute(SQL["add"], row | allowed)
        if issued.sql_role:
            _create_login(connection, issued.sql_role, token)
    return issued


def find(connection: Connection, token: str) -> Token | None:
    row = connection.execute(SQL["find"], {"digest": _digest(token)}, prepare=True).fetchone()
    return Token(**row) if row else None


def of_tenant(connection: Connection, tenant: str | None) -> list[Row]:
    """List a tenant's own tokens, or with None those for all tenants."""
    return connection.execute(SQL["of_tenant"], {"tenant": tenant}).fetchall()


def revoke(connection: Connection, tenant: str | None, token_id: str) -> bool:
    """Revoke a token and drop its SQL login. False if the tenant has no such token."""
    row = connection.execute(SQL["revoke"], {"tenant": tenant, "id": token_id}).fetchone()
    if row and row["sql_role"]:
        drop_login(connection, row["sql_role"])
    return row is not None


def drop_login(connection: Connection, role: str) -> None:
    connection.execute(composed(SQL["drop_role"], role=sql.Identifier(role)))


def grant_reading(connection: Connection) -> None:
    """Grant the views, and the tables under them, to the group of SQL logins."""
    tables = sql.SQL(", ").join(sql.Identifier(row["name"]) for row in connection.execute(SQL["readable_tables"]))
    connection.execute(composed(SQL["grant"], group=sql.Identifier(READING_ROLE), tables=tables))


def _digest(token: str) -> bytes:
    # A token is long and random, so stretching would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _create_login(connection: Connection, role: str, password: str) -> None:
    """Create a SQL login, and their group on first use, so that only those who want one need to create roles."""
    group = sql.Identifier(READING_ROLE)
    if connection.execute(SQL["role_exists"], {"role": READING_ROLE}).fetchone() is None:
        connection.execute(composed(SQL["create_group"], group=group))
    grant_reading(connection)
    # Hashed here, so that no server log can hold the password.
    hashed = connection.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
    connection.execute(
        composed(SQL["create_role"], role=sql.Identifier(role), password=sql.Literal(hashed), group=group)
    )
