"""Turn the failures that a user can mend into one line and an exit status."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from factfold.cli.output import tell

if TYPE_CHECKING:
    import psycopg

FAILED = 1
BAD_INPUT = 2

# psycopg's line for each address that it tried.
_ATTEMPT = re.compile(r"^- host: '(.*?)', port: '?(\w+).*: +(.+)$", re.MULTILINE)


class BadInput(Exception):
    pass


def kept_file(file: Path, reason: str) -> BadInput:
    return BadInput(f"{file} {reason}, so it was left as it is. Name another file, or add --replace")


def postgres_cause(error: "psycopg.Error") -> str:
    """Say in one line what Postgres refused, or why each of its addresses could not be used."""
    attempts = dict.fromkeys(
        f"{host}{'' if port == 'None' else f':{port}'}: {cause}" for host, port, cause in _ATTEMPT.findall(str(error))
    )
    return error.diag.message_primary or "; ".join(attempts) or str(error).partition("\n")[0]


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
            return f"Postgres: {postgres_cause(error)}", FAILED
        case OperationalError() | UnusableBroker():
            return f"Redis: {error}", FAILED
    raise error
