"""Transaction locks. Everyone takes the tenant's first and then its subjects' in sorted order, so none deadlock."""

from collections.abc import Iterable
from zlib import crc32

from storage.database import Connection
from storage.named_queries import load

SQL = load("locks")

# Subjects share this many locks, so that a large commit cannot fill Postgres's lock table.
SUBJECT_LOCKS = 512


def share_tenant(connection: Connection, tenant: str) -> None:
    """For adding turns and claims: nothing is edited, deleted or made private meanwhile."""
    connection.execute(SQL["share_tenant"], {"tenant": tenant})


def own_tenant(connection: Connection, tenant: str) -> None:
    """For edits, deletions, and changes of visibility or catalogue."""
    connection.execute(SQL["own_tenant"], {"tenant": tenant})


def own_cutting(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["own_cutting"], {"tenant": tenant})


def own_subjects(connection: Connection, tenant: str, subjects: Iterable[str]) -> None:
    numbers = sorted({crc32(subject.encode()) % SUBJECT_LOCKS for subject in subjects})
    connection.execute(SQL["own_subjects"], {"tenant": tenant, "numbers": numbers})
