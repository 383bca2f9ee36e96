"""The command that shows the conflict log."""

import sys
from collections.abc import Iterable
from contextlib import closing
from typing import Annotated

import typer

from factfold.cli.database import open_reader
from factfold.cli.failures import BadInput
from factfold.cli.options import Channel, Json, Subject, Tenant
from factfold.cli.output import SHORT_ID, Row, day, listing, named
from factfold.plain_text import as_csv, log_as_csv

app = typer.Typer()


@app.command()
def conflicts(
    only_open: Annotated[bool, typer.Option("--open", help="Only what waits for review.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Write CSV.")] = False,
    subject: Subject = None,
    key: Annotated[str | None, typer.Option(help="Only this key.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Only this outcome, such as disputed.")] = None,
    rule: Annotated[str | None, typer.Option(help="Only this rule, such as newer_word.")] = None,
    extractor: Annotated[str | None, typer.Option(help="Only challenges that this extractor made, or none.")] = None,
    said_in: Annotated[str | None, typer.Option(metavar="CHANNEL", help="Only challenges made there.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this date or time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to this time, or through this date.")] = None,
    count_by: Annotated[
        str | None, typer.Option(metavar="FIELDS", help="Count by some of rule,key,outcome,extractor,week,day.")
    ] = None,
    all_audiences: Annotated[bool, typer.Option("--all-audiences", help="Every private channel as well.")] = False,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show the conflict log: how each conflict ended, and why."""
    from pipeline.review.filters import counted_fields, log_filter
    from storage.conflict_log import counts
    from storage.reading import Reader

    if csv and json:
        raise typer.BadParameter("give --csv or --json, not both")
    if all_audiences and channel:
        raise typer.BadParameter("give --all-audiences or --channel, not both; --said-in narrows to one channel")
    try:
        fields = [] if count_by is None else counted_fields(count_by)
    except ValueError as error:
        raise BadInput(f"--count-by: {error}") from None
    typed = {"subject": subject, "key": key, "outcome": outcome, "rule": rule, "said_in": said_in}
    typed |= {"extractor": extractor, "since": since, "until": until}
    if_empty = "Nothing waits for review." if only_open else "No conflicts here."
    with open_reader(tenant, channel or said_in) as own:
        reader = Reader.for_all_audiences(own.connection, tenant) if all_audiences else own
        asked, faults = log_filter(reader, typed, only_open=only_open)
        if faults:
            raise BadInput(" ".join(f"--{name.replace('_', '-')}: {fault}" for name, fault in faults.items()))
        if fields:
            counted, columns = counts(reader.connection, tenant, reader.audience, asked, fields), [*fields, "count"]
            if csv:
                sys.stdout.writelines(as_csv(columns, counted))
            else:
                listing(
                    counted,
                    json,
                    columns,
                    lambda row: [str(row[name] or "none") for name in columns],
                    if_empty=if_empty,
                )
            return
        with closing(reader.conflicts(**vars(asked))) as rows:
            if csv:
                sys.stdout.writelines(log_as_csv(rows))
            else:
                show_conflicts(rows, json, if_empty, with_audience=all_audiences)


def show_conflicts(
    rows: Iterable[Row], as_json: bool = False, if_empty: str | None = None, *, with_audience: bool = False
) -> None:
    listing(
        rows,
        as_json,
        ("id", "date", *(["audience"] if with_audience else []), "subject", "key", "outcome", "rule: reason"),
        lambda row: (
            *(row["id"][:SHORT_ID], day(row["decided_at"]), *([row["audience"] or "public"] if with_audience else [])),
            *(named(row, "subject"), row["key"], row["outcome"]),
            f"{row['rule']}: {row['reason']}{' (open)' if row['open'] else ''}",
        ),
        if_empty=if_empty,
    )
