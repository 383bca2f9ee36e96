"""Join windows into the conversations that episodes are written from."""

from collections.abc import Iterable, Iterator

from pipeline.read.conversation import PAUSE
from storage.summaries import WaitingWindow

MOST_TURNS = 90
MOST_WINDOWS = 6
NATURAL_ENDS = ("topic", "thread_end")


def conversations(windows: Iterable[WaitingWindow]) -> Iterator[list[WaitingWindow]]:
    """Group ordered windows. A thread's stay together, as do an earlier episode's, so that it is replaced whole."""
    joined: list[WaitingWindow] = []
    for window in windows:
        if joined and not _goes_on(joined, window):
            yield joined
            joined = []
        joined.append(window)
    if joined:
        yield joined


def _goes_on(joined: list[WaitingWindow], window: WaitingWindow) -> bool:
    last = joined[-1]
    if (last.channel, last.thread) != (window.channel, window.thread):
        return False
    if window.thread or (window.episode_id and any(each.episode_id == window.episode_id for each in joined)):
        return True
    return (
        window.first_ts - last.last_ts < PAUSE
        and last.closed_by not in NATURAL_ENDS
        and len(joined) < MOST_WINDOWS
        and sum(each.turns for each in joined) + window.turns <= MOST_TURNS
    )
