"""Tenants and their key catalogues."""

from conflict.catalogue import Catalogue
from storage.catalogue import with_additions
from storage.database import Connection
from storage.named_queries import load

SQL = load("tenants")


def register(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["register"], {"tenant": tenant})


def catalogue(connection: Connection, tenant: str) -> Catalogue:
    row = connection.execute(SQL["catalogue"], {"tenant": tenant}).fetchone()
    return with_additions(row["catalogue"] if row else "")


def set_catalogue(connection: Connection, tenant: str, additions: str) -> None:
    connection.execute(SQL["set_catalogue"], {"tenant": tenant, "catalogue": additions})
