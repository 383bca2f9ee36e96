"""Logs: JSON lines on standard error, with ids and never chat text or a password."""

import logging
import os
import re
import sys
import threading
import traceback

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

# These pass their values apart from the message. Any other library may have formatted chat into the message itself.
FIXED_WORDING = ("celery", "psycopg", "uvicorn")
_PLACEHOLDER = re.compile(r"%(\(\w+\))?[\d.]*[srdf]")


def configure_logging(level: str) -> None:
    """Send all that a server process reports through one handler: its own events, libraries', warnings and crashes."""
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _frames_only,
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[_wording_only, *shared],
            pass_foreign_args=True,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=level, force=True)
    logging.captureWarnings(True)
    # Otherwise a record that cannot be formatted is printed with its values.
    logging.raiseExceptions = False
    sys.excepthook = lambda _kind, error, _frames: _log_uncaught(error)
    threading.excepthook = lambda crash: _log_uncaught(crash.exc_value)
    sys.unraisablehook = lambda crash: _log_uncaught(crash.exc_value)
    # These log a line for every task or request.
    for chatty in ("celery.app.trace", "celery.worker.strategy", "celery.beat", "httpx", "httpx2", "mcp"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    logging.getLogger("celery.app.trace").addFilter(_is_not_requeue)


def _is_not_requeue(record: logging.LogRecord) -> bool:
    """A tenant's backlog goes back to its queue many times a second."""
    return not (record.exc_info and getattr(record.exc_info[1], "requeue", False))


def _log_uncaught(error: BaseException | None) -> None:
    structlog.get_logger().error("uncaught exception", exc_info=error)


def _wording_only(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """Reduce a library's record to where it came from, its exception, and its wording without the values."""
    record: logging.LogRecord = event["_record"]
    is_fixed = isinstance(record.msg, str) and record.name.partition(".")[0] in FIXED_WORDING
    event["event"] = _PLACEHOLDER.sub("_", record.msg.partition("\n")[0]) if is_fixed else "message withheld"
    event["source"] = f"{record.name}:{record.lineno} {record.funcName}"
    errors = (each for each in (record.msg, *event.pop("positional_args", ())) if isinstance(each, BaseException))
    event.setdefault("exc_info", next(errors, None))
    return event


def _frames_only(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    """Reduce an exception to its type and frames, as its message and local variables can both quote chat."""
    details = event.pop("exc_info", None)
    if isinstance(details, BaseException):
        details = (type(details), details, details.__traceback__)
    kind, error, frames = details if isinstance(details, tuple) else sys.exc_info()
    if details and kind:
        event["exception"] = kind.__name__
        if isinstance(error, OSError) and isinstance(error.errno, int):
            event["cause"] = os.strerror(error.errno)
        event["frames"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(frames)]
    return event
