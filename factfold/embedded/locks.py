"""Locks between commands, which the system releases when their holder dies."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

QUIET_SECONDS = 5


@contextmanager
def locked(path: Path) -> Iterator[None]:
    lock = FileLock(path)
    try:
        lock.acquire(timeout=QUIET_SECONDS)
    except Timeout:
        print(f"Waiting for another command, which holds {path}", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
