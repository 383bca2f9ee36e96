"""Works out the tenant, channel, thread and audience of a Discord channel, as the importer does for an export."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

import discord
from discord.abc import GuildChannel

from factfold_client.client import Client
from factfold_client.errors import log
from factfold_client.place import Place
from factfold_client.records import Visibility

_FETCH_SECONDS = 2
_THREADS_KEPT = 1000

Channel = GuildChannel | discord.Thread


def can_read(role: discord.Role | discord.Member, channel: GuildChannel) -> bool:
    """Whether a role or a member can read all that was said in a channel, and not only see that it is there."""
    may = channel.permissions_for(role)
    is_voice = isinstance(channel, discord.VoiceChannel | discord.StageChannel)
    return may.view_channel and may.read_message_history and (may.connect or not is_voice)


def everyone_can_view(channel: GuildChannel) -> bool:
    everyone = channel.guild.get_role(channel.guild.id)
    return everyone is not None and can_read(everyone, channel)


@dataclass(slots=True)
class Places:
    bot: discord.Client
    for_guild: Callable[[int], Client | None]
    direct_messages: Client | None
    is_open_to_members: Callable[[GuildChannel], bool]
    _fetched_threads: dict[int, discord.Thread] = field(default_factory=dict)

    def memory(self, guild_id: int | None) -> Client | None:
        return self.direct_messages if guild_id is None else self.for_guild(guild_id)

    def is_public(self, channel: GuildChannel) -> bool:
        return not getattr(channel, "nsfw", False) and self.is_open_to_members(channel)

    def visibility(self, channel: GuildChannel) -> Visibility:
        return "public" if self.is_public(channel) else "private"

    def has_arrived(self, guild_id: int) -> bool:
        """Whether Discord has sent a guild's roles and channels. Until then, every channel would look private."""
        guild = self.bot.get_guild(guild_id)
        return guild is not None and guild.get_role(guild_id) is not None

    def cached(self, guild_id: int, channel_id: int) -> Channel | None:
        guild = self.bot.get_guild(guild_id)
        return (guild and guild.get_channel_or_thread(channel_id)) or self._fetched_threads.get(channel_id)

    async def fetch(self, channel_id: int) -> Channel | None:
        """Ask Discord for a channel. discord.py caches no archived thread, and a message names no thread's parent."""
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                channel = await self.bot.fetch_channel(channel_id)
        except Exception as error:
            log.warning("Channel %s could not be looked up: %s", channel_id, type(error).__name__)
            return None
        if isinstance(channel, discord.Thread):
            if len(self._fetched_threads) >= _THREADS_KEPT:
                self._fetched_threads.clear()
            self._fetched_threads[channel_id] = channel
        return channel if isinstance(channel, Channel) else None

    async def reads_all_public(self, user: discord.User | discord.Member, memory: Client) -> bool:
        """Whether someone can read every public channel that a client records. A DM may come from a stranger."""
        for guild in (each for each in self.bot.guilds if self.for_guild(each.id) is memory):
            member = user if isinstance(user, discord.Member) and user.guild == guild else await _member(guild, user.id)
            channels = (each for each in guild.channels if not isinstance(each, discord.CategoryChannel))
            if not (member and all(can_read(member, each) for each in channels if self.is_public(each))):
                return False
        return True

    def in_guild(self, memory: Client, channel_id: int, channel: Channel | None) -> Place:
        if channel is None:
            return Place(memory, str(channel_id), "unknown")
        if not isinstance(channel, discord.Thread):
            return Place(memory, str(channel_id), self.visibility(channel), channel_name=channel.name)
        if channel.is_private():
            return Place(memory, str(channel_id), "private", channel_name=channel.name)
        # Not `channel.parent`: a thread fetched before a reconnection refers to a guild that is no longer updated.
        guild = self.bot.get_guild(channel.guild.id)
        parent = guild.get_channel(channel.parent_id) if guild else None
        if parent is None:
            return Place(memory, str(channel_id), "unknown")
        return Place(memory, str(parent.id), self.visibility(parent), str(channel_id), parent.name)


async def _member(guild: discord.Guild, user_id: int) -> discord.Member | None:
    """Ask Discord for a member, since without the members intent its cache does not hear who leaves."""
    try:
        async with asyncio.timeout(_FETCH_SECONDS):
            return await guild.fetch_member(user_id)
    except discord.NotFound:
        return None
    except Exception as error:
        log.warning("Member %s could not be looked up: %s", user_id, type(error).__name__)
        return None
