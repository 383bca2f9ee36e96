"""What a client's tenants share: its connections, its spool and its thread."""

import atexit
import os
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from factfold_client.api import Api, AsyncApi
from factfold_client.errors import Reporter
from factfold_client.sender import Sender
from factfold_client.spool import Spool
from factfold_client.spool_folder import SpoolFolder

# A batch may wait for a re-fold, which is no reason to send it again.
_DELIVERY_TIMEOUT = 60
_EXIT_TIMEOUT = 2


@dataclass(frozen=True, slots=True)
class Running:
    """All that a forked child must not share with its parent."""

    api: Api
    spool: Spool
    sender: Sender
    threads: ThreadPoolExecutor


@dataclass(eq=False, repr=False)
class Link:
    url: str
    token: str
    previous_tokens: Sequence[str]
    spool_root: Path | None
    max_spool_bytes: int
    timeout: float
    report: Reporter

    def __post_init__(self) -> None:
        self.is_closed = False
        self._starting = threading.Lock()
        self._running: Running | None = self._start()
        _links.add(self)
        atexit.register(self._close_at_exit)

    @property
    def here(self) -> Running:
        """The parts that belong to this process."""
        if self._running is None:
            with self._starting:
                if self.is_closed:
                    raise RuntimeError("The Factfold client is closed")
                self._running = self._running or self._start()
        return self._running

    def flush(self, timeout: float | None) -> bool:
        self.here.sender.hurry_all()
        return self.here.spool.wait_until_settled(timeout)

    def close(self, timeout: float) -> bool:
        with self._starting:
            was_closed, self.is_closed = self.is_closed, True
        atexit.unregister(self._close_at_exit)
        if not (running := self._running):
            return True
        if not was_closed:
            self.flush(timeout)
            running.sender.stop(timeout=1)
            running.threads.shutdown(wait=False)
            running.api.close()
        return running.spool.pending_bytes() == 0

    def _start(self) -> Running:
        api = Api(self.url, self.token, self.timeout)
        folder = SpoolFolder(self.spool_root, self.token, self.previous_tokens) if self.spool_root else None
        spool = Spool(folder, self.max_spool_bytes, self.report)
        sender = Sender(AsyncApi(self.url, self.token, _DELIVERY_TIMEOUT), spool, self.report)
        # Not the loop's own executor: waiting out an outage there would hold up the bot's DNS lookups.
        return Running(api, spool, sender, ThreadPoolExecutor(32, "factfold-call"))

    def _close_at_exit(self) -> None:
        self.close(_EXIT_TIMEOUT)


_links: weakref.WeakSet[Link] = weakref.WeakSet()


def _start_afresh_in_child() -> None:
    for link in _links:
        link._running, link._starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh_in_child)
