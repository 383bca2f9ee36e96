import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.memory import Memory, claim, lately, turn


def call(api, token, tool=None, query="", **arguments):
    async def run():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
            Client(streamable_http_client(f"{api.url}/mcp{query}", http_client=http)) as client,
        ):
            return await (client.call_tool(tool, arguments) if tool else client.list_tools())

    return asyncio.run(run())


def test_what_is_remembered_is_in_the_profile_and_found(api):
    token = api.token("read", "write")
    assert {tool.name for tool in call(api, token).tools} >= {"profile", "search", "history", "remember"}
    assert call(api, token, "remember", subject="ana", key="lives in", value="Leeds").structured_content["stored"]
    assert call(api, token, "profile", subject="ana").structured_content["text"] == "ana\n- lives in: Leeds"
    assert call(api, token, "search", text="Leeds").structured_content["results"][0]["value"] == "Leeds"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("context", {"text": "Kafka", "speaker": "ana"}),
        ("search", {"text": "Kafka", "since": "2025-01-01", "until": "2025-01-01"}),
        ("who", {"topic": "Kafka"}),
        ("digest", {"since": "2025-01-01"}),
        ("facts", {"key": "skill", "value": "kafka"}),
        ("turns", {"thread": "1"}),
    ],
)
def test_every_read_obeys_the_connections_audience(api, memory, tool, arguments):
    memory.store(turn(1, "I upgraded the Kafka brokers in Frankfurt", channel="D1", visibility="dm"))
    memory.remember(claim("2025-01-01", "Kafka in Frankfurt", "skill", channel="D1"))
    memory.store(turn(900, "hello"))
    memory.index()
    token = api.token("read", channels=["D1"])
    public, private = (call(api, token, tool, query, **arguments) for query in ("", "?channel=D1"))
    assert not public.is_error and "Frankfurt" not in str(public.content)
    assert "Frankfurt" in str(private.structured_content)


def test_a_public_thread_is_fetched_from_a_private_connection(api, memory):
    memory.store(turn(1), turn(2, thread="1"), turn(3, channel="D1", visibility="dm"))
    fetched = call(api, api.token("read", channels=["D1"]), "turns", "?channel=D1", thread="1")
    assert [each["id"] for each in fetched.structured_content["turns"]] == ["1", "2"]


def test_an_unknown_member_is_an_error_that_names_them(api):
    refused = call(api, api.token("read"), "profile", subject="nobody")
    assert refused.is_error and "nobody" in refused.content[0].text


def test_two_notes_both_stay(api, memory):
    for value in ("prefers the aisle seat", "is away on Fridays"):
        call(api, api.token("write"), "remember", subject="ana", key="note", value=value)
    assert sorted(memory.values()) == ["is away on Fridays", "prefers the aisle seat"]


@pytest.mark.parametrize(("subject", "speaker"), [("ana", None), ("ana", "ana"), ("project:kite", "ben")])
def test_an_agents_word_is_hearsay_and_its_token_is_on_record(api, memory, subject, speaker):
    memory.remember(claim(lately(1), "Leeds", subject=subject, speaker="ana"))
    call(api, api.token("write"), "remember", subject=subject, key="lives_in", value="Oslo", speaker=speaker)
    assert sorted(memory.statuses()) == [("Leeds", "current"), ("Oslo", "disputed")]
    assert "“Oslo” (according to an agent)" in memory.read("conflicts")[0]["reason"]
    assert memory.sql("select token from claims where value = 'Oslo'") == memory.sql("select id from tokens")


@pytest.mark.parametrize("query", ["", "?channel=general"])
def test_a_source_turn_gives_the_speakers_authority_if_it_is_theirs_and_has_the_value(api, memory, query):
    memory.remember(claim(lately(2), "Leeds"))
    memory.store(
        turn(1, "I moved to Oslo", author_name="Ana Ortiz", ts=f"{lately(1)}T00:00:00Z"), turn(2, "Oslo!", author="ben")
    )
    memory.store(turn(3, "Oslo", role="assistant"), turn(4, "Oslo", channel="D1", visibility="dm"))
    token = api.token("write")

    def remember(value, cited):
        return call(api, token, "remember", query, subject="Ana Ortiz", key="lives_in", value=value, turn=cited)

    for cited in "2345":
        refused = remember("Oslo", cited)
        assert refused.is_error and "turn: " in refused.content[0].text
    assert remember("Rome", "1").is_error
    assert memory.values() == ["Leeds"]
    remember("Oslo", "1")
    (fact,) = memory.read("facts")
    assert (fact["value"], fact["sources"]) == ("Oslo", [{"channel": "general", "id": "1"}])


def test_history_comes_in_pages(api, memory):
    memory.remember(*(claim(f"2025-01-0{day}", f"town {day}") for day in range(1, 6)))
    token, pages, cursor = api.token("read"), [], None
    while cursor or not pages:
        page = call(api, token, "history", subject="ana", limit=2, cursor=cursor).structured_content
        pages.append([fact["value"][-1] for fact in page["facts"]])
        cursor = page["next_cursor"]
    assert pages == [["5", "4"], ["3", "2"], ["1"]]


def test_a_token_sets_tenant_scope_and_channels(api, memory):
    memory.remember(claim(lately(), "Oslo", channel="D1", visibility="dm"))
    Memory(memory.database, "other").remember(claim(lately(), "Rome"))

    def told(token):
        return call(api, token, "profile", "?channel=D1", subject="ana").content[0].text

    assert "nobody here" in told(api.token("read"))
    assert "lives in: Oslo" in told(api.token("read", channels=["D1"]))
    refused = call(api, api.token("read"), "remember", subject="ana", key="pet", value="cat")
    assert refused.is_error and "scope write" in refused.content[0].text
    assert call(api, api.token("write"), "search", text="Oslo").is_error
    assert api.post("/mcp", "wrong").status_code == 401


def test_a_private_channel_called_by_its_name_stays_private(api, memory):
    memory.store(turn(1, channel="G1", channel_name="hr", visibility="private"))
    call(api, api.token("write"), "remember", "?channel=%23hr", subject="ana", key="pet", value="cat")
    assert (memory.values(), memory.values(channel="G1")) == ([], ["cat"])


def test_the_model_picks_no_channel_and_an_unknown_argument_is_refused(api, memory):
    memory.remember(claim(lately(), "Oslo", channel="D1", visibility="dm"))
    token = api.token("read", "write", all_channels=True)
    for tool in call(api, token).tools:
        assert tool.input_schema["additionalProperties"] is False and "channel" not in tool.input_schema["properties"]
    assert call(api, token, "profile", subject="ana", channel="D1").is_error
    for name in ("is_private", "private", "channel"):
        refused = call(api, token, "remember", subject="ana", key="pet", value="cat", **{name: True})
        assert refused.is_error and f"does not take {name};" in refused.content[0].text
    assert memory.values() == []


def test_a_new_channel_is_private_and_a_public_one_stays_public(api, memory):
    memory.store(turn(1))
    for channel in ("new", "general"):
        call(api, api.token("write"), "remember", f"?channel={channel}", subject="ana", key=channel, value=channel)
    assert (memory.values(), sorted(memory.values(channel="new"))) == (["general"], ["general", "new"])


@pytest.mark.parametrize("query", ["chanel=D1", "channel=", "channel=D1&channel=D2", "channel=D1&private=1"])
def test_a_url_that_does_not_name_one_channel_is_refused(api, query):
    assert api.post(f"/mcp?{query}", api.token("write")).status_code == 422
