"""The threads that extract windows. One wake-up fills the pool, so a busy worker needs no message for each window."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from pipeline.extract.worker import WindowProcessor

# If every thread committed at once, all would finish late, and the model would be idle meanwhile.
BETWEEN_CALLS_AT_ONCE = 2

log = structlog.get_logger()


class ExtractionPool:
    def __init__(self, processor: WindowProcessor, at_once: int) -> None:
        self._processor = processor
        self._room = at_once
        self._counting = threading.Lock()
        self._between_calls = threading.BoundedSemaphore(BETWEEN_CALLS_AT_ONCE)

    def add_one(self) -> bool:
        """Start a thread, or say that there is no room. It starts another with each pack, and ends on finding none."""
        with self._counting:
            if self._room <= 0:
                return False
            self._room -= 1
        # A daemon thread, as a worker that stops has released its leases, and need not wait for the replies.
        threading.Thread(target=self._work, daemon=True).start()
        return True

    def _work(self) -> None:
        try:
            with self._between_calls:
                while self._room >= 0 and self._processor.process_next(
                    around_call=self._calling, around_wait=self._waiting
                ):
                    pass
        except Exception:
            log.exception("extraction stopped until the next sweep")
        finally:
            self._make_room(1)

    def _make_room(self, threads: int) -> None:
        with self._counting:
            self._room += threads

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Give this thread's place to another while its tenant is locked. The pool is then too full for a while."""
        self._make_room(1)
        try:
            with self._calling():
                yield
        finally:
            self._make_room(-1)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        self.add_one()
        self._between_calls.release()
        try:
            yield
        finally:
            self._between_calls.acquire()
