"""Transaction locks. Everyone takes the tenant's first and then its subjects' in sorted order, so none deadlock."""

from collections.abc import Iterable
from zlib import crc32

from storage.database import Connection, one
from storage.named_queries import load
from storage.statements import about

SQL = load("locks")

# Subjects share this many locks, so that a large commit cannot fill Postgres's lock table.
SUBJECT_LOCKS = 512


def lock_shared(connection: Connection, tenant: str) -> None:
    """Lock the tenant for adding turns and claims. Nothing is edited, deleted or made private meanwhile."""
    connection.execute(SQL["lock_shared"], {"tenant": tenant}, prepare=True)


def try_lock_shared(connection: Connection, tenant: str) -> bool:
    """Take that lock unless it would have to wait, and say whether it was taken."""
    return bool(one(connection.execute(SQL["try_lock_shared"], {"tenant": tenant}))["is_taken"])


def lock_exclusive(connection: Connection, tenant: str) -> None:
    """Lock the tenant for an edit, a deletion, or a change of visibility or catalogue."""
    connection.execute(SQL["lock_exclusive"], {"tenant": tenant})


def lock_cutting(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["lock_cutting"], {"tenant": tenant})


def lock_subjects(connection: Connection, tenant: str, subjects: Iterable[str]) -> None:
    """Lock subjects for folding. The groups share one lock, as they share their statements."""
    numbers = sorted({crc32(about(subject).encode()) % SUBJECT_LOCKS for subject in subjects})
    connection.execute(SQL["lock_subjects"], {"tenant": tenant, "numbers": numbers})
