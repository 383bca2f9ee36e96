"""The types of what is sent and read."""

import re
from datetime import datetime
from typing import Any, Literal, Required, TypedDict

Visibility = Literal["public", "private", "dm"]
Role = Literal["user", "assistant", "system", "tool"]
Time = datetime | str | float
"""A time with a UTC offset, or Unix seconds."""
Json = dict[str, Any]

# Fillers and variation selectors, which Python counts as printable.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


class Turn(TypedDict, total=False):
    id: Required[str]
    channel: Required[str]
    author: Required[str]
    ts: Required[Time]
    text: Required[str]
    author_name: str | None
    channel_name: str | None
    guild_id: str | None
    role: Role
    thread: str | None
    reply_to: str | None
    timezone: str | None
    visibility: Visibility | None
    edited_ts: Time | None
    ends_thread: bool
    used: str | None
    """The `read_id` of the context that a bot's reply was made from."""
    markup: Literal["slack", "discord"]
    names: dict[str, str]
    """Names by id, for the users, channels and roles in the markup of `text`."""


def webhook_author(name: str) -> str:
    """The author id of whoever speaks through a webhook under a name. It is the same in every channel."""
    # The server refuses an id with invisible characters, or of more than 256 bytes.
    visible = "".join(filter(str.isprintable, _BLANKS.sub("", name)))
    return f"webhook:{visible.strip()[:62].rstrip()}"


class Claim(TypedDict, total=False):
    subject: Required[str]
    key: Required[str]
    value: Required[str]
    ts: Required[Time]
    speaker: str | None
    op: Literal["assert", "retract", "correct"]
    target: str | None
    valid_from: Time | None
    valid_to: Time | None
    confidence: float
    channel: str | None
    visibility: Visibility | None
    turn: str | None


class Source(TypedDict):
    channel: str
    id: str


class Fact(TypedDict):
    id: str
    subject: str
    subject_name: str | None
    key: str
    value: str
    status: Literal["current", "upcoming", "past", "corrected", "disputed", "held"]
    valid_from: str | None
    valid_to: str | None
    weight: float
    sources: list[Source]
    confirmed_at: str
    half_life_days: float
    importance: float
    dormant: bool


Kind = Literal["fact", "episode", "lesson", "turn"]


class Result(TypedDict, total=False):
    kind: Required[Kind]
    text: Required[str]
    score: Required[float]
    sources: Required[list[Source]]
    ts: Required[str]
    id: Required[str]
    subject: str
    key: str
    value: str
    thread: Required[str | None]
    role: Required[Role | None]
    link: Required[str | None]


class Context(TypedDict):
    text: str
    tokens: int
    sources: list[Source]
    known_at: str
    found: bool
    """False if memory holds nothing on the question. The text then says so."""
    read_id: str
    """Record the reply with this as `used`, so that an analyst can see what it was served."""


class StoredTurn(TypedDict):
    id: str
    channel: str
    author: str
    author_name: str | None
    role: Role
    ts: str
    text: str
    thread: str | None
    reply_to: str | None
    link: str | None


class Member(TypedDict):
    """Someone who knows about a topic."""

    subject: str
    subject_name: str | None
    score: float
    sources: list[Source]


class Digest(TypedDict):
    text: str
    sources: list[Source]
