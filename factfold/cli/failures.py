"""Turn the failures that a user can mend into one line and an exit status."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from factfold.cli.output import tell

FAILED = 1
BAD_INPUT = 2


class BadInput(Exception):
    pass


def kept_file(file: Path, reason: str) -> BadInput:
    return BadInput(f"{file} {reason}, so it was left as it is. Name another file, or add --replace")


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        message, status = _describe(error)
        tell(f"Error: {message}", style="red")
        sys.exit(status)


def _describe(error: Exception) -> tuple[str, int]:
    """Return the message and exit status of a known failure, and raise any other again."""
    import psycopg
    from kombu.exceptions import OperationalError
    from pydantic import ValidationError

    from conflict.catalogue import CatalogueError
    from factfold.embedded.errors import ServiceError
    from pipeline.models.store import ModelUnavailable
    from pipeline.privacy.merging import OptedOut
    from pipeline.privacy.names import UnknownPerson
    from pipeline.privacy.visibility import StaysPrivate
    from pipeline.read.episodes import EmptySpan
    from pipeline.records.errors import InputError
    from pipeline.review.rulings import BadRuling, NoSuchEntry, RuledMeanwhile
    from storage.migrate import SchemaTooNew
    from storage.reading import Ambiguous, UnknownName
    from workers.broker import UnusableBroker
    from workers.settings import SettingsError

    match error:
        case BadInput() | InputError() | CatalogueError() | Ambiguous() | SettingsError() | BadRuling() | NoSuchEntry():
            return str(error), BAD_INPUT
        case UnknownPerson() | UnknownName() | EmptySpan() | OptedOut() | StaysPrivate():
            return str(error), BAD_INPUT
        case ValidationError() if error.title == "Settings":
            faults = (f"FACTFOLD_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            return "; ".join(faults).replace("Value error, ", ""), BAD_INPUT
        case ServiceError() | ModelUnavailable() | SchemaTooNew() | OSError() | RuledMeanwhile():
            return str(error), FAILED
        case psycopg.Error():
            return f"Postgres: {error.diag.message_primary or str(error).strip()}", FAILED
        case OperationalError() | UnusableBroker():
            return f"Redis: {error}", FAILED
    raise error
