"""Gateway payloads go through discord.py's own parsers."""

import discord
import pytest
from discord.ext import commands
from factfold_client.discord import attach, plain

from tests.client.discord_platform import (
    ANA,
    ARCHIVED_THREAD,
    BEN,
    BOT,
    CONNECT,
    DM,
    EPHEMERAL,
    FORUM,
    GENERAL,
    GUILD,
    MEMBER,
    MODERATORS,
    OTHER_GENERAL,
    OTHER_GUILD,
    POST,
    PRIVATE_THREAD,
    READ_HISTORY,
    STAFF,
    THREAD,
    VIEW_CHANNEL,
    channel,
    connected,
    direct_message,
    guild,
    message,
    role,
    snowflake,
    thread,
)

pytestmark = pytest.mark.anyio

INTENTS = discord.Intents(guilds=True, messages=True, message_content=True)
EDITED = "2025-01-01T00:05:00+00:00"
UNKNOWN = 777


@pytest.fixture
async def gateway(discord_api, client, server):
    bot = discord.Client(intents=INTENTS)
    attach(bot, {GUILD: client}, direct_messages=client)
    async with connected(bot) as gateway:
        assert client.flush(60)
        gateway.at_start, server.stored = server.stored, []
        yield gateway


def deletion(second, where):
    return {"id": snowflake(second), "channel_id": str(where), "guild_id": str(GUILD)}


async def test_a_reply_with_its_names(gateway, sent):
    text = f"<@12> ask <@&{MODERATORS}> in <#{GENERAL}> or <#{STAFF}>"
    reference = {"type": 0, "message_id": snowflake(1), "channel_id": str(GENERAL), "guild_id": str(GUILD)}
    more = {"member": MEMBER | {"nick": "Nita"}, "mentions": [BEN | {"member": MEMBER}]}
    await gateway.say(message(2, text, type=19, message_reference=reference, referenced_message=None, **more))
    assert sent() == [
        {
            "id": snowflake(2),
            "channel": str(GENERAL),
            "channel_name": "general",
            "visibility": "public",
            "guild_id": "100000000000000000",
            "author": ANA["id"],
            "author_name": "Nita",
            "role": "user",
            "ts": "2025-01-01T00:00:02+00:00",
            "text": text,
            "reply_to": snowflake(1),
            "markup": "discord",
            "names": {"12": "ben", str(MODERATORS): "moderators", str(GENERAL): "general"},
        }
    ]


async def test_each_kind_of_channel_has_its_place_and_audience(gateway, sent):
    await gateway.send("THREAD_CREATE", thread(150, STAFF))
    places = (STAFF, THREAD, 150, PRIVATE_THREAD, POST, ARCHIVED_THREAD, UNKNOWN)
    await gateway.say(*(message(1, where=each) for each in places), direct_message(1))
    assert sent("turns", "channel", "thread", "visibility") == [
        (str(STAFF), None, "private"),
        (str(GENERAL), str(THREAD), "public"),
        (str(STAFF), "150", "private"),
        (str(PRIVATE_THREAD), None, "private"),
        (str(FORUM), str(POST), "public"),
        (str(GENERAL), str(ARCHIVED_THREAD), "public"),
        (str(UNKNOWN), None, "private"),
        (str(DM), None, "dm"),
    ]


async def test_a_channel_that_not_everyone_can_read_is_private_with_its_threads_and_its_name(gateway, sent):
    voice = {"bitrate": 64000, "user_limit": 0}
    kinds = [
        ({"denied": READ_HISTORY}, "private"),
        ({"denied": CONNECT, "kind": 2, **voice}, "private"),
        ({"denied": CONNECT, "kind": 13, **voice}, "private"),
        ({"kind": 2, **voice}, "public"),
        ({"denied": CONNECT}, "public"),
        ({"nsfw": True, "kind": 2, **voice}, "private"),
        ({"nsfw": True}, "private"),
    ]
    for number, (more, _) in enumerate(kinds, 200):
        await gateway.send("CHANNEL_CREATE", channel(number, "x", **more), "MESSAGE_CREATE", message(1, where=number))
    await gateway.send("THREAD_CREATE", thread(150, number), "MESSAGE_CREATE", message(2, f"<#{number}>", where=150))
    assert [turn["visibility"] for turn in sent()] == [*(expected for _, expected in kinds), "private"]
    assert sent()[-1]["names"] == {}


async def test_no_channel_is_closed_on_a_guess(discord_api, client, sent):
    bot = discord.Client(intents=INTENTS)
    recorder = attach(bot, {888: client, GUILD: client})
    async with connected(bot) as gateway:
        await gateway.say(message(1, where=300, guild=888))
        assert (await recorder.place_of(bot.cached_messages[-1])).visibility == "unknown"
        assert sent() == []
        await gateway.send("GUILD_CREATE", guild(888, [channel(300, "late", guild=888)]))
        await gateway.send("THREAD_CREATE", thread(150, parent=UNKNOWN), "MESSAGE_CREATE", message(2, where=150))
    assert sent("turns", "channel", "visibility", "guild_id") == [
        ("300", "public", "888"),
        ("150", "private", str(GUILD)),
    ]


async def test_each_name_that_speaks_through_a_webhook_is_an_author(gateway, sent):
    def proxied(name, webhook, **more):
        author = BOT | {"id": webhook, "username": name}
        return message(1, author=author, webhook_id=webhook, application_id="7", **more)

    await gateway.say(proxied("Ash", "50"), proxied("Bo", "50"), proxied("Ash", "51", where=STAFF), proxied("App", "7"))
    assert sent("turns", "author", "author_name") == [
        ("webhook:Ash", "Ash"),
        ("webhook:Bo", "Bo"),
        ("webhook:Ash", "Ash"),
        ("7", "App"),
    ]


async def test_bots_and_webhooks_are_assistants_and_speak_through_embeds(gateway, sent):
    embeds = [{"title": "Build 7", "description": "passed", "fields": [{"name": "took", "value": "3 min"}]}]
    await gateway.say(
        message(1, "Noted", author=BOT),
        message(2, "", author=BEN | {"id": "50"}, webhook_id="50", embeds=embeds),
        message(3, "https://example.com", embeds=embeds),
    )
    assert sent("turns", "role", "text") == [
        ("assistant", "Noted"),
        ("assistant", "Build 7\npassed\ntook: 3 min"),
        ("user", "https://example.com"),
    ]


async def test_notices_forwards_and_ephemeral_replies_are_not_turns(gateway, sent):
    reference = {"type": 1, "message_id": snowflake(1), "channel_id": str(STAFF)}
    snapshots = [{"message": message(1, "I live in Porto")}]
    await gateway.say(
        *(message(2, "plans", type=kind) for kind in (6, 7, 18, 21)),
        message(3, "", message_reference=reference, message_snapshots=snapshots),
        message(4, "What I know about you", author=BOT, guild=None, flags=EPHEMERAL),
    )
    assert sent() == []


async def test_an_edit_counts_whether_or_not_the_message_is_cached(gateway, sent):
    await gateway.say(message(1, "Porto"))
    for update in (
        message(1, "Porto", embeds=[{"title": "a preview"}]),
        message(1, "Lisbon", edited_timestamp=EDITED),
        message(1, "Lisbon", edited_timestamp=EDITED, pinned=True),
        message(2, "never seen", pinned=True),
        message(3, "Faro", edited_timestamp=EDITED),
        message(4, "", edited_timestamp=EDITED),
    ):
        await gateway.send("MESSAGE_UPDATE", update)
    assert sent("turns", "text", "edited_ts") == [("Porto", None), ("Lisbon", EDITED), ("Faro", EDITED), ("", EDITED)]


async def test_deletes_and_bulk_deletes_name_the_channel_that_holds_the_turn(gateway, sent):
    await gateway.send("MESSAGE_DELETE", deletion(1, GENERAL))
    await gateway.send("MESSAGE_DELETE", {"id": snowflake(2), "channel_id": str(DM)})
    bulk = {"ids": [snowflake(3), snowflake(4)], "channel_id": str(THREAD), "guild_id": str(GUILD)}
    await gateway.send("MESSAGE_DELETE_BULK", bulk)
    expected = [(GENERAL, 1), (DM, 2), (GENERAL, 3), (GENERAL, 4), (THREAD, 3), (THREAD, 4)]
    assert sent() == [{"channel": str(where), "id": snowflake(second), "deleted": True} for where, second in expected]


async def test_events_keep_their_order_behind_one_lookup(gateway, sent, discord_api):
    await gateway.send(
        "MESSAGE_CREATE", message(1, where=ARCHIVED_THREAD), "MESSAGE_DELETE", deletion(1, ARCHIVED_THREAD)
    )
    await gateway.say(message(2, where=ARCHIVED_THREAD))
    assert [record.get("deleted") for record in sent() if record["channel"] == str(GENERAL)] == [None, True, None]
    assert len(discord_api.calls(f"/channels/{ARCHIVED_THREAD}")) == 1


async def test_a_delete_in_an_unknown_thread_reaches_every_possible_parent(gateway, sent):
    await gateway.send("MESSAGE_DELETE", deletion(1, UNKNOWN))
    assert {int(record["channel"]) for record in sent()} == {GENERAL, STAFF, FORUM, UNKNOWN}


async def test_archiving_ends_a_thread(gateway, sent):
    for update in (thread(THREAD), thread(THREAD, archived=True), thread(PRIVATE_THREAD, kind=12, archived=True)):
        await gateway.send("THREAD_UPDATE", update)
    assert sent("threads") == [{"channel": str(GENERAL), "thread": str(THREAD)}, {"channel": str(PRIVATE_THREAD)}]


async def test_deleting_threads_posts_and_channels(gateway, sent):
    for gone in (thread(THREAD), thread(POST, FORUM), thread(PRIVATE_THREAD, kind=12)):
        await gateway.send("THREAD_DELETE", {name: gone[name] for name in ("id", "guild_id", "parent_id", "type")})
    await gateway.send("CHANNEL_DELETE", channel(STAFF, "staff"))
    assert sent("threads", "channel", "thread", "deleted") == [
        (str(GENERAL), str(THREAD), True),
        (str(FORUM), str(POST), True),
    ]
    assert sent() == [{"channel": str(FORUM), "id": str(POST), "deleted": True}]
    assert sent("channels") == [
        {"channel": str(each), "deleted": True} for each in (THREAD, POST, PRIVATE_THREAD, STAFF)
    ]


async def test_audiences_are_sent_at_start_and_when_permissions_change(gateway, sent):
    assert [(int(each["channel"]), each["visibility"], each.get("channel_name")) for _, each in gateway.at_start] == [
        (GENERAL, "public", "general"),
        (STAFF, "private", None),
        (FORUM, "public", "help"),
    ]
    await gateway.send("CHANNEL_UPDATE", channel(GENERAL, "general", denied=VIEW_CHANNEL))
    await gateway.send("CHANNEL_UPDATE", channel(STAFF, "staff"))
    await gateway.send("GUILD_ROLE_UPDATE", {"guild_id": str(GUILD), "role": role(GUILD, "@everyone", 0)})
    assert sent("channels", "channel", "visibility") == [
        (str(GENERAL), "private"),
        (str(STAFF), "public"),
        *((str(each), "private") for each in (GENERAL, STAFF, FORUM)),
    ]


async def test_other_guilds_are_not_recorded_and_do_not_pass_for_direct_messages(gateway, sent):
    await gateway.say(message(1, where=OTHER_GENERAL, guild=OTHER_GUILD), message(2, where=UNKNOWN, guild=888))
    await gateway.send("MESSAGE_UPDATE", message(2, where=UNKNOWN, guild=888, edited_timestamp=EDITED))
    assert sent() == []


async def test_each_guild_has_its_own_token_and_direct_messages_have_none(discord_api, server, connect):
    clients = {GUILD: connect("home"), OTHER_GUILD: connect("other")}
    bot = discord.AutoShardedClient(intents=INTENTS)
    attach(bot, clients.get, is_public=lambda each: each.id == STAFF)
    async with connected(bot) as gateway:
        await gateway.say(
            message(1, where=STAFF), message(2, where=OTHER_GENERAL, guild=OTHER_GUILD), direct_message(3)
        )
    assert all(each.flush(60) for each in clients.values())
    assert {
        (request.headers["Authorization"], record["id"], record["visibility"])
        for request in server.requests
        for record in request.fields.get("turns", ())
    } == {("Bearer home", snowflake(1), "public"), ("Bearer other", snowflake(2), "private")}


async def test_the_authors_handlers_run_even_if_recording_fails(discord_api, client, sent, caplog):
    bot, heard = commands.Bot("!", intents=INTENTS), []
    attach(bot, {GUILD: client})

    @bot.command()
    async def ping(context):
        heard.append(context.message.content)

    async with connected(bot) as gateway:
        await gateway.say(message(1, "!ping"))
        assert sent("turns", "text") == [("!ping",)]
        client.close()
        await gateway.say(message(2, "!ping again"))
    assert heard == ["!ping", "!ping again"]
    assert "A message event was not recorded" in caplog.text


def test_a_setup_that_cannot_work_is_refused(client):
    with pytest.raises(ValueError, match="guilds intent"):
        attach(discord.Client(intents=discord.Intents(messages=True)), {GUILD: client})
    with pytest.raises(TypeError, match="must be an int"):
        attach(discord.Client(intents=INTENTS), {str(GUILD): client})


def test_plain_text_has_no_markup_and_fits():
    assert plain("[a](b) <@1> @everyone [c](d)\n-# **x**") == (
        "\\[a\\](b) \\<@1\\> @\u200beveryone \\[c\\](d)\n\\-\\# \\*\\*x\\*\\*"
    )
    assert len(plain("*" * 5000)) == 2000


async def test_a_reply_to_a_command_is_a_turn_even_if_it_was_deferred(gateway, sent):
    await gateway.say(message(1, "Which city?", author=BOT, type=20), message(2, "", author=BOT, type=23, flags=128))
    await gateway.send("MESSAGE_UPDATE", message(2, "Which team?", author=BOT, type=23))
    await gateway.send("MESSAGE_UPDATE", message(3, "For you", author=BOT, type=20, flags=EPHEMERAL))
    assert sent("turns", "role", "text") == [("assistant", "Which city?"), ("assistant", "Which team?")]


async def test_a_deleted_accounts_words_are_only_context(gateway, sent):
    await gateway.say(message(1, author=BEN | {"id": "456226577798135808"}))
    assert [turn["role"] for turn in sent()] == ["system"]
