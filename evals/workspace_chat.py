"""Write made-up chat with the gaps, threads, lengths, channels and authors of a real workspace, as JSON Lines.

The numbers are the pooled statistics of two public Slack workspaces, with 7,514 turns. The words are made up.
"""

import argparse
import heapq
import json
import math
import random
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate, count, islice, product
from typing import Any

PERCENTILES = (0, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99, 100)
POST_GAP_SECONDS = (1, 35, 140, 1200, 3600, 9600, 20000, 42000, 76000, 160000, 490000, 1200000, 4700000, 11000000)
"""Between a channel's turns outside threads, at each of the percentiles. The longest are cut off."""
REPLY_GAP_SECONDS = (1, 18, 37, 95, 240, 770, 2400, 6300, 15000, 32000, 84000, 230000, 1200000, 3400000)
REPLIES = (1, 1, 1, 1, 2, 2, 3, 5, 6, 9, 14, 21, 48, 60)
PERSON_BYTES = (1, 26, 42, 68, 97, 130, 170, 220, 280, 400, 630, 920, 1800, 2700)
FEED_BYTES = (33, 140, 300, 470, 470, 480, 490, 500, 500, 510, 520, 530, 970, 2100)
FEED_SHARE = 0.58
"""Of the turns outside threads, those that a bot posts in a channel of its own."""
THREADED_SHARE = 0.50
"""Of people's turns outside threads, those that get replies."""
RETURNING_SHARE = 0.63
"""Of the replies, those by someone who is already in the thread."""
MENTION_SHARE, LINK_SHARE, CHATTER_SHARE, CORRECTION_SHARE = 0.16, 0.27, 0.03, 0.008
PRIVATE_EVERY = 8
ENDS_ABOUT = datetime(2025, 1, 1, tzinfo=UTC)

SENTENCES = (
    "I have been working on the {0} {1} for a while.",
    "I mostly use {0} for my {1} these days.",
    "I think the {0} should come before the {1}, but the {2} is harder.",
    "My {0} has a {1} that nobody else needs.",
    "Has anyone tried the {0} with a {1}?",
    "The {0} is much simpler once the {1} and the {2} are kept apart.",
    "That reminds me of how {0} handles its {1}.",
    "There was a talk about {0} and {1} that goes into this.",
    "It depends on whether the {0} can see the {1}.",
    "You could put the {0} in the {1}, and leave the {2} for later.",
    "A {0} without a {1} is not much of a {2}.",
    "Most people only need the {0}, and never look at the {1}.",
    "We should write down what the {0} does to the {1}.",
    "This is a good summary of the {0}.",
    "Some of the {0} comes from the older {1}, which had no {2} at all.",
    "Nice work on the {0}!",
)
CHATTER = ("thanks!", "+1", "nice", "haha", "ok cool", ":tada:")
_SYLLABLES = ["".join(each) for each in product("bdfklmnprstv", ("a", "en", "i", "or", "us"))]
_WORDS = random.Random(0).sample(["".join(each) for each in product(_SYLLABLES, repeat=2)], 3000)


class _Workspace:
    def __init__(self, turns: int, seed: int) -> None:
        self.chance = random.Random(seed)
        # Members and channels grow far more slowly than a history does.
        self.people = _zipf(math.ceil(3 * math.sqrt(turns)) + 1)
        self.channels = _zipf(math.ceil(0.3 * math.sqrt(turns)))
        self.words = _zipf(len(_WORDS))

    def drawn(self, quantiles: Sequence[int]) -> float:
        """Draw from a distribution, between its quantiles on a logarithmic scale."""
        percent = 100 * self.chance.random()
        above = bisect_right(PERCENTILES, percent)
        share = (percent - PERCENTILES[above - 1]) / (PERCENTILES[above] - PERCENTILES[above - 1])
        return math.pow(quantiles[above - 1], 1 - share) * math.pow(quantiles[above], share)

    def rank(self, weights: Sequence[float]) -> int:
        return bisect_right(weights, self.chance.random())

    def text(self, size: float) -> str:
        text = ""
        while len(text) < size - 25 or not text:
            text += self.chance.choice(SENTENCES).format(*(_WORDS[self.rank(self.words)] for _ in range(3))) + " "
        return text.strip()

    def link(self) -> str:
        return f" https://example.org/{_WORDS[self.rank(self.words)]}/{self.chance.randrange(10_000)}"

    def by_feed(self) -> dict[str, Any]:
        text = self.text(self.drawn(FEED_BYTES) - 30) + self.link()
        return {"author": "B0", "author_name": "Feed", "role": "assistant", "text": text}

    def by_person(self, in_thread: list[int]) -> dict[str, Any]:
        happens = self.chance.random
        is_returning = in_thread and happens() < RETURNING_SHARE
        person = self.chance.choice(in_thread) if is_returning else self.rank(self.people)
        in_thread.append(person)
        turn = {"author": f"U{person}", "author_name": _name(person)}
        if happens() < CHATTER_SHARE:
            return turn | {"text": self.chance.choice(CHATTER)}
        opening = "Sorry, I meant the other one. " * (happens() < CORRECTION_SHARE)
        opening += f"@{_name(self.chance.choice(in_thread))} " * (happens() < MENTION_SHARE)
        link = self.link() * (happens() < LINK_SHARE)
        return turn | {"text": opening + self.text(self.drawn(PERSON_BYTES) - len(opening + link)) + link}


def workspace_chat(turns: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Yield turn records in the order of their times. The same arguments give the same chat."""
    made = _Workspace(turns, seed)
    shares = [high - low for low, high in zip([0, *made.channels], made.channels, strict=False)]
    # The feed's channels come first, and share its posts evenly.
    feeds = math.ceil(len(shares) / 5)
    shares = [FEED_SHARE / feeds] * feeds + [(1 - FEED_SHARE) * share for share in shares]
    start = ENDS_ABOUT - timedelta(days=2 * turns / len(shares))
    order = count()

    def next_post(channel: int, after: float) -> tuple[float, int, int, str | None, int, list[int]]:
        gap = made.drawn(POST_GAP_SECONDS)
        # A quiet channel has longer silences, but its bursts are as quick as any other's.
        stretch = 1 / (shares[channel] * len(shares)) if gap > 3600 else 1
        return after + gap * stretch, next(order), channel, None, 0, []

    due = sorted(next_post(channel, 0) for channel in range(len(shares)))

    def records() -> Iterator[dict[str, Any]]:
        for number in count(1):
            at, _, channel, thread, replies_left, in_thread = heapq.heappop(due)
            place = {"id": str(number), "channel": f"C{channel}", "ts": (start + timedelta(seconds=at)).isoformat()}
            if channel % PRIVATE_EVERY == PRIVATE_EVERY - 1:
                place["visibility"] = "private"
            said = made.by_feed() if channel < feeds else made.by_person(in_thread)
            yield place | said | ({"thread": thread} if thread else {})
            if thread is None:
                heapq.heappush(due, next_post(channel, at))
                is_threaded = channel >= feeds and made.chance.random() < THREADED_SHARE
                replies_left = round(made.drawn(REPLIES)) if is_threaded else 0
            if replies_left:
                reply_at = at + made.drawn(REPLY_GAP_SECONDS)
                root = thread or str(number)
                heapq.heappush(due, (reply_at, next(order), channel, root, replies_left - 1, in_thread))

    return islice(records(), turns)


def _zipf(size: int) -> list[float]:
    """Return the cumulative weights of ranks, with a few that take most."""
    weights = list(accumulate(1 / (rank + 2) for rank in range(size)))
    return [weight / weights[-1] for weight in weights]


def _name(person: int) -> str:
    return f"{_WORDS[-1 - person % 997]} {_WORDS[-1000 - person % 991]}".title()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turns", type=int, nargs="?", default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    for record in workspace_chat(asked.turns, asked.seed):
        print(json.dumps(record))


if __name__ == "__main__":
    main()
