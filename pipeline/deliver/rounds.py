"""One round of deliveries to one receiver: in order, at least once, and with no connection held while it answers."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from uuid import uuid5

import structlog
from pydantic_core import to_json

from pipeline.deliver.sending import NotDelivered, send
from pipeline.read.events import PAGE, type_of, worded
from storage import webhooks
from storage.database import Connection, Database, Row
from storage.events import CursorGone, Log
from storage.reading import Reader
from storage.webhooks import Lease, Progress

ROUND_SECONDS = 10
BACKFILL_EVENTS = 50
BACKFILL_PERIOD = timedelta(hours=1)
"""A receiver is sent that many of a backfill's events in this time. Notices stand for the rest."""
SKIPPED = "events.skipped"

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Message:
    event: Row
    then: Progress
    """Where the receiver stands once it has this."""


class Round:
    def __init__(self, database: Database, held: Lease, gate: AbstractContextManager[object]) -> None:
        """`gate` is entered for each use of the database, so that many rounds can share a few connections."""
        self._database = database
        self._held = held
        self._gate = gate
        self._progress = held.progress
        self._waiting: deque[Row] = deque()
        self._is_done = False

    def run(self) -> None:
        deadline = time.monotonic() + ROUND_SECONDS
        try:
            while not self._is_done and time.monotonic() < deadline:
                message = self._next()
                with self._connection() as connection:
                    if not webhooks.advance(connection, self._held, self._progress):
                        return
                if message:
                    self._deliver(message)
        except NotDelivered as failure:
            log.warning("a webhook was not delivered", webhook=self._held.id, reason=failure.reason)
            with self._connection() as connection:
                webhooks.fail(connection, self._held, failure.reason, failure.retry_after, is_gone=failure.is_gone)
        else:
            with self._connection() as connection:
                webhooks.release(connection, self._held)

    def _deliver(self, message: _Message) -> None:
        body = {name: message.event[name] for name in ("type", "timestamp", "data")}
        send(self._held.url, self._held.secret, message.event["id"], to_json(body))
        self._progress = message.then
        with self._connection() as connection:
            webhooks.advance(connection, self._held, self._progress, is_notice=body["type"] == SKIPPED)
            webhooks.note_success(connection, self._held)

    def _next(self) -> _Message | None:
        """Word the next message just before it is sent, so that it has nothing that was removed while it waited."""
        with self._gate, self._database.snapshot() as connection:
            if notice := self._notice(connection):
                return notice
            if not self._waiting:
                self._read_on(Log(connection, self._held.tenant, self._held.channel))
            reader = Reader.for_channel(connection, self._held.tenant, self._held.channel)
            while self._waiting:
                if message := self._message_for(reader, self._waiting.popleft()):
                    return message
        return None

    def _read_on(self, events: Log) -> None:
        try:
            self._waiting.extend(events.after(self._progress.cursor, PAGE))
            self._is_done = not self._waiting
        except CursorGone:
            oldest = events.oldest()
            self._progress = replace(self._progress, cursor=oldest, skipped_after=oldest, skipped_because="lost")

    def _message_for(self, reader: Reader, stored: Row) -> _Message | None:
        """Make an event's message, or pass over the event."""
        before, then = self._progress, replace(self._progress, cursor=stored["id"])
        if type_of(stored) in self._held.types:
            if stored["backfill"] and not (
                then.backfill_from and abs(stored["at"] - then.backfill_from) < BACKFILL_PERIOD
            ):
                then = replace(then, backfill_from=stored["at"], backfill_sent=0)
            if stored["backfill"] and then.backfill_sent >= BACKFILL_EVENTS:
                if then.skipped_after is None:
                    then = replace(then, skipped_after=before.cursor, skipped_because="backfill")
            elif found := worded(reader, [stored]):
                return _Message(found[0], replace(then, backfill_sent=then.backfill_sent + stored["backfill"]))
        self._progress = then
        return None

    def _notice(self, connection: Connection) -> _Message | None:
        progress = self._progress
        if progress.skipped_after is None or not (moment := webhooks.notice_time(connection, self._held)):
            return None
        notice = {
            # The same for a notice that is sent again, as the cursor stands still until it has been taken.
            "id": str(uuid5(progress.cursor, f"{progress.skipped_because} {progress.skipped_after}")),
            "type": SKIPPED,
            "timestamp": moment,
            "data": {"reason": progress.skipped_because, "cursor": progress.skipped_after},
        }
        return _Message(notice, replace(progress, skipped_after=None, skipped_because=None))

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._gate, self._database.connection() as connection:
            yield connection
