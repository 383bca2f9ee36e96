"""Where something is said, as the adapters see it."""

from dataclasses import dataclass
from typing import Literal

from factfold_client.client import Client
from factfold_client.records import Context, Fact, Visibility

DEFAULT_BUDGET = 800
_DELIVERY_SECONDS = 1
_BARE_MENTION = "What do you know about me?"


@dataclass(frozen=True, slots=True)
class Place:
    memory: Client
    """The client of the guild or workspace."""
    channel: str
    """What to pass as `channel` to read the memory that may be told here."""
    visibility: Visibility | Literal["unknown"]
    """The server refuses "unknown". None would publish a new channel, and "private" would close a public one."""
    thread: str | None = None
    channel_name: str | None = None
    for_guest: bool = False
    """Whether the person who acts here may be unable to read other public channels."""

    def is_source_of(self, fact: Fact) -> bool:
        """Whether a fact rests on this channel's messages alone, so that a guest here may be told it."""
        return {source["channel"] for source in fact["sources"]} == {self.channel}

    def recall(self, text: str, speaker: str, asking: str, budget: int = DEFAULT_BUDGET) -> Context:
        """Return the memory that may be told here, for a reply to a speaker's turn. Raises FactfoldError."""
        # The turn may be a request to forget, which the reply must already obey.
        self.memory.flush(_DELIVERY_SECONDS)
        return self.memory.context(
            text.strip() or _BARE_MENTION,
            budget,
            channel=self.channel,
            speaker=speaker,
            asking=asking,
            said_in=self.channel if self.for_guest else None,
        )
