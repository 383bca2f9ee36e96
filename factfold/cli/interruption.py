"""End a long command at once, with a count, if its services are stopped under it."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg

from factfold.embedded.daemons import Daemon
from factfold.embedded.errors import ServiceError
from storage.database import Database
from workers.settings import Settings

LOOK_SECONDS = 0.3


@contextmanager
def interruptible(settings: Settings, database: Database, so_far: Callable[[], str]) -> Iterator[None]:
    """Report a lost database with `so_far`. One that restarts is waited for, but not one that `down` has stopped."""
    # It would print each of its tries to connect.
    logging.getLogger("psycopg").setLevel(logging.ERROR)
    record, ended = Daemon(settings.home, "postgres").record_file, threading.Event()

    def watch() -> None:
        while not ended.wait(LOOK_SECONDS):
            if not record.exists():
                database.close()
                return

    if not settings.database_url:
        threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except psycopg.OperationalError as error:
        was_stopped = isinstance(error, psycopg.errors.AdminShutdown) or not (settings.database_url or record.exists())
        said = error.diag.message_primary or str(error).partition("\n")[0]
        raise ServiceError(f"{'Postgres was stopped' if was_stopped else f'Postgres: {said}'}. {so_far()}") from error
    finally:
        ended.set()
