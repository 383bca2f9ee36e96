"""Store what an export's user list says of its members, as claims that nobody made."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from conflict.claims import USER_LIST, Op
from pipeline.ingest.claims import BATCH_CLAIMS, Remembered, remember_batch
from pipeline.ingest.readers.export_files import folder_files, zip_files
from pipeline.ingest.readers.slack.user_list import ListEntry, list_entries
from pipeline.records.schemas import ClaimRecord
from storage import claims
from storage.database import Database


def store_user_list(database: Database, tenant: str, export: Path) -> int:
    """Store the list of an export whose turns have been read, if it has one. Returns how many claims were new."""
    entries, total = _entries(export), Remembered()
    for start in range(0, len(entries), BATCH_CLAIMS):
        if records := _records(database, tenant, entries[start : start + BATCH_CLAIMS]):
            remember_batch(database, tenant, records, total)
    return total.new


def _entries(export: Path) -> list[ListEntry]:
    if export.is_dir():
        return list(list_entries(folder_files(export)))
    if not (export.is_file() and zipfile.is_zipfile(export)):
        return []
    with zipfile.ZipFile(export) as archive:
        return list(list_entries(zip_files(archive, export)))


def _records(database: Database, tenant: str, entries: Sequence[ListEntry]) -> list[ClaimRecord]:
    """Make a claim of each value, and a retraction where an earlier list had a value and this one has none."""
    with database.connection() as connection:
        stored = claims.in_force(connection, tenant, {(each.person, each.key) for each in entries if not each.value})
        listed = sorted((claim for claim, _ in stored if claim.is_listed), key=lambda claim: claim.order)
    latest = {(claim.subject, claim.key): claim for claim in listed}
    records = []
    for entry in entries:
        fields = {"subject": entry.person, "key": entry.key, "value": entry.value, "ts": entry.at, "speaker": USER_LIST}
        if not entry.value:
            earlier = latest.get((entry.person, entry.key))
            if earlier is None or earlier.ends or earlier.said_at >= entry.at:
                continue
            fields |= {"value": earlier.value, "op": Op.RETRACT}
        # Slack allows no id or title that a claim cannot hold.
        with suppress(ValidationError):
            records.append(ClaimRecord.model_validate(fields))
    return records
