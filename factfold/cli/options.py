"""Options that several commands share."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

import typer

from factfold.cli.output import suggest_tenant
from pipeline.records.limits import MAX_ID_BYTES
from pipeline.records.times import asked_close, asked_time
from pipeline.text.cleaning import clean

Moment = datetime | None
Channels = list[str] | None


def checked_name(given: Any) -> Any:
    for text in given if isinstance(given, list) else [given]:
        if text is not None and (not text.strip() or clean(text) != text or len(text.encode()) > MAX_ID_BYTES):
            raise typer.BadParameter(f"must be UTF-8 text of 1 to {MAX_ID_BYTES} bytes")
    return given


def chosen_tenant(given: str | None) -> str | None:
    suggest_tenant(checked_name(given))
    return given


def optional_name(metavar: str, meaning: str) -> Any:
    return typer.Option(callback=checked_name, metavar=metavar, help=meaning)


def moment_option(meaning: str, read: Callable[[str], datetime] = asked_time) -> Any:
    def parsed(text: str) -> datetime:
        try:
            return read(text)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(parser=parsed, metavar="TIME", help=f"{meaning} ISO 8601; UTC unless it has an offset.")


Tenant = Annotated[str, typer.Option(callback=chosen_tenant, help="The workspace or server.")]
Json = Annotated[bool, typer.Option("--json", help="Write JSON Lines, and nothing else, to standard output.")]
ReplaceFile = Annotated[bool, typer.Option("--replace", help="Replace the file, whatever it holds.")]
Subject = Annotated[str | None, typer.Option(callback=checked_name, help="Only this subject, by id or name.")]
Channel = Annotated[
    str | None,
    typer.Option(callback=checked_name, help="The channel you speak in, by id or name: its private memory is seen."),
]
Person = Annotated[str, typer.Option(callback=checked_name, metavar="PERSON", help="The person's id or name.")]
KnownAt = Annotated[Moment, moment_option("What a reader would have been told then.")]
Since = Annotated[Moment, moment_option("Only what was said from then on.")]
Until = Annotated[Moment, moment_option("Only what was said up to then. A date includes its day.", asked_close)]
SaidIn = Annotated[str | None, optional_name("CHANNEL", "Only what was said there. --channel stays the audience.")]
Timeout = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long.")]
