"""Let a thread with a live turn go first: the process's other threads pause before their next query.

Threads share one interpreter and get it in no order, so each of a live turn's queries would wait behind a backfill.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_SECONDS = 0.1
STALLED_SECONDS = 0.01
"""The others go on while one query of a live turn takes longer than this, since it may wait for a lock of theirs."""
REST = 3
"""After a pause, the others run for this many times as long, however many live turns come."""


class Priority:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._first: set[int] = set()
        self._paused_from = self._paused_until = self._queried_at = 0.0

    @contextmanager
    def going_first(self) -> Iterator[None]:
        self._enter()
        try:
            yield
        finally:
            self._leave()

    @contextmanager
    def stepping_aside(self) -> Iterator[None]:
        """Inside `going_first`, let the others run while this thread waits for something slow."""
        self._leave()
        try:
            yield
        finally:
            self._enter()

    def before_query(self) -> None:
        if threading.get_ident() in self._first:
            self._queried_at = time.monotonic()
        elif self._first:
            with self._changed:
                while (left := min(self._paused_until, self._queried_at + STALLED_SECONDS) - time.monotonic()) > 0:
                    self._changed.wait(left)

    def _enter(self) -> None:
        with self._changed:
            self._first.add(threading.get_ident())
            self._queried_at = moment = time.monotonic()
            if moment >= self._paused_until + REST * (self._paused_until - self._paused_from):
                self._paused_from, self._paused_until = moment, moment + LONGEST_SECONDS

    def _leave(self) -> None:
        with self._changed:
            self._first.discard(threading.get_ident())
            if not self._first:
                self._paused_until = min(self._paused_until, time.monotonic())
                self._changed.notify_all()


priority = Priority()
