"""Transaction locks. Everyone takes the tenant's first and then its subjects' in sorted order, so none deadlock."""

from collections.abc import Iterable
from zlib import crc32

from storage import waiting_room
from storage.database import Connection, one
from storage.named_queries import load
from storage.statements import about

SQL = load("locks")

# Subjects share this many locks, so that a large commit cannot fill Postgres's lock table.
SUBJECT_LOCKS = 512


def lock_shared(connection: Connection, tenant: str) -> None:
    """Lock the tenant for adding turns and claims. Nothing is edited, deleted or made private meanwhile."""
    _lock(connection, tenant, "lock_shared")


def try_lock_shared(connection: Connection, tenant: str) -> bool:
    """Take that lock unless it would have to wait, and say whether it was taken."""
    return _is_taken(connection, tenant, "try_lock_shared")


def lock_exclusive(connection: Connection, tenant: str) -> None:
    """Lock the tenant for an edit, a deletion, or a change of visibility or catalogue."""
    _lock(connection, tenant, "lock_exclusive")


def lock_cutting(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["lock_cutting"], {"tenant": tenant})


def lock_subjects(connection: Connection, tenant: str, subjects: Iterable[str]) -> None:
    """Lock subjects for folding. The groups share one lock, as they share their statements."""
    numbers = sorted({crc32(about(subject).encode()) % SUBJECT_LOCKS for subject in subjects})
    connection.execute(SQL["lock_subjects"], {"tenant": tenant, "numbers": numbers})


def _lock(connection: Connection, tenant: str, name: str) -> None:
    if (room := waiting_room.current.get()) is None:
        connection.execute(SQL[name], {"tenant": tenant}, prepare=True)
    elif not _is_taken(connection, tenant, f"try_{name}"):
        with room.seat(connection):
            # In a pipeline, only fetching waits.
            connection.execute(SQL[name], {"tenant": tenant}).fetchall()


def _is_taken(connection: Connection, tenant: str, name: str) -> bool:
    return bool(one(connection.execute(SQL[name], {"tenant": tenant}, prepare=True))["is_taken"])
