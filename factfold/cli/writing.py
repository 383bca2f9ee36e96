"""`import`, `remember`, `drain` and `retry`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import typer

from factfold.cli.access import open_database
from factfold.cli.failures import BAD_INPUT, FAILED
from factfold.cli.output import counted, notes, result, tell
from factfold.cli.waiting import process_backlog
from pipeline.intake.ingest import BATCH_RECORDS, Stored, batches, store_batch
from pipeline.intake.remember import BATCH_CLAIMS, Remembered, remember_batch
from pipeline.sources.findings import BadRecord, Notice
from pipeline.sources.reading import read_claims, read_turns
from storage import queue
from storage.queue import Backlog
from workers.policies import break_policy
from workers.settings import Settings

Record = TypeVar("Record")


class _Findings:
    """Tells the user of bad lines and notices as they come, and passes the records on."""

    def __init__(self) -> None:
        self.bad = 0

    def sift(self, items: Iterable[Record | BadRecord | Notice]) -> Iterator[Record]:
        records = self._records(items)
        # Read at once, so that an input that is refused whole starts no database.
        return chain(list(islice(records, 1)), records)

    def _records(self, items: Iterable[Record | BadRecord | Notice]) -> Iterator[Record]:
        for item in items:
            if isinstance(item, BadRecord | Notice):
                self.bad += isinstance(item, BadRecord)
                tell(str(item), "red" if isinstance(item, BadRecord) else "yellow")
            else:
                yield item

    @property
    def sentence(self) -> str:
        return f" {counted(self.bad, 'bad record')} skipped." if self.bad else ""


def import_turns(
    path: Path, private: Sequence[str], tenant: str, as_json: bool, *, wait: bool, timeout: float | None
) -> None:
    settings, findings, stored, started = Settings(), _Findings(), Stored(), time.monotonic()
    records = findings.sift(read_turns(path, private=private))
    with open_database(settings) as database:
        with notes.status("Reading") as spinner:
            for owner, batch in batches(records, tenant, BATCH_RECORDS):
                store_batch(database, owner, batch, stored)
                spinner.update(f"{stored.read:,} turns read")
        _tell_of_clashes(stored)
        if wait:
            backlog = process_backlog(settings, database, stored.tenants, timeout)
        else:
            with database.connection() as connection:
                backlog = queue.backlog(connection, stored.tenants)
    seconds = round(time.monotonic() - started, 1)
    result(
        {"read": stored.read, **stored.counts, "bad": findings.bad, "seconds": seconds} | asdict(backlog),
        f"Read {counted(stored.read, 'turn')} in {seconds:g} s: {stored.new:,} new, {stored.edited:,} edited, "
        f"{stored.deleted:,} deleted.{_withheld(stored)}{findings.sentence} {_left(backlog)}",
        as_json,
    )
    raise typer.Exit(BAD_INPUT if findings.bad else FAILED if wait and backlog.unfinished else 0)


def count_import(path: Path, private: Sequence[str], tenant: str, as_json: bool) -> None:
    from pipeline.intake.dry_run import count_cost

    settings, findings = Settings(), _Findings()
    profile = "small" if settings.uses_embedded_model else settings.llm_profile
    records = findings.sift(read_turns(path, private=private))
    with open_database(settings) as database, notes.status("Counting"):
        cost = count_cost(database, records, tenant, break_policy(settings), profile)
    result(
        asdict(cost) | {"profile": profile, "bad": findings.bad},
        f"Nothing was stored. Of {counted(cost.read, 'turn')} read, {cost.turns:,} would be processed in "
        f"{counted(cost.windows, 'window')}: about {counted(cost.calls, 'model call')} and "
        f"{counted(cost.tokens, 'prompt token')} with the {profile} profile.{findings.sentence}",
        as_json,
    )
    raise typer.Exit(BAD_INPUT if findings.bad else 0)


def remember(path: Path, tenant: str, as_json: bool) -> None:
    findings, total = _Findings(), Remembered()
    records = findings.sift(read_claims(path))
    with open_database(Settings()) as database:
        for owner, batch in batches(records, tenant, BATCH_CLAIMS):
            remember_batch(database, owner, batch, total)
    deleted = f" {total.from_deleted_turns:,} came from deleted turns." if total.from_deleted_turns else ""
    result(
        {"read": total.read, "stored": total.new, "from_deleted_turns": total.from_deleted_turns, "bad": findings.bad},
        f"Read {counted(total.read, 'claim')}: {total.new:,} new.{deleted}{findings.sentence}",
        as_json,
    )
    raise typer.Exit(BAD_INPUT if findings.bad else 0)


def drain(tenant: str, as_json: bool, timeout: float | None) -> None:
    settings = Settings()
    with open_database(settings) as database:
        backlog = process_backlog(settings, database, [tenant], timeout)
    result(asdict(backlog), _left(backlog), as_json)
    raise typer.Exit(FAILED if backlog.unfinished else 0)


def retry(tenant: str, as_json: bool) -> None:
    with open_database(Settings()) as database, database.connection() as connection:
        count = queue.unpark(connection, tenant)
    sentence = f"{counted(count, 'turn')} put back; `factfold drain` processes them." if count else "Nothing is parked."
    result({"retried": count}, sentence, as_json)


def _withheld(stored: Stored) -> str:
    secrets = f" Secrets were redacted in {counted(stored.redacted, 'turn')}." if stored.redacted else ""
    return secrets + (f" {stored.left_out:,} left out, as erased or excluded." if stored.left_out else "")


def _left(backlog: Backlog) -> str:
    parts = []
    if backlog.pending:
        parts.append(f"{counted(backlog.pending, 'turn')} pending: `factfold drain` processes them.")
    if backlog.parked:
        parts.append(f"{counted(backlog.parked, 'turn')} parked: `factfold status` says why.")
    return " ".join(parts) or "All are processed."


def _tell_of_clashes(stored: Stored) -> None:
    if stored.clashes:
        examples = ", ".join(f"{turn_id} in {channel}" for channel, turn_id in stored.first_clashes)
        tell(
            f"{counted(stored.clashes, 'turn')} came again with other text and no later edited_ts, "
            f"so the first text stays: {examples}",
            "yellow",
        )
