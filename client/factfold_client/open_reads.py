"""Match a bot's replies with the reads that they were made from, so that its author need not."""

import threading
import time
from typing import NamedTuple

from factfold_client.place import Place
from factfold_client.records import Context, Turn

_PATIENCE_SECONDS = 300


class _Read(NamedTuple):
    channel: str
    thread: str | None
    asking: str
    read_id: str
    made_at: float
    is_used: bool = False
    """If so, only a turn that replies to the question can name it again, as the answer after "one moment" does."""


class OpenReads:
    """The recent reads that a reply may yet use."""

    def __init__(self) -> None:
        self._reads: list[_Read] = []
        self._lock = threading.Lock()

    def note(self, place: Place, asking: str, block: Context) -> Context:
        read = _Read(place.channel, place.thread, asking, block["read_id"], time.monotonic())
        with self._lock:
            self._reads = [*(each for each in self._recent() if each[:3] != read[:3]), read]
        return block

    def attached(self, reply: Turn) -> Turn:
        """Add `used` to one of the bot's own turns. Where two reads could be meant, neither is named."""
        if reply.get("edited_ts"):
            return reply
        with self._lock:
            here = [each for each in self._recent() if each.channel == reply["channel"]]
            replied = [each for each in here if each.asking == reply.get("reply_to")]
            beside = [
                each
                for each in here
                if not (each.is_used or reply.get("reply_to")) and reply.get("thread") in (each.thread, each.asking)
            ]
            meant = {*replied, *beside}
            self._reads = [each._replace(is_used=True) if each in meant else each for each in self._reads]
        return reply | {"used": meant.pop().read_id} if len(meant) == 1 else reply

    def _recent(self) -> list[_Read]:
        return [each for each in self._reads if time.monotonic() - each.made_at < _PATIENCE_SECONDS]
