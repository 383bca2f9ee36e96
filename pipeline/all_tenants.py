"""Do one job in every tenant, so that a tenant that fails or is locked stops no other."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

import psycopg
from psycopg.errors import LockNotAvailable
from psycopg_pool import PoolTimeout

from pipeline.privacy.erasure import Erased, erase_ids
from storage import locks, merges, people, refused, tenants, tombstones
from storage.database import Connection, Database, Row

FIRST_PATIENCE_SECONDS = 0.2
LAST_PATIENCE_SECONDS = 10
"""How long the locked tenants are waited for, all together, once the others are done."""

Job = Callable[[str, float], Row]
"""Takes a tenant, and the seconds that it may wait for a lock before it raises LockNotAvailable or Busy."""


class Busy(Exception):
    pass


def in_each_tenant(database: Database, job: Job) -> Iterator[Row]:
    """Yield the job's row for each tenant, with `tenant` and `error`. A row with an error has nothing else."""
    with database.connection() as connection:
        names = tenants.names(connection)
    put_off = []
    for tenant in names:
        row, is_busy = _outcome(job, tenant, FIRST_PATIENCE_SECONDS)
        if is_busy:
            put_off.append(tenant)
        else:
            yield row
    left: float = LAST_PATIENCE_SECONDS
    for tenant in put_off:
        started = time.monotonic()
        row, is_busy = _outcome(job, tenant, max(left, FIRST_PATIENCE_SECONDS))
        left -= time.monotonic() - started if is_busy else 0
        yield row


@contextmanager
def impatient_transaction(database: Database, patience: float) -> Iterator[Connection]:
    """Open a transaction in which a wait of `patience` seconds for a lock raises LockNotAvailable. 0 is for ever."""
    with database.transaction() as connection:
        tenants.limit_lock_waits(connection, patience)
        yield connection


def erase_person_everywhere(database: Database, person_id: str) -> Iterator[Row]:
    """Erase the person with this id from every tenant, and block the id in those where it is not `known`.

    Yields `tenant, turns, claims, known, error`. Nothing happens to a tenant until its row is asked for. No name is
    looked up, since the Ana of one tenant is not the Ana of the next.
    """

    def erase(tenant: str, patience: float) -> Row:
        with impatient_transaction(database, patience) as connection:
            locks.lock_exclusive(connection, tenant)
            was_erased = tombstones.erasures(connection, tenant, "person", person_id)
            if was_erased or people.is_known(connection, tenant, person_id):
                ids = merges.ids_of(connection, tenant, person_id)
                return asdict(erase_ids(connection, tenant, ids, for_ever=True)) | {"known": True}
            tombstones.add(connection, tenant, "person", [person_id], for_ever=True)
            refused.remove_naming(connection, tenant, [person_id])
            return asdict(Erased(turns=0, claims=0)) | {"known": False}

    return in_each_tenant(database, erase)


def _outcome(job: Job, tenant: str, patience: float) -> tuple[Row, bool]:
    """Run the job, and return its row and whether the tenant was busy."""
    try:
        return {"tenant": tenant, **job(tenant, patience), "error": None}, False
    except LockNotAvailable:
        return {"tenant": tenant, "error": "it is locked by other work"}, True
    except Busy as error:
        return {"tenant": tenant, "error": str(error)}, True
    except PoolTimeout:
        raise  # Postgres is away, for the other tenants too.
    except Exception as error:
        # The message of any other error might quote chat.
        cause = error.diag.message_primary if isinstance(error, psycopg.Error) else None
        return {"tenant": tenant, "error": cause or f"it failed with {type(error).__name__}"}, False
