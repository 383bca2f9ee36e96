"""Follows a bot's gateway events, and hands each to its guild's client."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import discord
from discord.abc import GuildChannel

from factfold_client.client import Client, by_tenant
from factfold_client.discord.places import Channel, Places, everyone_can_view
from factfold_client.discord.turns import guild_id_of, is_speech, may_be_deferred, question_in, turn_of, words_of
from factfold_client.errors import log, logging_failure
from factfold_client.open_reads import OpenReads
from factfold_client.place import DEFAULT_BUDGET, Place
from factfold_client.records import Context

DIRECT_MESSAGES_TENANT = "direct-messages"


def attach(
    bot: discord.Client,
    guilds: Client | Mapping[int, Client] | Callable[[int], Client | None],
    *,
    direct_messages: Client | None = None,
    is_public: Callable[[GuildChannel], bool] = everyone_can_view,
) -> "Recorder":
    """Record each guild in the tenant named by its id, or in the client that a mapping or a function gives for it.

    DMs are recorded only if they have a client. One that serves all tenants keeps them in a tenant of their own.
    """
    if direct_messages and direct_messages.serves_all_tenants:
        direct_messages = direct_messages.for_tenant(DIRECT_MESSAGES_TENANT)
    if not bot.intents.guilds:
        raise ValueError("Factfold needs the guilds intent, to tell which channels are private")
    if not bot.intents.message_content:
        log.warning("Without the message_content intent, only DMs and messages that mention the bot are recorded")
    if isinstance(guilds, Mapping) and not all(isinstance(each, int) for each in guilds):
        raise TypeError("A guild id must be an int")
    recorder = Recorder(Places(bot, by_tenant(guilds), direct_messages, is_public))
    # Only commands.Bot takes extra listeners, and runs them as tasks. Here every kind of client is served, and an
    # event is spooled before any handler sees it.
    dispatch = bot._connection.dispatch

    def record_and_dispatch(event: str, /, *arguments: Any, **options: Any) -> None:
        recorder.record(event, *arguments)
        dispatch(event, *arguments, **options)

    bot._connection.dispatch = record_and_dispatch
    return recorder


class Recorder:
    def __init__(self, places: Places) -> None:
        self._places = places
        self._reads = OpenReads()
        self._awaiting_channel: dict[int, list[Callable[[Channel | None], object]]] = {}
        self._awaiting_guild: dict[int, list[Callable[[], None]]] = {}
        self._lookups: set[asyncio.Task[None]] = set()
        self._handlers: dict[str, Callable[..., None]] = {
            "message": self._message,
            "raw_message_edit": self._edit,
            "raw_message_delete": lambda raw: self._deletion(raw.guild_id, raw.channel_id, [raw.message_id]),
            "raw_bulk_message_delete": lambda raw: self._deletion(raw.guild_id, raw.channel_id, raw.message_ids),
            "raw_thread_update": self._thread_update,
            "raw_thread_delete": self._thread_deletion,
            "guild_channel_update": lambda _, channel: self._audiences(channel.guild, [channel]),
            "guild_channel_delete": self._channel_deletion,
            "guild_role_update": self._role_update,
            "guild_available": self._guild_arrival,
            "guild_join": self._guild_arrival,
        }

    async def place_of(self, source: discord.Message | discord.Interaction[Any]) -> Place | None:
        """Return where a message or an interaction took place, or None where nothing is recorded."""
        if isinstance(source, discord.Message):
            guild_id, channel_id = guild_id_of(source), source.channel.id
        elif source.channel_id is not None:
            guild_id, channel_id = source.guild_id, source.channel_id
        else:
            return None
        if not (memory := self._places.memory(guild_id)):
            return None
        if guild_id is None:
            return Place(memory, str(channel_id), "dm")
        if not self._places.has_arrived(guild_id):
            return Place(memory, str(channel_id), "unknown")
        channel = self._places.cached(guild_id, channel_id) or await self._places.fetch(channel_id)
        return self._places.in_guild(memory, channel_id, channel)

    async def recall(self, message: discord.Message, budget: int = DEFAULT_BUDGET) -> Context | None:
        """Return the memory for a reply to a message, or None where nothing is recorded. Raises FactfoldError."""
        if not (place := await self.place_of(message)):
            return None
        place = replace(place, for_guest=not await self._places.reads_all_public(message.author, place.memory))
        question = question_in(message, self._places.bot.user)
        block = await asyncio.to_thread(place.recall, question, str(message.author.id), str(message.id), budget)
        return self._reads.note(place, str(message.id), block)

    def record(self, event: str, *arguments: object) -> None:
        if handler := self._handlers.get(event):
            # Raised from here, an exception would end the gateway connection.
            with logging_failure(f"A {event} event was not recorded"):
                handler(*arguments)

    def _message(self, message: discord.Message) -> None:
        # Without the message_content intent a message looks empty. Stored so, it would shut out an export's copy.
        if is_speech(message) and words_of(message).strip():
            self._enqueue(message)

    def _edit(self, raw: discord.RawMessageUpdateEvent) -> None:
        message, before = raw.message, raw.cached_message
        # A link preview, a pin or a new thread is an update too.
        if not is_speech(message) or (before and words_of(before) == words_of(message)):
            return
        if message.edited_at is None:
            if may_be_deferred(message):
                self._message(message)
        elif words_of(message).strip() or self._places.bot.intents.message_content:
            self._enqueue(message)

    def _enqueue(self, message: discord.Message) -> None:
        def enqueue(place: Place) -> None:
            turn = turn_of(message, place, self._places.is_public)
            place.memory.enqueue(self._reads.attached(turn) if message.author == self._places.bot.user else turn)

        self._with_place(guild_id_of(message), message.channel.id, enqueue)

    def _deletion(self, guild_id: int | None, channel_id: int, message_ids: Collection[int]) -> None:
        def delete(place: Place) -> None:
            # A thread's message is stored under the thread's own id if its lookup had failed.
            channels = {place.channel, str(channel_id)}
            if place.visibility == "unknown" and guild_id and (guild := self._places.bot.get_guild(guild_id)):
                # Any of these may be the thread's parent. Message ids are unique across them.
                channels |= {str(each.id) for each in (*guild.text_channels, *guild.forums)}
            for channel in sorted(channels):
                place.memory.delete(channel, map(str, sorted(message_ids)))

        self._with_place(guild_id, channel_id, delete)

    def _thread_update(self, raw: discord.RawThreadUpdateEvent) -> None:
        if raw.data["thread_metadata"]["archived"] and (memory := self._places.memory(raw.guild_id)):
            if raw.thread_type is discord.ChannelType.private_thread:
                memory.end_thread(str(raw.thread_id))
            else:
                memory.end_thread(str(raw.parent_id), str(raw.thread_id))

    def _thread_deletion(self, raw: discord.RawThreadDeleteEvent) -> None:
        if not (memory := self._places.memory(raw.guild_id)):
            return
        if raw.thread_type is not discord.ChannelType.private_thread:
            memory.delete_thread(str(raw.parent_id), str(raw.thread_id))
            # A post's first message goes with it. In a text channel, the message that began the thread stays.
            if isinstance(self._places.cached(raw.guild_id, raw.parent_id), discord.ForumChannel):
                memory.delete(str(raw.parent_id), str(raw.thread_id))
        memory.delete_channel(str(raw.thread_id))

    def _channel_deletion(self, channel: GuildChannel) -> None:
        if not isinstance(channel, discord.CategoryChannel) and (memory := self._places.memory(channel.guild.id)):
            memory.delete_channel(str(channel.id))

    def _role_update(self, before: discord.Role, role: discord.Role) -> None:
        if before.permissions != role.permissions:
            self._audiences(role.guild, role.guild.channels)

    def _guild_arrival(self, guild: discord.Guild) -> None:
        # Permissions may have changed while the bot was away.
        self._audiences(guild, guild.channels)
        for resume in self._awaiting_guild.pop(guild.id, ()):
            with logging_failure(f"An event in guild {guild.id} was not recorded"):
                resume()

    def _audiences(self, guild: discord.Guild, channels: Iterable[GuildChannel]) -> None:
        if not (memory := self._places.memory(guild.id)):
            return
        for channel in channels:
            if not isinstance(channel, discord.CategoryChannel):
                visibility = self._places.visibility(channel)
                # Discord also tells a bot of channels that it may not read.
                name = channel.name if visibility == "public" else None
                memory.update_channel(str(channel.id), visibility=visibility, name=name)

    def _with_place(self, guild_id: int | None, channel_id: int, act: Callable[[Place], None]) -> None:
        """Act at once, or in order once the guild has arrived and the channel has been looked up."""
        if not (memory := self._places.memory(guild_id)):
            return
        if guild_id is None:
            act(Place(memory, str(channel_id), "dm"))
            return
        if not self._places.has_arrived(guild_id):
            self._awaiting_guild.setdefault(guild_id, []).append(partial(self._with_place, guild_id, channel_id, act))
            return
        in_guild = partial(self._places.in_guild, memory, channel_id)

        def act_in(channel: Channel | None) -> None:
            act(in_guild(channel))

        if channel_id in self._awaiting_channel:
            self._awaiting_channel[channel_id].append(act_in)
        elif channel := self._places.cached(guild_id, channel_id):
            act_in(channel)
        else:
            self._awaiting_channel[channel_id] = [act_in]
            lookup = asyncio.create_task(self._look_up(channel_id))
            self._lookups.add(lookup)
            lookup.add_done_callback(self._lookups.discard)

    async def _look_up(self, channel_id: int) -> None:
        channel = None
        try:
            channel = await self._places.fetch(channel_id)
        finally:
            for act_in in self._awaiting_channel.pop(channel_id):
                with logging_failure(f"An event in channel {channel_id} was not recorded"):
                    act_in(channel)
