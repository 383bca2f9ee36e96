"""A named pipe that keeps a temporary crew alive for as long as any command holds it open."""

import os
import uuid
from pathlib import Path

from filelock import FileLock, Timeout


class Lifeline:
    """One command's hold on the pipe. Make it and ask `is_shared` under the crews' lock."""

    def __init__(self, folder: Path) -> None:
        pipe = folder / "lifeline"
        if not pipe.exists():
            os.mkfifo(pipe, 0o600)
        self._writer = os.open(pipe, os.O_RDWR)
        self.reader = os.open(pipe, os.O_RDONLY)
        # A pipe cannot count its writers, so each also holds a lock of its own.
        self._badge = folder / f"{uuid.uuid4().hex}.holder"
        self._lock = FileLock(self._badge, thread_local=False)
        self._lock.acquire()

    def is_shared(self) -> bool:
        for badge in set(self._badge.parent.glob("*.holder")) - {self._badge}:
            try:
                with FileLock(badge, blocking=False):
                    badge.unlink(missing_ok=True)
            except Timeout:
                return True
        return False

    def release(self) -> None:
        """Harmless when repeated."""
        if self._lock.is_locked:
            self._lock.release()
            self._badge.unlink(missing_ok=True)
            os.close(self.reader)
            os.close(self._writer)
