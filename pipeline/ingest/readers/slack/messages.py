"""Turns one entry of a Slack day file into a turn or a deletion."""

import re
from dataclasses import dataclass, field
from typing import Any

from pipeline.ingest.readers.export_entry import ExportEntry
from pipeline.ingest.readers.slack.markup import readable
from pipeline.ingest.readers.slack.words import is_posted_by_app, words_of
from pipeline.ingest.readers.webhooks import webhook_author
from pipeline.records.schemas import Deletion, TurnRecord
from pipeline.text.zones import timezone_names
from storage.rows import Visibility

_SPEECH = {"", "bot_message", "thread_broadcast", "reply_broadcast", "me_message", "file_share", "file_comment"}
_CHANGES = {"message_changed", "message_deleted", "tombstone"}
SLACKBOT = "USLACKBOT"
# Until 2018 Slack wrapped the comment on a file in a sentence of its own.
_FILE_SENTENCE = re.compile(r"\A<@[^>]+> (?:uploaded|shared) a file: <[^|>]*\|?(?P<title>[^>]*)>(?: and commented: ?)?")


class UserProfile(ExportEntry):
    display_name: str = ""
    real_name: str = ""
    name: str = ""
    title: str = ""


class User(ExportEntry):
    id: str
    name: str = ""
    real_name: str = ""
    tz: str | None = None
    is_bot: bool = False
    is_invited_user: bool = False
    deleted: bool = False
    updated: Any = None
    profile: UserProfile = UserProfile()

    @property
    def shown_name(self) -> str:
        return self.profile.display_name or self.profile.real_name or self.real_name or self.name


class _Edit(ExportEntry):
    ts: str | None = None


class _Comment(ExportEntry):
    user: str | None = None
    comment: str = ""


class _Message(ExportEntry):
    ts: str
    subtype: str = ""
    text: str = ""
    user: str | None = None
    user_profile: UserProfile = UserProfile()
    bot_id: str | None = None
    bot_profile: UserProfile = UserProfile()
    username: str = ""
    thread_ts: str | None = None
    edited: _Edit = _Edit()
    comment: _Comment | None = None


class _Change(ExportEntry):
    ts: str
    original_ts: str | None = None
    deleted_ts: str | None = None
    message: dict[str, Any] | None = None
    previous: dict[str, Any] | None = None
    previous_message: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    name: str | None
    visibility: Visibility


@dataclass(slots=True)
class MessageReader:
    """Reads entries in the order of time, which lets it see a thread's end coming."""

    users: dict[str, User]
    channel_names: dict[str, str]
    _user_names: dict[str, str] = field(init=False)
    _last_replies: set[tuple[str, str]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._user_names = {user.id: user.shown_name for user in self.users.values() if user.shown_name}

    def read(self, channel: Channel, entry: dict[str, Any]) -> TurnRecord | Deletion | None:
        subtype = str(entry.get("subtype") or "")
        if latest_reply := entry.get("latest_reply"):
            self._last_replies.add((channel.id, str(latest_reply)))
        if subtype in _SPEECH:
            return self._turn(channel, entry)
        if subtype not in _CHANGES:
            return None
        change = _Change.model_validate(entry)
        if subtype == "message_changed":
            return self._revision(channel, change, entry)
        return Deletion(id=change.original_ts or change.deleted_ts or change.ts, channel=channel.id)

    def _revision(self, channel: Channel, change: _Change, entry: dict[str, Any]) -> TurnRecord | Deletion | None:
        previous = change.previous or change.previous_message or {}
        if change.message is not None:
            revised = {"edited": {"ts": change.ts}, **change.message}
        elif change.original_ts is not None:
            original = {"ts": change.original_ts, "subtype": previous.get("subtype")}
            unchanged = {name: value for name, value in previous.items() if name != "blocks" or not entry.get("text")}
            revised = {**unchanged, **entry, **original, "edited": {"ts": change.ts}}
        else:
            raise ValueError("original_ts: is missing")
        if revised.get("subtype") == "message_changed":
            revised["subtype"] = None
        # A link preview or a new reply is logged as a change too.
        by_app = is_posted_by_app(revised)
        is_same = words_of(previous, by_bot=by_app) == words_of(revised, by_bot=by_app)
        if previous and is_same and revised.get("subtype") != "tombstone":
            return None
        return self.read(channel, revised)

    def _turn(self, channel: Channel, entry: dict[str, Any]) -> TurnRecord:
        message = _Message.model_validate(entry)
        posing_as = message.username and webhook_author(message.username)
        author, words = message.user or posing_as or message.bot_id, message.text
        if message.subtype == "file_comment" and message.comment:
            author, words = message.comment.user or author, message.comment.comment
        elif message.subtype == "file_share" and (sentence := _FILE_SENTENCE.match(words)):
            words = words[sentence.end() :] or f"[file: {sentence['title']}]"
        if author is None and message.subtype == "bot_message":
            author = "bot"
        if author is None:
            raise ValueError("user: is missing")

        user = self.users.get(author)
        # A member who posts through an app has its `bot_id` too, so the user list decides.
        is_bot = (
            message.subtype == "bot_message"
            or author in (SLACKBOT, posing_as)
            or (user.is_bot if user else bool(message.bot_id))
        )
        words = words_of(entry | {"text": words}, by_bot=is_bot)
        author_name = self._author_name(author, message, is_bot)
        text, mentions = readable(words, self._user_names, self.channel_names)
        ends_thread = (channel.id, message.ts) in self._last_replies
        self._last_replies.discard((channel.id, message.ts))
        return TurnRecord.model_validate(
            {
                "id": message.ts,
                "channel": channel.id,
                "channel_name": channel.name,
                # Left unsaid, so that a later export does not undo --private.
                "visibility": None if channel.visibility == "public" else channel.visibility,
                "author": author,
                "author_name": author_name,
                "role": "assistant" if is_bot else "user",
                "timezone": user.tz if user and user.tz in timezone_names() else None,
                "ts": message.ts,
                "edited_ts": message.edited.ts,
                "text": text,
                "mentions": mentions,
                "thread": message.thread_ts,
                "ends_thread": ends_thread,
            }
        )

    def _author_name(self, author: str, message: _Message, is_bot: bool) -> str | None:
        profile = message.user_profile
        if name := profile.display_name or profile.real_name or profile.name:
            # Guests from other workspaces are missing from users.json, and are mentioned all the same.
            self._user_names.setdefault(author, name)
        return self._user_names.get(author) or (message.username or message.bot_profile.name if is_bot else None)
