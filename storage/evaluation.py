"""Add and remove the scratch tenants of an evaluation."""

from psycopg import sql

from storage import locks, tenants
from storage.database import Connection
from storage.named_queries import load

SQL = load("evaluation")


def add_tenant(connection: Connection, tenant: str, *, like: str) -> None:
    tenants.register(connection, tenant)
    connection.execute(SQL["copy_settings"], {"tenant": tenant, "like": like})


def remove_tenant(connection: Connection, tenant: str) -> None:
    """Call it in a transaction. It leaves no tombstones."""
    locks.own_tenant(connection, tenant)
    empty_table = sql.SQL(SQL["empty_table"].decode())
    for table in connection.execute(SQL["tables_with_tenants"]).fetchall():
        connection.execute(empty_table.format(table=sql.Identifier(table["name"])), {"tenant": tenant})
    connection.execute(SQL["unregister"], {"tenant": tenant})
