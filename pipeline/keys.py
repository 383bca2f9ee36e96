"""Change a tenant's key catalogue. The fold is pure, so this costs no model call."""

from pipeline.folding import refold
from storage import claims, locks, tenants
from storage.catalogue import with_additions
from storage.database import Database


def extend_catalogue(database: Database, tenant: str, additions: str) -> None:
    """Replace the tenant's additions and re-fold. Raises CatalogueError before anything is stored."""
    with_additions(additions)
    with database.transaction() as connection:
        locks.own_tenant(connection, tenant)
        tenants.register(connection, tenant)
        tenants.set_catalogue(connection, tenant, additions)
        refold(connection, tenant, disturbed=claims.keys_of(connection, tenant))
