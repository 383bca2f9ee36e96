"""Count each sender's requests by the minute. The `limits` package would slow them, with a new thread every 10 ms."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable

WINDOW_SECONDS = 60


class RateLimiter:
    def __init__(self, allowed: int) -> None:
        self._allowed = allowed
        self._windows: OrderedDict[Hashable, tuple[float, int]] = OrderedDict()
        self._counting = threading.Lock()

    def seconds_to_wait(self, sender: Hashable) -> float:
        """Count a request, and return how long its sender must wait, or 0 if it may go ahead."""
        now = time.monotonic()
        with self._counting:
            while self._windows and next(iter(self._windows.values()))[0] <= now:
                self._windows.popitem(last=False)
            ends, count = self._windows.get(sender, (now + WINDOW_SECONDS, 0))
            self._windows[sender] = ends, count + 1
        return ends - now if count >= self._allowed else 0
