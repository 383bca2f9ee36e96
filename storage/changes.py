"""Which buckets of subjects have changed, for the replicas that follow a tenant."""

from collections.abc import Collection

from storage.database import Connection, Row, one
from storage.named_queries import load

SQL = load("changes")


def note(connection: Connection, tenant: str, folded: Collection[tuple[str, str]]) -> None:
    """Each is a subject and an audience."""
    scope = {"subjects": [subject for subject, _ in folded], "audiences": [audience for _, audience in folded]}
    connection.execute(SQL["note"], {"tenant": tenant} | scope)


def note_everything(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["note_everything"], {"tenant": tenant})


def restart(connection: Connection) -> None:
    """After a restore, which brings the transaction ids of another server."""
    connection.execute(SQL["restart"])


def cursor(connection: Connection) -> str:
    return str(one(connection.execute(SQL["cursor"]))["cursor"])


def buckets(connection: Connection, tenant: str, granted: list[str] | None, since: str | None) -> list[Row]:
    """Every bucket, with its version and whether it has changed since the cursor."""
    return connection.execute(SQL["buckets"], {"tenant": tenant, "granted": granted, "cursor": since}).fetchall()


def subjects_in(connection: Connection, tenant: str, granted: list[str] | None, wanted: Collection[int]) -> list[Row]:
    """One row for each subject and each audience that has a fold of its own."""
    return connection.execute(
        SQL["subjects"], {"tenant": tenant, "granted": granted, "buckets": list(wanted)}
    ).fetchall()
