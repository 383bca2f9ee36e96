"""examples/discord_bot.py, between Discord's payloads and the real server."""

import pytest

from evals.scripted_model import completion, status_error
from tests.client.discord_platform import (
    ANA,
    BEN,
    BOT,
    DM,
    EPHEMERAL,
    GENERAL,
    GUILD,
    OTHER_GENERAL,
    OTHER_GUILD,
    STAFF,
    SUPPRESS_EMBEDS,
    VIEW_CHANNEL,
    channel,
    connected,
    direct_message,
    interaction,
    message,
    snowflake,
)

pytestmark = pytest.mark.anyio

IN_A_DM = {"where": DM, "guild": None}


class Chat:
    def __init__(self, gateway, discord_api, client):
        self.gateway, self.api, self.client = gateway, discord_api, client
        self._seconds = iter(range(30, 59))

    async def ask(self, text="where does Ana live?", **more):
        more = {"mentions": [BOT]} | more
        await self.gateway.say(message(next(self._seconds), f"<@{BOT['id']}> {text}", **more))
        reply = self.api.calls("/messages")[-1]
        assert (reply["allowed_mentions"]["parse"], reply["flags"]) == ([], SUPPRESS_EMBEDS)
        return reply["content"].replace("\\_", "_")

    async def command(self, name, **options):
        self.api.requests.clear()
        await self.gateway.send("INTERACTION_CREATE", interaction(name, **options))
        (deferral,), (reply,) = self.api.calls("/callback"), self.api.calls("/interaction-token")
        assert deferral["data"]["flags"] & reply.get("payload_json", reply)["flags"] & EPHEMERAL
        return reply.get("files[0]") or reply["content"].replace("\\_", "_")


@pytest.fixture
async def chat(example, discord_api):
    names = example("discord_bot.py", DISCORD_GUILD_ID=str(GUILD))
    async with connected(names["bot"]) as gateway:
        yield Chat(gateway, discord_api, names["memory"])


async def test_it_answers_with_what_may_be_told_in_the_channel(chat, drain, memory, asked):
    async def process():
        assert await chat.client.aio.flush(60)
        drain()
        memory.index()

    await chat.gateway.say(message(1, "lives_in = Porto"))
    assert chat.api.calls("/messages") == []
    await chat.gateway.say(direct_message(3, "employer = Initech"))
    await process()
    reply = await chat.ask(f"where does <@{ANA['id']}> live?", author=BEN, mentions=[BOT, ANA])
    assert "Porto" in reply and "Initech" not in reply and "memory" not in reply
    who = {"channel": str(GENERAL), "speaker": BEN["id"], "asking": snowflake(30), "said_in": None}
    assert asked[-1] == {"text": "where does Ana live?"} | who
    assert "Initech" in await chat.ask("who is Ana's employer?", **IN_A_DM)

    edit = message(1, "lives_in = Lisbon", edited_timestamp="2025-01-01T00:05:00+00:00")
    await chat.gateway.send("MESSAGE_UPDATE", edit)
    await chat.gateway.send("CHANNEL_UPDATE", channel(GENERAL, "general", denied=VIEW_CHANNEL))
    await process()
    assert ("Lisbon" in await chat.ask(where=STAFF), "Lisbon" in await chat.ask()) == (False, True)

    await chat.gateway.send("MESSAGE_DELETE", {"id": snowflake(1), "channel_id": str(GENERAL), "guild_id": str(GUILD)})
    await process()
    assert "Lisbon" not in await chat.ask()


async def test_whoever_cannot_read_every_public_channel_hears_only_what_was_said_here(chat, asked):
    await chat.ask(**IN_A_DM)
    await chat.ask(author=BEN, where=555, guild=None)
    barred = [{"id": ANA["id"], "type": 1, "allow": "0", "deny": str(VIEW_CHANNEL)}]
    await chat.gateway.send("CHANNEL_UPDATE", channel(GENERAL, "general") | {"permission_overwrites": barred})
    await chat.ask(**IN_A_DM)
    assert [each["said_in"] for each in asked] == [None, "555", str(DM)]


async def test_a_member_remembers_sees_exports_and_forgets(chat, memory):
    assert {each["name"] for each in chat.api.calls("/commands")[0]["items"]} == {"memory", "remember", "forget"}
    assert "any channel" in await chat.command("remember", key="likes", value="tea")
    await chat.command("remember", key="likes", value="<@12> @everyone **x**")
    assert "only here" in await chat.command("remember", key="employer", value="Initech", **IN_A_DM)
    assert "only here" in await chat.command("remember", key="team", value="Payments", where=STAFF)
    assert "value: has 5,000 characters" in await chat.command("remember", key="pet", value="x" * 5000)
    seen = set((await chat.command("memory")).splitlines()[1:])
    assert seen == {"likes = tea", "likes = \\<@12\\> @\u200beveryone \\*\\*x\\*\\*"}
    assert "Initech" in await chat.command("memory", **IN_A_DM)
    assert len((await chat.command("memory", action="export"))["claims"]) == 4
    assert await chat.command("memory", where=OTHER_GENERAL, guild=OTHER_GUILD) == "I keep no memory here."

    assert "If I knew likes = tea, I have now forgotten it" in await chat.command(
        "forget fact", key="likes", value="tea"
    )
    never_said = await chat.command("forget fact", key="pet")
    assert await chat.command("forget fact", key="employer") == never_said.replace("pet", "employer")
    assert "Initech" not in await chat.command("memory", **IN_A_DM)
    assert len(memory.values()) == 1
    await chat.command("forget everything")
    assert memory.sql("select value from claims") == []

    await chat.command("forget opt-out")
    assert "opt" in await chat.command("remember", key="likes", value="coffee")
    assert memory.values() == []
    await chat.command("forget opt-in")
    await chat.command("remember", key="likes", value="cocoa")
    assert memory.values() == ["cocoa"]


async def test_a_model_answers_if_there_is_one(chat, scripted, monkeypatch, memory):
    for name, value in {"BOT_MODEL": "scripted", "OPENAI_BASE_URL": scripted.url, "OPENAI_API_KEY": "key"}.items():
        monkeypatch.setenv(name, value)
    await chat.command("remember", key="likes", value="green tea")
    memory.index()
    scripted.always(completion("You like tea."))
    assert await chat.ask("who likes tea?") == "You like tea."
    assert "green tea" in scripted.requests[0].body["messages"][0]["content"]
    scripted.always(status_error(401))
    assert "green tea" in await chat.ask("who likes tea?")


async def test_its_reply_carries_the_read_that_it_was_made_from(chat, memory):
    reply = await chat.ask()
    parent = {"message_id": snowflake(30), "channel_id": str(GENERAL)}
    await chat.gateway.say(message(59, reply, author=BOT, type=19, message_reference=parent))
    assert chat.client.flush(60)
    ((read,),) = memory.sql("select id from reads")
    assert memory.sql("select id, used from turns where used <> ''") == [(snowflake(59), read)]
