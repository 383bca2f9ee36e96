"""Typed rows that the pipeline hands to storage and gets back."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from conflict.claims import Claim

Role = Literal["user", "assistant", "system", "tool"]
Visibility = Literal["public", "private", "dm"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    channel: str
    id: str
    author: str
    ts: datetime
    text: str
    author_name: str | None = None
    role: Role = "user"
    thread: str | None = None
    reply_to: str | None = None
    timezone: str | None = None
    """An IANA name, or else the offset that `ts` was written in, as in "UTC-08:00"."""
    mentions: dict[str, str] = field(default_factory=dict, hash=False)
    """User id to the name that stands in `text` after an @."""
    edited_ts: datetime | None = None
    received_at: datetime | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class SourcedClaim:
    """A claim with the words that it rests on."""

    claim: Claim
    quote: str | None = None
    turn: Turn | None = None
    """The turn that it was extracted from. None for a ready-made claim."""
    context: Turn | None = None
    """A second source: the question that a short answer needs, or the earlier turn that names what has ended."""
    target_turn: Turn | None = None
    """The turn that has the words of a correction's target."""
    zone_turn: Turn | None = None
    """The turn that tells the time zone in which its dates were counted."""
    sources: tuple[dict[str, str | bool], ...] = field(default=(), hash=False)
    """The sources of a verdict's retraction, which rests on a turn and on a stored claim."""
    token: str | None = None
    """The id of the token that wrote a ready-made claim."""

    def amended(self, **changes: Any) -> "SourcedClaim":
        """Copy it with these fields of the claim changed, and the id that follows from them."""
        return replace(self, claim=replace(self.claim, **changes).identified(f"quoting {self.quote}"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Rejection:
    """Something the model proposed and code refused."""

    turn: Turn | None
    """None when the model cited a turn that is not in the window."""
    subject: str = ""
    """The model's word for the subject. It is not stored."""
    key: str
    value: str
    check: str
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace:
    """One model call."""

    shown: tuple[Turn, ...]
    """Every turn whose text is in the prompt; deleting one of them deletes the trace's text.

    The trace belongs to the channel of the first.
    """
    prompt: list[dict[str, str]]
    reply: str | None
    model: str
    prompt_tokens: int
    completion_tokens: int
    seconds: float
    error: str | None = None
    window_ids: tuple[int, ...] = ()
    """The windows that it read for claims."""
