"""Discord's side: gateway payloads in their documented shapes, and as much of the REST API as a bot calls."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import discord

from tests.client.loopback import Answer, Loopback

GUILD, OTHER_GUILD, OTHER_GENERAL, DM, MODERATORS = range(10**17, 10**17 + 5)
GENERAL, STAFF, FORUM, CATEGORY, THREAD, PRIVATE_THREAD, POST, ARCHIVED_THREAD = range(10**18, 10**18 + 8)
VIEW_CHANNEL, READ_HISTORY, CONNECT = 1 << 10, 1 << 16, 1 << 20
EPHEMERAL = 1 << 6
SUPPRESS_EMBEDS = 1 << 2
NOW = "2025-01-01T00:00:00+00:00"

ANA = {"id": "11", "username": "ana", "global_name": "Ana", "discriminator": "0", "avatar": None}
BEN = {"id": "12", "username": "ben", "global_name": None, "discriminator": "0", "avatar": None}
BOT = {"id": "99", "username": "factfold", "global_name": None, "discriminator": "0", "avatar": None, "bot": True}
MEMBER = {"roles": [], "joined_at": NOW, "deaf": False, "mute": False, "flags": 0}


def snowflake(second):
    return str(discord.utils.time_snowflake(datetime(2025, 1, 1, 0, 0, second, tzinfo=UTC)))


def channel(channel_id, name, *, denied=0, kind=0, guild=GUILD, **more):
    overwrites = [{"id": str(guild), "type": 0, "allow": "0", "deny": str(denied)}] if denied else []
    ids = {"id": str(channel_id), "guild_id": str(guild)}
    return ids | {"type": kind, "name": name, "position": 0, "permission_overwrites": overwrites} | more


def thread(thread_id, parent=GENERAL, *, kind=11, archived=False):
    metadata = {"archived": archived, "auto_archive_duration": 60, "archive_timestamp": NOW, "locked": False}
    ids = {"id": str(thread_id), "guild_id": str(GUILD), "parent_id": str(parent), "owner_id": ANA["id"]}
    return ids | {"type": kind, "name": "plans", "message_count": 1, "member_count": 1, "thread_metadata": metadata}


def role(role_id, name, permissions):
    return {"id": str(role_id), "name": name, "permissions": str(permissions), "position": 0, "flags": 0}


def guild(guild_id, channels, threads=()):
    return {
        "id": str(guild_id),
        "name": "guild",
        "owner_id": "1",
        "unavailable": False,
        "roles": [
            role(guild_id, "@everyone", VIEW_CHANNEL | READ_HISTORY | CONNECT),
            role(MODERATORS, "moderators", 0),
        ],
        "members": [MEMBER | {"user": BOT}],
        "channels": channels,
        "threads": list(threads),
    }


def home_guild():
    channels = [
        channel(GENERAL, "general"),
        channel(STAFF, "staff", denied=VIEW_CHANNEL),
        channel(FORUM, "help", kind=15),
        channel(CATEGORY, "Text", kind=4),
    ]
    return guild(GUILD, channels, [thread(THREAD), thread(PRIVATE_THREAD, kind=12), thread(POST, FORUM)])


def message(second, content="hello", *, where=GENERAL, guild=GUILD, author=ANA, **more):
    in_guild = {"guild_id": str(guild), "member": MEMBER} if guild else {}
    return {
        "id": snowflake(second),
        "channel_id": str(where),
        "type": 0,
        "author": author,
        "content": content,
        "timestamp": f"2025-01-01T00:00:{second:02}+00:00",
        "edited_timestamp": None,
        "tts": False,
        "pinned": False,
        "mention_everyone": False,
        **{name: [] for name in ("mentions", "mention_roles", "attachments", "embeds")},
        **in_guild,
        **more,
    }


def direct_message(second, content="hello", **more):
    return message(second, content, where=DM, guild=None, **more)


def interaction(command, *, where=GENERAL, guild=GUILD, **options):
    name, *subcommand = command.split()
    given = [{"name": option, "type": 3, "value": value} for option, value in options.items()]
    if subcommand:
        given = [{"name": subcommand[0], "type": 1, "options": given}]
    if guild:
        place = {"guild_id": str(guild), "member": MEMBER | {"user": ANA}, "channel": channel(where, "x", guild=guild)}
    else:
        place = {"user": ANA, "channel": {"id": str(where), "type": 1, "recipients": [ANA]}}
    return place | {
        "id": snowflake(0),
        "application_id": BOT["id"],
        "type": 2,
        "token": "interaction-token",
        "version": 1,
        "attachment_size_limit": 10 * 2**20,
        "channel_id": str(where),
        "data": {"id": "1", "name": name, "type": 1, "options": given},
    }


class DiscordApi(Loopback):
    def as_usual(self, request):
        match request.path.split("/")[1:]:
            case ["users", "@me"]:
                return Answer(BOT)
            case ["oauth2", "applications", "@me"]:
                flags = {"bot_public": False, "bot_require_code_grant": False}
                about = {"name": "Factfold", "description": "", "icon": None, "verify_key": ""}
                return Answer({"id": BOT["id"], "owner": ANA} | about | flags)
            case ["applications", _, "commands"]:
                return Answer([])
            case ["channels", channel_id] if channel_id == str(ARCHIVED_THREAD):
                return Answer(thread(ARCHIVED_THREAD, archived=True))
            case ["guilds", _, "members", user_id]:
                is_member = user_id == ANA["id"]
                return Answer(MEMBER | {"user": ANA}) if is_member else Answer({"message": "Unknown Member"}, 404)
            case ["channels", _, "messages"] | ["webhooks", _, _]:
                return Answer(message(59, author=BOT, guild=None))
            case ["interactions", interaction_id, _, "callback"]:
                return Answer({"interaction": {"id": interaction_id, "type": 2}})
        return Answer({"message": "Missing Access", "code": 50001}, 403)


class Gateway:
    """Feeds events to the parsers that discord.py's websocket calls."""

    def __init__(self, bot):
        self.bot = bot

    async def send(self, *events):
        """Pairs of a name and a payload, back to back. Returns once their handlers have finished."""
        before = asyncio.all_tasks()
        for name, payload in zip(events[::2], events[1::2], strict=True):
            self.bot._connection.parsers[name](payload)
        await asyncio.gather(*asyncio.all_tasks() - before)

    async def say(self, *messages):
        for each in messages:
            await self.send("MESSAGE_CREATE", each)


@asynccontextmanager
async def connected(bot):
    async with bot:
        await bot.login("discord-token")
        gateway = Gateway(bot)
        other = guild(OTHER_GUILD, [channel(OTHER_GENERAL, "general", guild=OTHER_GUILD)])
        await gateway.send("GUILD_CREATE", home_guild(), "GUILD_CREATE", other)
        yield gateway
