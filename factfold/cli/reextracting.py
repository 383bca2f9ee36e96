"""`reextract`."""

from collections import Counter
from datetime import datetime

import typer

from factfold.cli.access import open_database
from factfold.cli.failures import FAILED
from factfold.cli.listing import named
from factfold.cli.output import Row, counted, day, notes, result, table, tell, write_json
from factfold.cli.services import destination, fetch_checker
from factfold.embedded.crew import temporary_model
from pipeline.facts.fact_changes import FactChange
from pipeline.facts.reextraction import Reextraction, Report
from storage.reading import Reader
from storage.staging import Scope
from workers.policies import build_extractor
from workers.settings import Settings

_SHOWN = ("value", "status", "valid_from", "valid_to")


def reextract(tenant: str, channel: str | None, since: datetime | None, as_json: bool, *, apply: bool) -> None:
    settings = Settings()
    with open_database(settings) as database:
        with database.connection() as connection:
            scope = Scope(tenant, Reader.speaking_in(connection, tenant, channel).channel, since)
        tell(destination(settings))
        fetch_checker(settings)
        with temporary_model(settings) as with_model, notes.status("Comparing") as spinner:
            report = Reextraction(database, build_extractor(with_model), scope, with_model.concurrency).run(
                apply=apply, progress=lambda done, total: spinner.update(f"Extracting: {done:,} of {total:,} windows")
            )
    if as_json:
        write_json(map(_row, report.changes))
    else:
        table(("change", "subject", "key", "before", "after"), map(_cells, report.changes))
    _summarise(report, as_json)
    raise typer.Exit(FAILED if report.stopped or report.failures else 0)


def _row(change: FactChange) -> Row:
    fact = {name: change.fact[name] for name in ("subject", "key", *_SHOWN, "sources")}
    return {"change": change.change, **fact, "was": change.was and {name: change.was[name] for name in _SHOWN}}


def _cells(change: FactChange) -> tuple[str, ...]:
    before, after = (change.fact, None) if change.change == "removed" else (change.was, change.fact)
    return change.change, named(change.fact, "subject"), change.fact["key"], _version(before), _version(after)


def _version(fact: Row | None) -> str:
    return f"{fact['value']} ({fact['status']}, {day(fact['valid_from'])}..{day(fact['valid_to'])})" if fact else ""


def _summarise(report: Report, as_json: bool) -> None:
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
