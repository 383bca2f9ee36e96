"""Group conversations into the calls that write their episodes."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from pipeline.consolidate.hosted import Transcript
from pipeline.text.tokens import count_tokens

CALL_CONVERSATIONS = 10
CALL_TOKENS = 4000

Item = TypeVar("Item")


def packed(waiting: Iterable[tuple[Item, str, Transcript]]) -> Iterator[list[Item]]:
    """Group items, each given with its audience and its transcript, into calls of one audience each."""
    call: list[Item] = []
    size, last_audience = 0, None
    for item, audience, transcript in waiting:
        tokens = count_tokens(transcript.lines)
        if call and (len(call) == CALL_CONVERSATIONS or size + tokens > CALL_TOKENS or audience != last_audience):
            yield call
            call, size = [], 0
        call.append(item)
        size, last_audience = size + tokens, audience
    if call:
        yield call
