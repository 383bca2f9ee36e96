import json

import pytest

from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.files import read_turns
from pipeline.records.errors import BadRecord, InputError, Notice
from pipeline.records.schemas import TurnRecord

ANA = {"id": "11", "name": "ana", "nickname": "Ana", "isBot": False}
BEN = {"id": "12", "name": "ben"}
GENERAL = {"id": "100", "type": "GuildTextChat", "categoryId": "5", "name": "general"}
THREAD = {"id": "1", "type": "GuildPublicThread", "categoryId": "100", "category": "general", "name": "Plans"}


def message(**fields):
    return {"id": "1", "type": "Default", "timestamp": "2025-03-01T12:30:00.04+03:00", "author": ANA} | fields


@pytest.fixture
def export(tmp_path):
    def write(channel, messages, name="export.json"):
        document = {"guild": {"id": "9"}, "channel": channel, "messages": messages, "messageCount": len(messages)}
        (tmp_path / name).write_text(json.dumps(document, indent=2), encoding="utf-8-sig")
        return tmp_path / name

    return write


def turns_of(path, **options):
    return [item for item in read_turns(path, Audiences(**options)) if isinstance(item, TurnRecord)]


def test_speech_is_read_and_a_server_channel_is_private(export):
    reply = message(id=1543572368977428611, type="Reply", reference={"messageId": "1"}, mentions=[BEN])
    notice, first, second = read_turns(export(GENERAL, [message(), message(type="ThreadCreated"), reply]))
    assert isinstance(notice, Notice) and "private: #general (100)" in notice.text
    assert (first.channel, first.channel_name, first.author_name) == ("100", "general", "Ana")
    assert first.visibility == "private"
    assert first.ts.isoformat() == "2025-03-01T09:30:00.040000+00:00"
    assert (second.id, second.reply_to, second.mentions) == ("1543572368977428611", "1", None)


def test_each_name_behind_a_webhook_is_an_author_but_a_bot_and_a_member_keep_their_ids(export):
    webhook = {"id": "77", "discriminator": "0000", "isBot": True}
    authors = [webhook | {"name": "Wren"}, webhook | {"name": "Idris"}, webhook | {"discriminator": "5764"}]
    messages = [message(author=each) for each in (*authors, ANA | {"discriminator": "0000"})]
    found = [turn.author for turn in turns_of(export(GENERAL, messages))]
    assert found == ["webhook:Wren", "webhook:Idris", "77", "11"]


def test_raw_and_rendered_mentions_are_both_mapped(export):
    content = "<@!12> @Ana <#100> <a:wave:77> <t:1740821400:d>"
    [turn] = turns_of(export(GENERAL, [message(content=content, mentions=[ANA, BEN])]), all_public=True)
    assert turn.text == "@ben @Ana #general :wave: 2025-03-01 09:30 UTC"
    assert turn.mentions == {"11": "Ana", "12": "ben"}


def test_a_public_thread_lives_in_its_parent_and_shares_its_privacy(export, tmp_path):
    export(GENERAL, [message()], "a.json")
    export(THREAD, [message(), message(id="2")], "b.json")
    places = [(turn.channel, turn.id, turn.thread, turn.visibility) for turn in turns_of(tmp_path, private=["100"])]
    assert places == [("100", "1", None, "private"), ("100", "1", None, "private"), ("100", "2", "1", "private")]


@pytest.mark.parametrize(
    ("kind", "visibility"), [("GuildPrivateThread", "private"), ("DirectTextChat", "dm"), ("DirectGroupTextChat", "dm")]
)
def test_private_threads_and_direct_messages_are_channels_of_their_own(export, kind, visibility):
    [turn] = read_turns(export(THREAD | {"type": kind}, [message(id="2")]))
    assert (turn.channel, turn.thread, turn.visibility) == ("1", None, visibility)


@pytest.mark.parametrize(
    ("flags", "stored", "visibility", "told", "unpublished"),
    [
        ({}, None, "private", "does not say", ["100"]),
        ({"public": ["#General"]}, None, None, "", []),
        ({"all_public": True}, None, None, "", []),
        ({"all_public": True, "private": ["general"]}, None, "private", "", []),
        ({}, "public", None, "", []),
        ({}, "private", "private", "", []),
        ({"public": ["100"]}, "private", "private", "opens no stored channel", ["100"]),
        ({"all_public": True}, "private", "private", "opens no stored channel", ["100"]),
        ({"private": ["100"]}, "public", "private", "", []),
        ({"private": ["100"]}, "dm", "dm", "", []),
    ],
)
def test_the_export_decides_only_for_a_new_channel(export, flags, stored, visibility, told, unpublished):
    audiences = Audiences(**flags, stored=lambda: {"100": stored} if stored else {})
    *notices, turn = read_turns(export(GENERAL, [message(content="<#100>")]), audiences)
    assert (turn.visibility, audiences.unpublished) == (visibility, unpublished)
    assert [told in notice.text for notice in notices] == [True] * bool(told)
    assert ("general" in turn.text) == (visibility is None)


def test_no_flag_publishes_a_private_thread(export):
    path = export(THREAD | {"type": "GuildPrivateThread"}, [message()])
    notice, turn = read_turns(path, Audiences(public=["Plans"], all_public=True))
    assert "changes nothing for: #Plans (1)" in notice.text and turn.visibility == "private"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"private": ["#hr"]}, "matches no"),
        ({"public": ["#hr"]}, "matches no"),
        ({"public": ["general"]}, "give the id"),
    ],
)
def test_a_name_that_is_unknown_or_would_publish_two_channels_is_refused_before_any_turn(
    export, tmp_path, flags, cause
):
    export(GENERAL, [message()], "a.json")
    export(GENERAL | {"id": "101"}, [message()], "b.json")
    with pytest.raises(InputError, match=cause):
        next(read_turns(tmp_path, Audiences(**flags)))


def test_other_peoples_words_are_not_the_authors(export):
    embeds = [{"title": "Build 7", "fields": [{"name": "State", "value": "green"}]}]
    forward = message(reference={"type": "Forward", "messageId": "7"}, forwardedMessage={"content": "I am vegan"})
    by_bot = message(embeds=embeds, author=BEN | {"isBot": True})
    turns = turns_of(export(GENERAL, [forward, message(embeds=embeds), by_bot]))
    assert [(turn.role, turn.text, turn.reply_to) for turn in turns] == [
        ("user", "", None),
        ("user", "", None),
        ("assistant", "Build 7\nState: green", None),
    ]


def test_the_header_may_follow_the_messages(tmp_path):
    path = tmp_path / "export.json"
    path.write_text(json.dumps({"messages": [message()], "channel": GENERAL, "guild": {"id": "9"}}))
    assert [turn.channel for turn in turns_of(path)] == ["100"]


def test_a_cut_file_gives_its_whole_messages_and_says_so(export):
    path = export(GENERAL, [message(), message(id="2")])
    path.write_bytes(path.read_bytes()[:-80])
    _, turn, bad = read_turns(path)
    assert turn.id == "1"
    assert isinstance(bad, BadRecord) and "premature EOF" in bad.cause


def test_a_folder_without_an_export_is_refused(tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    with pytest.raises(InputError, match="neither a Slack export"):
        next(read_turns(tmp_path))


def test_deleted_accounts_give_no_facts_and_get_none(export, memory, drain):
    gone = {"id": "456226577798135808", "name": "Deleted User"}
    messages = [
        message(id="1", author=gone, content="lives_in = Tartu"),
        message(id="2", author=gone, content="lives_in = Quito"),
        message(id="3", content=f"lives_in = Leeds\n<@{gone['id']}> and @Deleted User left", mentions=[gone]),
    ]
    turns = turns_of(export(GENERAL, messages), all_public=True)
    assert [turn.mentions for turn in turns] == [None] * 3
    memory.store(*(turn.model_dump(exclude={"timezone"}) for turn in turns))
    drain()
    assert memory.statuses() == [("Leeds", "current")] and len(memory.read("turns")) == 3


@pytest.mark.parametrize("kind", ["20", 23, "ChatInputCommand"])
def test_a_reply_to_a_command_is_a_turn(export, kind):
    [turn] = turns_of(export(GENERAL, [message(type=kind, author=BEN | {"isBot": True}, content="Which city?")]))
    assert (turn.role, turn.text) == ("assistant", "Which city?")
