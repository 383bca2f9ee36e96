"""Options that several commands share."""

from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from pipeline.sources.limits import MAX_ID_BYTES
from pipeline.text import clean

Moment = datetime | None


def _name(text: str | None) -> str | None:
    if text is not None and (not text.strip() or clean(text) != text or len(text.encode()) > MAX_ID_BYTES):
        raise typer.BadParameter(f"must be UTF-8 text of 1 to {MAX_ID_BYTES} bytes")
    return text


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise typer.BadParameter("give an ISO 8601 time, such as 2025-06-01 or 2025-06-01T09:30:00Z") from None


def moment_option(meaning: str) -> Any:
    return typer.Option(parser=_moment, metavar="TIME", help=f"{meaning} ISO 8601; UTC unless it has an offset.")


Tenant = Annotated[str, typer.Option(callback=_name, help="The workspace or server.")]
Json = Annotated[bool, typer.Option("--json", help="Write JSON Lines, and nothing else, to standard output.")]
Subject = Annotated[str | None, typer.Option(callback=_name, help="Only this subject, by id or name.")]
Channel = Annotated[
    str | None,
    typer.Option(callback=_name, help="The channel you speak in, by id or name: its private memory is seen."),
]
Timeout = Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long.")]
