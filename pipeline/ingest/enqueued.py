"""Store what a bot has enqueued. No one waits for an answer, so each record is either stored or kept with its cause."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import psycopg
import structlog
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from pipeline.all_tenants import impatient_transaction
from pipeline.ingest.live import live_turn, validate_batch
from pipeline.ingest.refusals import keep, safe_cause
from pipeline.ingest.turns import Stored, is_urgent, store_batch
from pipeline.records.fields import Id
from pipeline.records.schemas import describe
from storage import refused
from storage.database import Database
from storage.refused import NO_TENANT

USAGE = "factfold.ingest takes a tenant's name, a list of turns and, optionally, backfill"
_TENANT = TypeAdapter[str](Id)

log = structlog.get_logger()


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tenant: Id
    turns: list[object]
    backfill: bool = False


def named_arguments(args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, object]:
    """Name a task's positional arguments. One too many, or one that is also given by name, is named by its place."""
    names = dict(enumerate(Arguments.model_fields))
    free = {place: name for place, name in names.items() if name not in kwargs}
    return {free.get(place, f"argument {place + 1}"): value for place, value in enumerate(args)} | dict(kwargs)


def tenant_of(given: Mapping[str, object]) -> str:
    with suppress(ValidationError):
        return _TENANT.validate_python(given.get("tenant"))
    return NO_TENANT


def accept(database: Database, given: Mapping[str, object]) -> bool:
    """Store or keep all that a task holds, and say whether any of it is urgent. If this raises, call it again later."""
    try:
        task = Arguments.model_validate(given)
    except ValidationError:
        keep_task(database, given, USAGE)
        return False

    def refuse(item: object, cause: str) -> None:
        log.error("record refused", tenant=task.tenant, exc_info=sys.exception())
        keep(database, task.tenant, item, cause, backfill=task.backfill)

    return _store(database, task.tenant, task.turns, task.backfill, refuse)


def keep_task(database: Database, given: Mapping[str, object], cause: str) -> None:
    """Keep whatever may be a record among a task's arguments, each apart, so that an erasure takes no other with it."""
    try:
        Arguments.model_validate(given)
    except ValidationError as error:
        cause = f"{USAGE} ({describe(error)})" if given else cause
    tenant, backfill = tenant_of(given), given.get("backfill") is True
    log.error("task refused", tenant=tenant)
    rest = {name: value for name, value in given.items() if not (name == "tenant" and tenant)}
    items = [item for value in rest.values() if isinstance(value, list) for item in value]
    items += [value for value in rest.values() if isinstance(value, dict)]
    if loose := {name: value for name, value in rest.items() if not isinstance(value, list | dict | bool | None)}:
        items.append(loose)
    for item in items or [None]:
        keep(database, tenant, item, cause, backfill=backfill)


def retry_refused(database: Database, tenant: str, patience: float = 0) -> int:
    """Try a tenant's kept records again, and return how many are kept no longer.

    Raises LockNotAvailable after waiting `patience` seconds for a lock. 0 is for ever.
    """
    with database.connection() as connection:
        rows = [row for row in refused.listed(connection, tenant) if row["tenant"] == tenant and row["record"]]
    # A wrong argument may have been meant to keep its turns private.
    rows = [row for row in rows if not row["cause"].startswith(USAGE)]
    causes: dict[bytes, str] = {}

    def note(id_: bytes, _item: object, cause: str) -> None:
        causes[id_] = safe_cause(cause)

    for row in rows:
        _store(database, tenant, [json.loads(row["record"])], row["backfill"], partial(note, row["id"]), patience)
    with impatient_transaction(database, patience) as writing:
        for id_, cause in causes.items():
            refused.set_cause(writing, tenant, id_, cause)
        return refused.remove(writing, tenant, [row for row in rows if row["id"] not in causes])


def _store(
    database: Database,
    tenant: str,
    items: Sequence[object],
    backfill: bool,
    refuse: Callable[[object, str], None],
    patience: float = 0,
) -> bool:
    try:
        records, faults = validate_batch(items, live_turn, tenant)
        causes = defaultdict(list)
        for fault in faults:
            causes[fault.index].append(f"{fault.field}: {fault.message}" if fault.field else fault.message)
        # First, since a refused record may close the channel of the others.
        for index, found in causes.items():
            refuse(items[index], "; ".join(found))
        if records:
            store_batch(database, tenant, records, Stored(), live=not backfill, patience=patience)
    except Exception as error:
        if _will_pass(error):
            raise
        if len(items) > 1:
            halves = items[: len(items) // 2], items[len(items) // 2 :]
            urgent = [_store(database, tenant, half, backfill, refuse, patience) for half in halves]
            return any(urgent)
        refuse(items[0], f"storing it failed with {type(error).__name__}")
        return False
    return not backfill and is_urgent(records)


def _will_pass(error: Exception) -> bool:
    """Whether the fault is the database's state, as in a failover, and not the record's."""
    state = getattr(error, "sqlstate", None) or ""
    is_too_large, is_transaction_state = state.startswith("54"), state.startswith("25")
    return is_transaction_state or (
        isinstance(error, psycopg.OperationalError | psycopg.InterfaceError) and not is_too_large
    )
