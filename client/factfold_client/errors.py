"""What goes wrong: raised to a caller who waits, reported to one who does not."""

import logging
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from factfold_client.records import Json

log = logging.getLogger("factfold_client")

# After these words the server quotes its own examples.
_EXAMPLES_OR_QUOTATION = re.compile(r"""((?:should be|such as) [^;]*)|(?<!\w)(['"])(?:\\.|[^\\])*?\2(?!\w)""")


def without_quotations(message: str) -> str:
    """Blank what the server's message quotes from a request, which may be chat text."""
    return _EXAMPLES_OR_QUOTATION.sub(lambda found: found[1] or "…", message)


def log_failure(what: str, error: Exception) -> None:
    """Log an exception's type and stack, but not its message, which may hold chat text."""
    log.error("%s: %s\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


@contextmanager
def logging_failure(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_failure(what, error)


class FactfoldError(Exception):
    """A request failed. `status` is None if the server gave no answer. The message holds no chat text."""

    def __init__(
        self, message: str, status: int | None = None, *, body: Json | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(without_quotations(message))
        self.status = status
        self.body = body or {}
        self.retry_after = retry_after


class StillQueued(FactfoldError):
    """The wait ran out. The request keeps its place in the spool, and will be carried out."""


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Literal["undelivered", "refused", "disk", "dropped"]
    message: str
    """What went wrong. It holds ids and never text, so it is safe to log."""
    status: int | None = None
    record: Json | None = field(default=None, repr=False)
    detail: str | None = field(default=None, repr=False)
    """The cause, in the server's words."""
    tenant: str | None = None
    """The tenant that the call named."""


@dataclass(frozen=True, slots=True)
class Reporter:
    callback: Callable[[Problem], object] | None

    def __call__(self, problem: Problem, *, repeated: bool = False) -> None:
        whose = "" if problem.tenant is None else f"Tenant {problem.tenant!r}: "
        log.log(logging.DEBUG if repeated else logging.WARNING, "%s%s", whose, problem.message)
        if self.callback:
            with logging_failure("on_problem failed"):
                self.callback(problem)
