"""Commands that store turns and claims, and have them processed."""

import shlex
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from factfold.cli.database import open_database, open_existing_database, tell_if_unknown, temporary_home_if_new
from factfold.cli.exports import load
from factfold.cli.failures import BAD_INPUT, FAILED, BadInput
from factfold.cli.options import Channels, Json, Since, Tenant, Timeout, optional_name
from factfold.cli.output import counted, notes, result, tell
from factfold.cli.services import other_language_sentence
from pipeline.records.errors import BadRecord, Notice

if TYPE_CHECKING:
    from pipeline.ingest.readers.audiences import Audiences
    from pipeline.ingest.readers.defaults import Defaults
    from pipeline.ingest.readers.files import TurnItems
    from pipeline.ingest.turns import Stored
    from storage.queue import Backlog
    from storage.rows import Visibility

T = TypeVar("T")

app = typer.Typer()


@app.command("import")
def import_(
    path: Annotated[
        Path,
        typer.Argument(help="JSON Lines, CSV, a message log, a Slack export or Discord JSON (- for standard input)."),
    ],
    since: Since = None,
    channel: Annotated[Channels, optional_name("CHANNEL", "Only this channel, by id or name. May be repeated.")] = None,
    author: Annotated[str | None, optional_name("ID", "The user of a message log that names none.")] = None,
    private: Annotated[
        Channels, typer.Option(metavar="CHANNEL", help="Make this channel private. May be repeated.")
    ] = None,
    public: Annotated[
        Channels,
        typer.Option(
            metavar="CHANNEL",
            help="Store this new channel as public, if the export does not say who may read it. May be repeated.",
        ),
    ] = None,
    all_public: Annotated[
        bool, typer.Option("--all-public", help="As --public, for every such channel that --private does not name.")
    ] = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Only store the turns.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the turns, model calls and tokens.")] = False,
    timeout: Timeout = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Store a file's turns and wait until they are processed."""
    from factfold.cli.backlog import process_backlog
    from factfold.cli.interruption import interruptible
    from pipeline.ingest.readers.audiences import Audiences
    from pipeline.ingest.readers.files import read_turns
    from pipeline.ingest.readers.selection import Selection
    from pipeline.ingest.turns import BATCH_RECORDS, Stored, batches, store_batch
    from pipeline.ingest.user_list import store_user_list
    from pipeline.transfer import is_export
    from storage import late_context, queue, reading
    from storage.database import now
    from workers.settings import Settings

    audiences = Audiences(private or (), public or (), all_public, partial(_stored_channels, tenant))
    read = partial(read_turns, path, audiences, _defaults(author, tenant), Selection(since, channel or (), tenant))
    if dry_run:
        with temporary_home_if_new():
            _dry_run(read(), tenant, json)
        return
    items = read()
    if is_export(path):
        if private or public or all_public or since or channel or author:
            raise BadInput(
                f"{path} is a tenant's export, which is loaded as it is; `factfold channels` then changes it"
            )
        load(path, tenant, json)
        return
    settings, report, stored, started = Settings(), _InputReport(), Stored(), time.monotonic()
    records = report.good_records(items)

    def so_far() -> str:
        return f"{counted(stored.read, 'turn')} stored. Run the same import again to go on."

    with open_database() as database, interruptible(settings, database, so_far):
        with database.connection() as connection:
            began = now(connection)
        with notes.status("Reading") as spinner:
            for owner, batch in batches(records, tenant, BATCH_RECORDS):
                store_batch(database, owner, batch, stored)
                spinner.update(f"{stored.read:,} turns read")
            for owner in stored.tenants if stored.new else ():
                late_context.read_again(database, owner, began)
        if not (since or channel) and (listed := store_user_list(database, tenant, path)):
            tell(f"{counted(listed, 'claim')} of titles and time zones came from the user list.")
            stored.tenants.add(tenant)
        _tell_of_clashes(stored)
        _tell_how_to_publish(audiences, tenant)
        if no_wait:
            with database.connection() as connection:
                backlog = queue.backlog(connection, stored.tenants)
        else:
            backlog = process_backlog(settings, database, stored.tenants, timeout)
        with database.connection() as connection:
            foreign = reading.turns_in_other_languages(connection, stored.tenants)
    if foreign:
        tell(other_language_sentence(foreign), "yellow")
    seconds = round(time.monotonic() - started, 1)
    result(
        {"read": stored.read, **stored.counts, "bad": report.bad, "other_language": foreign, "seconds": seconds}
        | asdict(backlog),
        f"Read {counted(stored.read, 'turn')} in {seconds:g} s: {stored.new:,} new, {stored.edited:,} edited, "
        f"{stored.deleted:,} deleted.{_privacy_sentence(stored)}{report.sentence} {_backlog_sentence(backlog)}",
        json,
    )
    raise typer.Exit(BAD_INPUT if report.bad else FAILED if backlog.unfinished and not no_wait else 0)


def _dry_run(items: "TurnItems", tenant: str, as_json: bool) -> None:
    from factfold.cli import dry_run
    from workers.settings import Settings

    settings, report = Settings(), _InputReport()
    cost = dry_run.count(report.good_records(items), tenant, settings)
    dry_run.show(cost, settings, report.bad, report.sentence, as_json)
    raise typer.Exit(BAD_INPUT if report.bad else 0)


@app.command()
def drain(timeout: Timeout = None, tenant: Tenant = "default", json: Json = False) -> None:
    """Close open windows, try a paused provider at once, and process all that is pending."""
    from factfold.cli.backlog import process_backlog
    from workers.settings import Settings

    with open_existing_database() as database:
        tell_if_unknown(database, tenant)
        backlog = process_backlog(Settings(), database, [tenant], timeout)
    result(asdict(backlog), _backlog_sentence(backlog), json)
    raise typer.Exit(FAILED if backlog.unfinished else 0)


@app.command()
def remember(
    file: Annotated[Path, typer.Argument(help="Ready-made claims, or mem0's memories (- for standard input).")],
    subject: Annotated[str | None, optional_name("ID", "The user of mem0's memories that name none.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Store ready-made claims and fold them, with no model call."""
    from pipeline.ingest.claims import BATCH_CLAIMS, Remembered, remember_batch
    from pipeline.ingest.readers.files import read_claims

    report, total = _InputReport(), Remembered()
    read = report.good_records(read_claims(file, _defaults(subject, tenant)))
    with open_database() as database:
        while page := list(islice(read, BATCH_CLAIMS)):
            by_tenant = defaultdict(list)
            for each in page:
                by_tenant[each.record.tenant or tenant].append(each)
            for owner, batch in by_tenant.items():
                for fault in remember_batch(database, owner, [each.record for each in batch], total):
                    report.note(batch[fault.index].entry.bad(f"{fault.field}: {fault.message}"))
    deleted = f" {total.from_deleted_turns:,} came from deleted turns." if total.from_deleted_turns else ""
    left_out = f" {total.left_out:,} left out, as erased, forgotten or excluded." if total.left_out else ""
    counts = {"stored": total.new, "from_deleted_turns": total.from_deleted_turns, "left_out": total.left_out}
    result(
        {"read": total.read, **counts, "bad": report.bad},
        f"Read {counted(total.read, 'claim')}: {total.new:,} new.{deleted}{left_out}{report.sentence}",
        json,
    )
    raise typer.Exit(BAD_INPUT if report.bad else 0)


class _InputReport:
    """Tells the user of bad lines and notices as they come, and passes the records on."""

    def __init__(self) -> None:
        self.bad = 0

    def good_records(self, items: Iterable[T | BadRecord | Notice]) -> Iterator[T]:
        records = self._records(items)
        # The first is read at once, so that an input that is refused whole starts no database.
        return chain(list(islice(records, 1)), records)

    def _records(self, items: Iterable[T | BadRecord | Notice]) -> Iterator[T]:
        for item in items:
            if isinstance(item, BadRecord | Notice):
                self.note(item)
            else:
                yield item

    def note(self, item: BadRecord | Notice) -> None:
        self.bad += isinstance(item, BadRecord)
        tell(str(item), "red" if isinstance(item, BadRecord) else "yellow")

    @property
    def sentence(self) -> str:
        return f" {counted(self.bad, 'bad record')} skipped." if self.bad else ""


def _stored_channels(tenant: str) -> dict[str, "Visibility"]:
    from storage.channels import of_tenant

    with open_database() as database, database.connection() as connection:
        return {row["id"]: row["visibility"] for row in of_tenant(connection, tenant)}


def _defaults(user: str | None, tenant: str) -> "Defaults":
    from pipeline.ingest.readers.defaults import Defaults
    from storage import tenants

    def timezone() -> str:
        with open_database() as database, database.connection() as connection:
            return tenants.timezone(connection, tenant)

    return Defaults(user, timezone)


def _tell_how_to_publish(audiences: "Audiences", tenant: str) -> None:
    # A channel with no turn was not stored, and nothing opens a DM.
    stored = audiences.stored() if audiences.unpublished else {}
    if flags := [
        word for each in audiences.unpublished if stored.get(each) == "private" for word in ("--public", each)
    ]:
        tell("This command publishes them. Leave out any channel that some members may not read:", "yellow")
        tell(shlex.join(["factfold", "channels", *flags, "--tenant", tenant]))


def _privacy_sentence(stored: "Stored") -> str:
    secrets = f" Secrets were redacted in {counted(stored.redacted, 'turn')}." if stored.redacted else ""
    return secrets + (
        f" {stored.left_out:,} left out, as deleted, erased, expired or excluded." if stored.left_out else ""
    )


def _backlog_sentence(backlog: "Backlog") -> str:
    parts = []
    if backlog.pending:
        parts.append(f"{counted(backlog.pending, 'turn')} pending: `factfold drain` processes them.")
    if backlog.parked:
        parts.append(f"{counted(backlog.parked, 'turn')} parked: `factfold status` says why.")
    return " ".join(parts) or "All are processed."


def _tell_of_clashes(stored: "Stored") -> None:
    if stored.clashes:
        examples = ", ".join(f"{turn_id} in {channel}" for channel, turn_id in stored.first_clashes)
        tell(
            f"{counted(stored.clashes, 'turn')} came again with other text and no later edited_ts, "
            f"so the first text stays: {examples}",
            "yellow",
        )
