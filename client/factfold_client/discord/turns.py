"""Turns a discord.py message into a turn."""

import re
from collections.abc import Callable

import discord
from discord.abc import GuildChannel

from factfold_client.place import Place
from factfold_client.records import Turn, webhook_author

_COMMAND_REPLIES = (discord.MessageType.chat_input_command, discord.MessageType.context_menu_command)
_SPEECH = (discord.MessageType.default, discord.MessageType.reply, *_COMMAND_REPLIES)
# The one id that Discord gives to every deleted account.
_DELETED_USER = 456226577798135808
_LINK = re.compile(r"<(?:@!?|#)(\d+)>")


def is_speech(message: discord.Message) -> bool:
    # An ephemeral message is for one member's eyes, and comes with no guild id, as if its channel were a DM.
    return message.type in _SPEECH and not message.flags.ephemeral


def may_be_deferred(message: discord.Message) -> bool:
    """Whether a message may have begun as "thinking…". Its words then come in an update with no time of edit."""
    return message.type in _COMMAND_REPLIES


def guild_id_of(message: discord.Message) -> int | None:
    """The message's guild id, even if the guild is not cached yet: it must not pass for a DM."""
    if isinstance(message.channel, discord.PartialMessageable):
        return message.channel.guild_id
    return message.guild.id if message.guild else None


def words_of(message: discord.Message) -> str:
    """The author's own words. Embeds count only for a bot: a member's are link previews. Forwards never count."""
    if message.content.strip() or not _is_bot(message) or _is_forward(message):
        return message.content
    parts: list[str | None] = []
    for embed in message.embeds:
        parts += (embed.title, embed.description, *(f"{item.name}: {item.value}" for item in embed.fields))
    return "\n".join(filter(None, parts))


def turn_of(message: discord.Message, place: Place, is_public: Callable[[GuildChannel], bool]) -> Turn:
    parent = message.reference.message_id if message.reference and not _is_forward(message) else None
    return {
        "id": str(message.id),
        "channel": place.channel,
        "channel_name": place.channel_name,
        # An unknown place is a thread whose parent was not found. It goes by its own id, so no parent is closed.
        "visibility": "private" if place.visibility == "unknown" else place.visibility,
        "thread": place.thread,
        "guild_id": str(guild_id_of(message) or "@me"),
        "author": _author(message),
        "author_name": message.author.display_name,
        "role": "system" if message.author.id == _DELETED_USER else "assistant" if _is_bot(message) else "user",
        "ts": message.created_at,
        "edited_ts": message.edited_at,
        "text": words_of(message),
        "reply_to": str(parent) if parent else None,
        "markup": "discord",
        "names": _names(message, is_public),
    }


def question_in(message: discord.Message, bot: discord.ClientUser | None) -> str:
    """A message's words with names in place of ids, and without the mention of the bot that is asked."""
    names = {str(user.id): "" if user == bot else user.display_name for user in message.mentions}
    names |= {str(channel.id): channel.name for channel in message.channel_mentions}
    return _LINK.sub(lambda link: names.get(link[1], link[0]), message.content)


def _author(message: discord.Message) -> str:
    # An application's follow-up to a command also comes through a webhook, which has the application's own id.
    if message.webhook_id not in (None, message.application_id):
        return webhook_author(message.author.name)
    return str(message.author.id)


def _names(message: discord.Message, is_public: Callable[[GuildChannel], bool]) -> dict[str, str]:
    names = {user.id: user.display_name for user in message.mentions}
    if guild := message.guild:
        # Discord lists only those who were pinged.
        members = (guild.get_member(each) for each in message.raw_mentions if each not in names)
        names |= {member.id: member.display_name for member in members if member}
        names |= {role.id: role.name for role in map(guild.get_role, message.raw_role_mentions) if role}
        # A link to a private channel does not show its name to those outside it.
        channels = map(guild.get_channel, message.raw_channel_mentions)
        names |= {channel.id: channel.name for channel in channels if channel and is_public(channel)}
    return {str(each): name for each, name in names.items()}


def _is_bot(message: discord.Message) -> bool:
    return message.author.bot or message.webhook_id is not None


def _is_forward(message: discord.Message) -> bool:
    return bool(message.message_snapshots) or (
        message.reference is not None and message.reference.type is discord.MessageReferenceType.forward
    )
