"""Makes turns of an OpenAI-style message log, which has no ids or channel, and often no times."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field, field_validator

from conflict.claims import content_id
from pipeline.ingest.readers.audiences import Audiences, listed
from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.entries import Entries, Entry, JsonFile
from pipeline.ingest.readers.export_entry import ExportEntry
from pipeline.records.errors import BadRecord, InputError, Notice
from pipeline.records.fields import defaulting_to
from pipeline.records.schemas import TurnRecord
from pipeline.records.times import stated_time
from pipeline.text.cleaning import clean

MESSAGES = "messages"

_ROLES = {"developer": "system", "function": "tool"}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_TICK = timedelta(microseconds=1)

_Time = Annotated[
    datetime | None,
    BeforeValidator(stated_time),
    Field(validation_alias=AliasChoices("ts", "timestamp", "created_at", "createdAt", "created", "create_time")),
]


class _Header(ExportEntry):
    id: str | None = Field(None, validation_alias=AliasChoices("conversation_id", "session_id", "thread_id"))
    user: str | None = Field(None, validation_alias=AliasChoices("user_id", "user"))
    ts: _Time = None


class _Part(ExportEntry):
    type: str = "text"
    text: str = Field("", validation_alias=AliasChoices("text", "refusal"))

    @field_validator("text", mode="before")
    @classmethod
    def _unwrapped(cls, text: Any) -> Any:
        return text.get("value") if isinstance(text, dict) else text


class _Function(ExportEntry):
    name: str = ""
    arguments: Any = Field("", validation_alias=AliasChoices("arguments", "input"))


class _ToolCall(ExportEntry):
    function: _Function = Field(validation_alias=AliasChoices("function", "custom"))


class _Message(ExportEntry):
    role: Annotated[Literal["user", "assistant", "system", "developer", "tool", "function"], defaulting_to(None)]
    content: list[_Part] = Field(default_factory=list)
    name: str | None = None
    refusal: str = ""
    tool_calls: list[_ToolCall] = Field(default_factory=list)
    function_call: _Function | None = None
    ts: _Time = None

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, content: Any) -> Any:
        parts = content if isinstance(content, list) else [content]
        return [part if isinstance(part, dict) and part.keys() & {"type", "text"} else _whole(part) for part in parts]

    @property
    def text(self) -> str:
        calls = [*(call.function for call in self.tool_calls), *filter(None, [self.function_call])]
        said = [*(part.text for part in self.content if part.type in _TEXT_PARTS), self.refusal]
        return "\n".join(filter(None, [*said, *(f"{call.name}({call.arguments})" for call in calls)]))


@dataclass(frozen=True)
class _Conversation:
    header: _Header
    entries: Callable[[], Entries]

    def messages(self) -> Iterator[tuple[Entry, _Message] | BadRecord]:
        for entry in self.entries():
            if isinstance(entry, BadRecord):
                yield entry
            else:
                message = entry.converted(_message)
                yield message if isinstance(message, BadRecord) else (entry, message)

    def good_messages(self) -> Iterator[_Message]:
        return (each[1] for each in self.messages() if not isinstance(each, BadRecord))

    def opening(self, default_user: str | None) -> tuple[str | None, str]:
        """Return its first user, and a digest of all up to their first message. Neither changes as it grows."""
        digest = content_id(self.header.id, _in_utc(self.header.ts))
        for message in self.good_messages():
            digest = _chained(digest, message)
            if message.role == "user":
                return message.name or self.header.user or default_user, digest
        return self.header.user or default_user, digest

    def first_time(self) -> datetime | None:
        return next((message.ts for message in self.good_messages() if message.ts), self.header.ts)


def is_log(first_entry: Any) -> bool:
    return _is_message(first_entry) or any(map(_is_message, _messages_in(first_entry) or ()))


def channel_of(user: str) -> str:
    """Name the channel in which a user talks with their assistant."""
    return f"assistant:{user}"


def log_turns(
    log: JsonFile, audiences: Audiences, defaults: Defaults, saved_at: datetime
) -> Iterator[TurnRecord | BadRecord | Notice]:
    """Read each conversation as a thread of its user's channel. Those with no time at all are dated `saved_at`."""
    channels, undated = set(), False
    for each in _conversations(log):
        if isinstance(each, _Conversation) and any(each.good_messages()):
            if (user := each.opening(defaults.user)[0]) is None:
                raise InputError(f"{log.file.label} is a message log that names no user; give their id with --author")
            channels.add(channel_of(user))
            undated = undated or each.first_time() is None
    closed = yield from audiences.closed_among({(each, None) for each in channels}, unsaid=channels)
    # Nobody is invited to publish a conversation of two.
    audiences.unpublished.clear()
    if closed:
        yield Notice(f"To read what comes of a private log, give its channel as --channel: {listed(sorted(closed))}")
    if undated:
        yield Notice(
            f"Where the log gives no times, new messages are dated {saved_at:%Y-%m-%d %H:%M:%S} UTC, when the file "
            'was last written, and "yesterday" counts from then. A "timestamp" on a message gives its true time.'
        )
    # One clock for the file, so that its conversations follow each other.
    clock = (saved_at + ticks * _TICK for ticks in count())
    for each in _conversations(log):
        for item in [each] if isinstance(each, BadRecord) else _turns(each, defaults, clock):
            if isinstance(item, TurnRecord):
                item.visibility = closed.get(item.channel)
            yield item


def _turns(
    conversation: _Conversation, defaults: Defaults, clock: Iterator[datetime]
) -> Iterator[TurnRecord | BadRecord]:
    first_user, thread = conversation.opening(defaults.user)
    said_at, digest, position = conversation.first_time(), thread, 0
    latest: dict[str, str] = {}
    for each in conversation.messages():
        if isinstance(each, BadRecord):
            yield each
            continue
        entry, message = each
        role = _ROLES.get(message.role, message.role)
        said_at, digest, position = message.ts or said_at, _chained(digest, message), position + 1
        fields = {
            # The position orders messages of one time, and the digest parts logs from their first difference on.
            "id": f"{position}-{digest}",
            "channel": channel_of(first_user or ""),
            "thread": thread,
            "author": (message.name or conversation.header.user or defaults.user) if role == "user" else role,
            "author_name": message.name,
            "role": role,
            "ts": defaults.placed(said_at) if said_at else next(clock),
            "text": message.text,
            "reply_to": latest.get("assistant" if role == "user" else "user"),
        }
        latest[role] = f"{position}-{digest}"
        if fields["author"] is None:
            yield entry.bad("names no user; give their id with --author")
        else:
            yield entry._replace(fields=fields).converted(TurnRecord.model_validate)


def _conversations(log: JsonFile) -> Iterator[_Conversation | BadRecord]:
    if _is_message(log.first()):
        yield Entry(log.header(), log.file.label, None).converted(partial(_conversation, entries=log.entries))
        return
    for entry in log.entries():
        if isinstance(entry, BadRecord):
            yield entry
        elif (messages := _messages_in(entry.fields)) is None:
            yield entry.bad(f'is neither a list of messages nor an object with "{MESSAGES}"')
        else:
            yield entry.converted(partial(_conversation, entries=partial(entry.within, messages)))


def _conversation(fields: Any, entries: Callable[[], Entries]) -> _Conversation:
    return _Conversation(_Header.model_validate(fields if isinstance(fields, dict) else {}), entries)


def _message(fields: Any) -> _Message:
    message = _Message.model_validate(fields)
    if not fields.keys() & {"content", "tool_calls", "function_call", "refusal"}:
        raise ValueError("content: is missing")
    return message


def _messages_in(fields: Any) -> list[Any] | None:
    messages = fields.get(MESSAGES) if isinstance(fields, dict) and not _is_turn(fields) else fields
    return messages if isinstance(messages, list) else None


def _is_message(fields: Any) -> bool:
    return isinstance(fields, dict) and bool(fields.keys() & {"role", "content"}) and not _is_turn(fields)


def _is_turn(fields: dict[str, Any]) -> bool:
    return "text" in fields or fields.keys() >= {"channel", "author"} or fields.keys() >= {"channel", "deleted"}


def _whole(content: Any) -> dict[str, Any]:
    """Make a text part of any content, since a tool's result is often logged as the object that it was."""
    return {"text": str(content) if isinstance(content, dict | list | bool) else content}


def _chained(digest: str, message: _Message) -> str:
    text = unicodedata.normalize("NFKC", clean(message.text))
    return content_id(digest, message.role, message.name, _in_utc(message.ts), text)


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment.astimezone(UTC) if moment and moment.tzinfo else moment
