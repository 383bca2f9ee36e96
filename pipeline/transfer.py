"""A tenant's whole memory as JSON Lines: a header, one line a row, and a last line that counts the rows."""

import json
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import IO, Any

import psycopg

from pipeline.privacy.carrying import carry_over
from pipeline.records.errors import BadRecord, InputError
from pipeline.records.json_lines import read_lines
from pipeline.records.limits import MAX_LONG_LINE_BYTES
from storage import carrying, locks, statistics, transfer
from storage.database import Database
from storage.older_exports import upgraded
from storage.transfer import FORMER_TABLES, SETTINGS, TABLES, Batch, Loader, UnknownColumn

FORMAT = "factfold-memory"
VERSION = 2
LAST_MIGRATIONS = {1: "0007_operations.sql"}
"""The last migration in the tables of each earlier version."""
ROWS_AT_ONCE = 2000


@dataclass(frozen=True, slots=True)
class Outline:
    """Whose memory an export holds. The time of creation tells tenants of one name apart, and a move keeps it."""

    tenant: str | None
    created_at: str | None
    has_memory: bool


def exported(database: Database, tenant: str) -> Iterator[str]:
    """Yield the lines of an export. They come from one snapshot, so it is whole even while turns arrive."""
    count = 0
    yield json.dumps({"format": FORMAT, "version": VERSION, "tenant": tenant})
    with database.snapshot() as connection:
        for table in TABLES:
            for row in transfer.rows_of(connection, tenant, table):
                count += 1
                yield f'{{"table": "{table}", "row": {row}}}'
    yield json.dumps({"rows": count})


def is_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(100).removeprefix(BOM_UTF8).startswith(b'{"format": "%s"' % FORMAT.encode())


def outline(path: Path) -> Outline | None:
    """Read an export up to its first turn or claim. Returns None for any other file."""
    if not is_export(path):
        return None
    with path.open("rb") as stream:
        records, created_at = _records(stream), None
        try:
            tenant = next(records).get("tenant")
            for record in records:
                if record.get("table") == SETTINGS:
                    created_at = record.get("row", {}).get("created_at")
                elif record.get("table") in ("turns", "claims"):
                    return Outline(tenant, created_at, has_memory=True)
        except InputError:
            return None
    return Outline(tenant, created_at, has_memory=False)


def load(database: Database, tenant: str, stream: IO[bytes]) -> Counter[str]:
    """Load a whole export into an empty tenant, or nothing. Returns each table's row count. Raises InputError.

    It lifts an erasure of the whole tenant. The tenant's other tombstones stay, and remove what they block.
    """
    records = _records(stream)
    version = _version(next(records, {}))
    counts = Counter[str]()
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        if transfer.is_in_use(connection, tenant):
            raise InputError(f"tenant {tenant} is not empty; load into a new home, or give a new --tenant")
        carrying.set_aside(connection, tenant, lifting_its_erasure=True)
        loader, batches = Loader(connection, tenant), _batches(records, counts)
        if version < VERSION:
            batches = upgraded(connection, tenant, batches, LAST_MIGRATIONS[version])
        try:
            for table, rows in batches:
                loader.add(table, rows)
        except UnknownColumn as error:
            raise InputError(f"the export is damaged ({error}); nothing was loaded") from None
        except (
            psycopg.DataError,
            psycopg.IntegrityError,
            psycopg.ProgrammingError,
            KeyError,
            TypeError,
            ValueError,
        ) as error:
            cause = error.diag.message_primary if isinstance(error, psycopg.Error) else repr(error)
            raise InputError(f"the export is damaged ({cause}); nothing was loaded") from None
        finally:
            batches.close()
        statistics.refresh(connection)
        loader.finish()
        carry_over(connection, tenant)
    return counts


def _batches(records: Iterator[dict[str, Any]], counts: Counter[str]) -> Generator[Batch, None, None]:
    """Yield the rows, count them, and check the count against the last line's."""
    promised = None
    for table, lines in groupby(records, lambda record: record.get("table")):
        if table is None:
            promised = next(lines).get("rows")
        elif table not in (*TABLES, *FORMER_TABLES):
            raise InputError(f"the export has an unknown table, {str(table)[:60]!r}; nothing was loaded")
        while table and (rows := [line["row"] for line in islice(lines, ROWS_AT_ONCE)]):
            counts[table] += len(rows)
            yield table, rows
    if promised != counts.total():
        raise InputError("the export is cut short, or lines were added or removed; nothing was loaded")


def _records(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    for line in read_lines(stream, "the export", limit=MAX_LONG_LINE_BYTES, parse_float=float):
        if isinstance(line, BadRecord):
            raise InputError(f"{line}; nothing was loaded")
        number, record = line
        if isinstance(record, dict) and isinstance(record.get("row", {}), dict):
            yield record
        else:
            raise InputError(f"line {number} is not a record of an export; nothing was loaded")


def _version(header: dict[str, Any]) -> int:
    if header.get("format") != FORMAT:
        raise InputError("this is not the output of `factfold export`; for turns, use `factfold import`")
    if not isinstance(header.get("version"), int | float):
        raise InputError("the export is damaged (its version is not a number); nothing was loaded")
    if header["version"] not in range(1, VERSION + 1):
        raise InputError(f"the export has version {header['version']}; upgrade Factfold to load it")
    return int(header["version"])
