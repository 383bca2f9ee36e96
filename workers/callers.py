"""The threads that wait for the model. One wake-up fills a worker, so a busy one needs no message for each window."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from pipeline.windows.processing import WindowProcessor

# Were all to commit together, all would finish late together, and the model would stand idle meanwhile.
BETWEEN_CALLS_AT_ONCE = 4

log = structlog.get_logger()


class Callers:
    def __init__(self, processor: WindowProcessor, at_once: int) -> None:
        self._processor = processor
        self._free = threading.BoundedSemaphore(at_once)
        self._between_calls = threading.BoundedSemaphore(BETWEEN_CALLS_AT_ONCE)

    def add_one(self) -> None:
        """If there is room. It adds another with each window that it finds, and ends when it finds none."""
        if self._free.acquire(blocking=False):
            # A daemon: a worker that stops has handed its leases back, and need not wait for the replies.
            threading.Thread(target=self._work, daemon=True).start()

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
