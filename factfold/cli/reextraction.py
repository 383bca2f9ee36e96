"""The command that extracts stored turns again, and shows which facts would change."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from factfold.cli.database import open_database
from factfold.cli.failures import FAILED, BadInput
from factfold.cli.options import Channel, Json, Moment, Tenant, moment_option, optional_name
from factfold.cli.output import Row, counted, day, named, notes, result, table, tell, write_json

if TYPE_CHECKING:
    from pipeline.extract.fact_changes import FactChange
    from pipeline.extract.reextract import Report

_SHOWN = ("value", "status", "valid_from", "valid_to")

app = typer.Typer()


@app.command()
def reextract(
    channel: Channel = None,
    since: Annotated[Moment, moment_option("Only the windows that reach this time or later.")] = None,
    extractor: Annotated[str | None, optional_name("NAME", "Only what this extractor was the last to read.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Make the change that was shown.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show what the current model and prompt would change, in every channel or in one."""
    from factfold.cli.models import prepare_models
    from pipeline.extract.reextract import Reextraction
    from storage.previews import Selection, extractors
    from storage.reading import Reader
    from workers.factories import build_extractor
    from workers.model_choice import destination
    from workers.settings import Settings

    settings = Settings()
    with open_database(tenant) as database:
        with database.connection() as connection:
            selection = Selection(tenant, Reader.for_channel(connection, tenant, channel).channel, since, extractor)
            if extractor and extractor not in (known := extractors(connection, tenant)):
                choices = f"Choose one of {', '.join(known)}" if known else "Nothing has been read yet"
                raise BadInput(f"no extractor called {extractor} has read this tenant's chat. {choices}")
        tell(destination(settings))
        prepare_models(settings)
        with notes.status("Comparing") as spinner:
            report = Reextraction(
                database, build_extractor(settings), selection, settings.concurrency, settings.pack_tokens
            ).run(
                apply=apply, progress=lambda done, total: spinner.update(f"Extracting: {done:,} of {total:,} windows")
            )
    if json:
        write_json(map(_row, report.changes))
    else:
        table(("change", "subject", "key", "before", "after"), map(_cells, report.changes))
    _summarise(report, json)
    raise typer.Exit(FAILED if report.stopped or report.failures else 0)


def _row(change: "FactChange") -> Row:
    fact = {name: change.fact[name] for name in ("subject", "key", *_SHOWN, "sources")}
    return {"change": change.change, **fact, "was": change.was and {name: change.was[name] for name in _SHOWN}}


def _cells(change: "FactChange") -> tuple[str, ...]:
    before, after = (change.fact, None) if change.change == "removed" else (change.was, change.fact)
    return change.change, named(change.fact, "subject"), change.fact["key"], _version(before), _version(after)


def _version(fact: Row | None) -> str:
    return f"{fact['value']} ({fact['status']}, {day(fact['valid_from'])}..{day(fact['valid_to'])})" if fact else ""


def _summarise(report: "Report", as_json: bool) -> None:
    for reason, count in report.failures.items():
        tell(f"{counted(count, 'window')} failed: {reason}.", "yellow")
    if report.stopped:
        tell(f"Stopped: {report.stopped}. Run the command again to go on from here.", "yellow")
    if report.left_out:
        tell(f"Left out, with their claims as they are: {counted(report.left_out, 'window')}.", "yellow")
    if report.hidden_windows:
        tell(
            f"Included but not shown: {counted(report.hidden_windows, 'private window')}. --channel shows a channel's."
        )
    kinds = Counter[str](change.change for change in report.changes)
    counts = {kind: kinds[kind] for kind in ("added", "removed", "changed")}
    totals = ("windows", "hidden_windows", "left_out", "calls", "tokens", "stopped", "applied")
    result(
        counts | {"failed": report.failures.total()} | {name: getattr(report, name) for name in totals},
        f"Facts: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())}, from "
        f"{counted(report.windows, 'window')} ({counted(report.calls, 'model call')} now). "
        + ("Applied." if report.applied else "Nothing has changed; --apply makes the change."),
        as_json,
    )
