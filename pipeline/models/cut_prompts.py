"""Find out a server that cuts a long prompt and still answers, as Ollama does.

The only sign is its count of prompt tokens, and a low count may also come from a good tokenizer or a cache. So a
suspect count is put to a test: if a longer prompt counts just the same, that count is where the server cuts.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence

Messages = Sequence[Mapping[str, str]]

CONTEXT_STEP = 1024
"""Contexts are nearly always multiples of this. A server cuts to its context or to half of it, give or take a few."""
GIVE_OR_TAKE = 4
SUSPECT_TOKENS_PER_CHARACTER = 0.16
"""English has about 0.25."""


class CutDetector:
    """Watches one server, and learns which counts need no test."""

    def __init__(self) -> None:
        self._lowest_whole_rate = SUSPECT_TOKENS_PER_CHARACTER
        self._whole_counts: set[int] = set()

    def was_cut(self, messages: Messages, counted: int, count: Callable[[Messages], int]) -> bool:
        """Say whether a prompt was cut. `count` has the server count another prompt."""
        if counted < CONTEXT_STEP - GIVE_OR_TAKE or counted in self._whole_counts:
            return False
        rate = counted / max(sum(len(message["content"]) for message in messages), 1)
        is_round = (counted + GIVE_OR_TAKE) % CONTEXT_STEP <= 2 * GIVE_OR_TAKE
        if not is_round and rate >= self._lowest_whole_rate:
            return False
        # New words at the very start, so that no cache holds any of it.
        padding = f"{secrets.token_hex(16)}\n"
        longer = [{**messages[0], "content": padding + messages[0]["content"]}, *messages[1:]]
        # Some servers give one made-up count for everything.
        if count(longer) == counted and count([{"role": "user", "content": padding}]) < counted:
            return True
        self._whole_counts.add(counted)
        self._lowest_whole_rate = min(self._lowest_whole_rate, rate)
        return False
