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
        self._free = threading.BoundedSemaphore(at_once)
        self._between_calls = threading.BoundedSemaphore(BETWEEN_CALLS_AT_ONCE)

    def add_one(self) -> bool:
        """Start a thread, or say that there is no room. It starts another with each pack, and ends on finding none."""
        if has_room := self._free.acquire(blocking=False):
            # A daemon thread, as a worker that stops has released its leases, and need not wait for the replies.
            threading.Thread(target=self._work, daemon=True).start()
        return has_room

    def _work(self) -> None:
        try:
            with self._between_calls:
                while self._processor.process_next(around_call=self._calling):
                    pass
        except Exception:
            log.exception("extraction stopped until the next sweep")
        finally:
            self._free.release()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        self.add_one()
        self._between_calls.release()
        try:
            yield
        finally:
            self._between_calls.acquire()
