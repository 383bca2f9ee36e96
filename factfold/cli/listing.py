"""`turns`, `facts` and `conflicts`."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import closing
from datetime import datetime

from factfold.cli.access import open_reader
from factfold.cli.failures import BadInput
from factfold.cli.output import SHORT_ID, Row, day, minute, table, write_json
from factfold.plain_text import log_as_csv
from pipeline.review.log_filters import log_filter


def turns(tenant: str, channel: str | None, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader, closing(reader.turns()) as rows:
        if as_json:
            write_json(rows)
            return
        table(
            ("id", "channel", "author", "time (UTC)", "text"),
            ((row["id"], named(row, "channel"), named(row, "author"), minute(row["ts"]), row["text"]) for row in rows),
            if_empty="No turns here. `factfold import PATH` stores some; --channel shows a private channel's.",
        )


def facts(
    tenant: str,
    channel: str | None,
    as_json: bool,
    *,
    subject: str | None,
    as_of: datetime | None,
    known_at: datetime | None,
    history: bool,
) -> None:
    with open_reader(tenant, channel) as reader:
        subject = reader.subject_called(subject)
        with closing(reader.facts(subject=subject, as_of=as_of, known_at=known_at, history=history)) as rows:
            if as_json:
                write_json(rows)
            else:
                fact_table(rows, "No facts here. `factfold status` shows what is pending; --history, every version.")


def conflicts(
    tenant: str, channel: str | None, as_json: bool, typed: Mapping[str, str | None], *, only_open: bool, as_csv: bool
) -> None:
    with open_reader(tenant, channel) as reader:
        asked, faults = log_filter(reader, typed, only_open=only_open)
        if faults:
            raise BadInput(" ".join(f"--{name.replace('_', '-')}: {fault}" for name, fault in faults.items()))
        with closing(reader.conflicts(**vars(asked))) as rows:
            if as_json:
                write_json(rows)
            elif as_csv:
                sys.stdout.writelines(log_as_csv(rows))
            else:
                conflict_table(rows, "Nothing waits for review." if only_open else "No conflicts here.")


def fact_table(rows: Iterable[Row], if_empty: str | None = None) -> None:
    table(
        ("id", "subject", "key", "value", "status", "from", "to", "weight"),
        (
            (
                *(row["id"][:SHORT_ID], named(row, "subject"), row["key"], row["value"], row["status"]),
                *(day(row["valid_from"]), day(row["valid_to"]), f"{row['weight']:.2f}"),
            )
            for row in rows
        ),
        if_empty=if_empty,
    )


def conflict_table(rows: Iterable[Row], if_empty: str | None = None) -> None:
    table(
        ("id", "date", "subject", "key", "outcome", "rule: reason"),
        (
            (
                *(row["id"][:SHORT_ID], day(row["decided_at"]), named(row, "subject"), row["key"], row["outcome"]),
                f"{row['rule']}: {row['reason']}{' (open)' if row['open'] else ''}",
            )
            for row in rows
        ),
        if_empty=if_empty,
    )


def named(row: Row, column: str) -> str:
    return str(row[f"{column}_name"] or row[column])
