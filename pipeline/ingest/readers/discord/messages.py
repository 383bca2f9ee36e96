"""Turns one message of a DiscordChatExporter file into a turn."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from pipeline.ingest.readers.discord.markup import DELETED_USER, readable
from pipeline.ingest.readers.export_entry import ExportEntry
from pipeline.ingest.readers.webhooks import webhook_author
from pipeline.records.schemas import TurnRecord
from storage.rows import Role, Visibility

# By the exporter's name and by Discord's number.
_SPEECH = {"default", "reply", "chatinputcommand", "contextmenucommand", "0", "19", "20", "23"}


class _Role(ExportEntry):
    id: str = ""
    name: str = ""


class _User(ExportEntry):
    id: str
    name: str = ""
    nickname: str = ""
    discriminator: str = ""
    is_bot: bool = Field(False, alias="isBot")
    roles: tuple[_Role, ...] = ()

    @property
    def shown_name(self) -> str:
        return self.nickname or self.name

    @property
    def role(self) -> Role:
        # Nobody can tell which deleted account said what, so their words are context and never evidence.
        return "system" if self.id == DELETED_USER else "assistant" if self.is_bot else "user"

    @property
    def author_id(self) -> str:
        # An export marks a webhook only so: a bot's account has a discriminator of its own.
        return webhook_author(self.name) if self.is_bot and self.discriminator == "0000" else self.id


class _Reference(ExportEntry):
    type: str = ""
    message_id: str | None = Field(None, alias="messageId")


class _EmbedField(ExportEntry):
    name: str = ""
    value: str = ""


class _Embed(ExportEntry):
    title: str = ""
    description: str = ""
    fields: tuple[_EmbedField, ...] = ()

    @property
    def words(self) -> str:
        fields = (f"{item.name}: {item.value}" for item in self.fields)
        return "\n".join(filter(None, (self.title, self.description, *fields)))


class _Message(ExportEntry):
    id: str
    type: str
    timestamp: str
    edited: str | None = Field(None, alias="timestampEdited")
    content: str = ""
    author: _User
    mentions: tuple[_User, ...] = ()
    embeds: tuple[_Embed, ...] = ()
    reference: _Reference | None = None
    forwarded: Any = Field(None, alias="forwardedMessage")

    @property
    def is_forward(self) -> bool:
        return self.forwarded is not None or (self.reference is not None and self.reference.type == "Forward")


@dataclass(frozen=True, slots=True)
class Place:
    """Where the messages of one file were said."""

    channel: str
    channel_name: str | None
    thread: str | None
    visibility: Visibility | None
    guild: str | None = None


@dataclass(slots=True)
class MessageReader:
    """Reads messages, and gathers the names of users and roles from them, since an export has no list of those."""

    channel_names: dict[str, str]
    _user_names: dict[str, str] = field(default_factory=dict)
    _role_names: dict[str, str] = field(default_factory=dict)

    def read(self, place: Place, entry: dict[str, Any]) -> TurnRecord | None:
        if entry.get("type") not in (None, "") and str(entry["type"]).strip().lower() not in _SPEECH:
            return None
        message = _Message.model_validate(entry)
        for user in (message.author, *message.mentions):
            self._user_names[user.id] = user.shown_name or user.id
            self._role_names.update((role.id, role.name) for role in user.roles)

        words = message.content
        if message.author.is_bot and not words.strip() and not message.is_forward:
            words = "\n".join(filter(None, (embed.words for embed in message.embeds)))
        text, mentions = readable(words, self._user_names, self.channel_names, self._role_names)
        for user in message.mentions:
            # By default the exporter has written the name already. A reply lists its addressee without naming them.
            for name in (user.nickname, user.name):
                if name and f"@{name}" in text and user.id != DELETED_USER:
                    mentions.setdefault(user.id, name)
        return TurnRecord.model_validate(
            {
                "id": message.id,
                "channel": place.channel,
                "channel_name": place.channel_name,
                "visibility": place.visibility,
                "guild_id": place.guild,
                "thread": place.thread,
                "author": message.author.author_id,
                "author_name": message.author.shown_name,
                "role": message.author.role,
                "ts": message.timestamp,
                "edited_ts": message.edited,
                "text": text,
                "mentions": mentions,
                "reply_to": message.reference.message_id if message.reference and not message.is_forward else None,
            }
        )
