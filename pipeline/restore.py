"""Restore a backup in one transaction. What the database in use has erased, closed or revoked stays so."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from pipeline.privacy.carrying import carry_over
from pipeline.privacy.visibility import begin_write
from pipeline.records.errors import InputError
from storage import carrying, changes, channels, events, tokens, webhooks
from storage import restore as storage
from storage.channels import ChannelUpdate
from storage.connection import WatchedConnection
from storage.database import Connection, Row
from storage.migrate import is_migrated, migrate
from storage.requirements import check_server, naming_missing_rights, refuse_shared_sessions


@dataclass(frozen=True, slots=True)
class Kept:
    """What a tenant keeps through a restore, besides its tombstones."""

    created_at: datetime | None
    channels: list[Row]
    tokens: dict[str, Row]
    receivers: set[str]


def restore(url: str, script: Iterator[bytes], *, replace: bool) -> None:
    """Restore a backup, given as the lines of pg_restore's script, or change nothing. Raises InputError."""
    with WatchedConnection.open(url) as connection, naming_missing_rights(connection):
        check_server(connection)
        refuse_shared_sessions(connection, "restore")
        connection.autocommit = False
        kept, of_all_tenants = _clear(connection, replace) if is_migrated(connection) else ({}, {})
        storage.run_script(connection, script)
        if not is_migrated(connection):
            raise InputError("the backup's tables are in a schema that is not on the search path; nothing was changed")
        migrate(connection)
        restored = storage.tenants(connection)
        for tenant, its in kept.items():
            # No tenant's lock is needed, since nobody else can see these tables yet.
            carry_over(connection, tenant)
            _restrict(connection, tenant, its.channels)
            _revoke(connection, tenant, its.tokens, is_same=its.created_at == restored.get(tenant))
            for removed in {row["id"] for row in webhooks.of_tenant(connection, tenant)} - its.receivers:
                if its.created_at == restored.get(tenant):
                    webhooks.remove(connection, tenant, removed)
        _revoke(connection, None, of_all_tenants, is_same=False)
        changes.restart(connection)
        for tenant in restored:
            events.restart(connection, tenant)


def _clear(connection: Connection, replace: bool) -> tuple[dict[str, Kept], dict[str, Row]]:
    """Drop the tables in use, and return what must outlast them: each tenant's part, and the tokens for all."""
    if not replace:
        raise InputError("this database is in use; add --replace to restore over it, or give a new FACTFOLD_HOME")
    if count := storage.other_connections(connection):
        raise InputError(
            f"Factfold's role has other connections to the database ({count}), so nothing was changed; "
            "stop the API, the workers and any other command first"
        )
    migrate(connection)
    storage.lock_tables(connection)
    kept, of_all_tenants = {}, {token["id"]: token for token in tokens.of_tenant(connection, None)}
    for tenant, created_at in storage.tenants(connection).items():
        carrying.set_aside(connection, tenant)
        issued = {token["id"]: token for token in tokens.of_tenant(connection, tenant)}
        receivers = {row["id"] for row in webhooks.of_tenant(connection, tenant)}
        kept[tenant] = Kept(created_at, storage.restricted_channels(connection, tenant), issued, receivers)
    if lost := storage.drop_own_objects(connection):
        raise InputError(
            f"the {lost[0]} is built on Factfold's tables and would be lost, so nothing was changed; "
            "drop it, and create it again after the restore"
        )
    return kept, of_all_tenants


def _restrict(connection: Connection, tenant: str, restricted: list[Row]) -> None:
    """Close and exclude channels again, even those that the backup lacks, or they would be taken for public."""
    updates = [ChannelUpdate(row["id"], None, None, row["visibility"], row["visibility_at"]) for row in restricted]
    if updates:
        begin_write(connection, tenant, updates, exclusive=True)
    for row in restricted:
        if row["excluded"]:
            channels.exclude(connection, tenant, row["id"], excluded=True)


def _revoke(connection: Connection, tenant: str | None, before: dict[str, Row], *, is_same: bool) -> None:
    """Revoke again what was revoked. An erasure deletes tokens, so in the same tenant a missing one counts too."""
    restored = {token["id"]: token for token in tokens.of_tenant(connection, tenant)}
    for id_ in restored:
        if before[id_]["revoked_at"] if id_ in before else is_same:
            tokens.revoke(connection, tenant, id_)
    for id_, token in before.items():
        if token["sql_role"] and not token["revoked_at"]:
            if id_ not in restored:
                tokens.drop_login(connection, token["sql_role"])
            # A token that was itself restored from another server has no login here.
            elif storage.has_role(connection, token["sql_role"]):
                tokens.grant_reading(connection)
