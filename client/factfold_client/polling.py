"""The one thread and the connections that a process's replicas share."""

import os
import threading
from collections.abc import Callable
from typing import ClassVar

from factfold_client.api import Api

_Settings = tuple[str, str, float | None, float]


class Poller:
    """Calls each of its replicas in turn. Replicas with the same URL, token, interval and timeout have the same one."""

    _running: ClassVar[dict[_Settings, "Poller"]] = {}
    _joining: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, settings: _Settings) -> None:
        url, token, interval, timeout = self._settings = settings
        self.api = Api(url, token, timeout)
        self._polls: set[Callable[[], None]] = set()
        self._stopped = threading.Event()
        if interval is not None:
            threading.Thread(target=self._run, args=(interval,), name="factfold-replica", daemon=True).start()

    @classmethod
    def join(cls, settings: _Settings, poll: Callable[[], None]) -> "Poller":
        with cls._joining:
            poller = cls._running[settings] = cls._running.get(settings) or cls(settings)
            poller._polls.add(poll)
            return poller

    def leave(self, poll: Callable[[], None]) -> None:
        with self._joining:
            self._polls.discard(poll)
            if not self._polls and self._running.get(self._settings) is self:
                del self._running[self._settings]
                self._stopped.set()
                self.api.close()

    def _run(self, interval: float) -> None:
        while not self._stopped.wait(interval):
            with self._joining:
                polls = list(self._polls)
            for poll in polls:
                poll()

    @classmethod
    def _start_afresh_in_child(cls) -> None:
        cls._running, cls._joining = {}, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Poller._start_afresh_in_child)
