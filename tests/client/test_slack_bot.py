"""examples/slack_bot.py, between Slack's payloads and the real server."""

import pytest
from slack_bolt import BoltRequest

from evals.scripted_model import completion, status_error
from tests.client.slack_platform import BOT_USER, envelope, hidden, message, ts, without
from tests.waiting import eventually

IN_A_DM = {"channel": "D1", "channel_type": "im"}


class Chat:
    def __init__(self, names, slack):
        self.app, self.client, self.slack = names["app"], names["memory"], slack

    def send(self, body):
        response = self.app.dispatch(BoltRequest(body=body, mode="socket_mode"))
        assert response.status == 200
        return response.body

    def reply_to(self, body, ending="chat.postMessage"):
        self.slack.requests.clear()
        self.send(body)
        assert eventually(lambda: self.slack.calls(ending))
        (reply,) = self.slack.calls(ending)
        assert reply["blocks"][0]["text"]["type"] == "plain_text"
        return reply

    def ask(self, text="where does <@U1> live?", **more):
        mention = without(message(30, f"<@{BOT_USER}> {text}", type="app_mention", **more), "channel_type")
        return self.reply_to(envelope(mention))["text"]

    def command(self, line, channel="C1", user="U1"):
        reply = self.reply_to(self.slack.command(line, channel, user), "/response")
        assert reply["response_type"] == "ephemeral"
        return reply["text"]


@pytest.fixture
def chat(example, slack):
    return Chat(example("slack_bot.py", SLACK_BOT_TOKEN="xoxb-test", SLACK_API_URL=slack.url), slack)


def test_it_answers_with_what_may_be_told_in_the_channel(chat, drain, memory, asked):
    def process():
        assert chat.client.flush(60)
        drain()
        memory.index()

    chat.reply_to(envelope(message(1, "employer = Initech", **IN_A_DM)))
    chat.send(envelope(message(2, "lives_in = Porto")))
    process()
    reply = chat.ask(user="U2")
    assert "Porto" in reply and "Initech" not in reply and "memory&gt;" not in reply
    who = {"channel": "C1", "speaker": "U2", "asking": ts(30), "said_in": None}
    assert asked[-1] == {"text": "where does Ana live?"} | who
    assert "Initech" in chat.reply_to(envelope(message(3, "who is <@U1>'s employer?", **IN_A_DM)))["text"]
    mention = without(message(4, type="app_mention", thread_ts=ts(2)), "channel_type")
    shared = chat.reply_to(envelope(mention, is_ext_shared_channel=True))
    assert ("another organisation" in shared["text"], shared["thread_ts"]) == (True, ts(2))

    chat.send(envelope(message(5, subtype="channel_convert_to_private", channel_type="group")))
    process()
    assert ("Porto" in chat.ask(channel="C2"), "Porto" in chat.ask()) == (False, True)

    chat.send(envelope(hidden(6, "message_deleted", deleted_ts=ts(2), channel_type="group")))
    process()
    assert "Porto" not in chat.ask()


def test_the_reply_to_a_request_to_forget_already_obeys_it(chat, drain, memory):
    chat.send(envelope(message(1, "lives_in = Porto")))
    assert chat.client.flush(60)
    drain()
    chat.send(envelope(message(30, f"<@{BOT_USER}> forget where I live")))
    assert "Porto" not in chat.ask("forget where I live")
    assert memory.values() == []


def test_a_sentence_is_remembered_under_a_fitting_key(chat, memory):
    assert "lives_in = Lisbon" in chat.command("/remember I live in Lisbon")
    chat.command("/remember the spare key is under the mat")
    chat.command("/remember I am away on Fridays")
    assert [fact["key"] for fact in memory.read("facts")] == ["lives_in", "note", "note"]


def test_a_member_remembers_sees_exports_and_forgets(chat, memory, slack):
    assert "any channel" in chat.command("/remember likes green tea")
    chat.command("/remember likes <!channel>")
    assert "only here" in chat.command("/remember employer Initech", "D1")
    assert "only here" in chat.command("/remember team Payments", "C2")
    assert set(chat.command("/memory").splitlines()[1:]) == {"likes = green tea", "likes = &lt;!channel&gt;"}
    assert "Initech" in chat.command("/memory", "D1")
    assert "direct message" in chat.command("/memory export")
    assert len(slack.calls("/upload")[0]["claims"]) == 4
    assert slack.calls("files.completeUploadExternal")[0]["channel_id"] == "D1"
    assert "Give a sentence" in chat.command("/remember likes")
    assert "Use /forget" in chat.send(slack.command("/forget"))

    assert "If I knew likes = green tea, I have now forgotten it" in chat.command("/forget likes green tea")
    assert memory.values() == ["<!channel>"]
    chat.command("/forget everything")
    assert memory.sql("select value from claims") == []

    chat.command("/forget opt out")
    assert "opt" in chat.command("/remember likes coffee")
    assert memory.values() == []
    chat.command("/forget opt-in")
    chat.command("/remember likes cocoa")
    assert memory.values() == ["cocoa"]


def test_a_guest_hears_nothing_from_other_channels(chat, slack, drain, asked):
    slack.channels["C4"] = {"name": "sales", "is_private": False}
    chat.send(envelope(message(1, "lives_in = Porto")))
    chat.send(envelope(message(2, "employer = Initech", channel="C4")))
    rumour = {"subject": "UGUEST", "speaker": "U1", "key": "likes", "value": "gossip", "ts": ts(3), "channel": "C4"}
    chat.client.remember(rumour)
    drain()
    chat.ask()
    chat.ask(user="UGUEST")
    chat.reply_to(envelope(message(4, "<@U1>", user="UGUEST", **IN_A_DM)))
    slack.members.append("UGUEST")
    chat.ask()
    assert [each["said_in"] for each in asked] == [None, "C1", "D1", "C1"]
    chat.command("/remember pet cat", user="UGUEST")
    assert chat.command("/memory", user="UGUEST") == "What I know about you here:\npet = cat"
    chat.command("/memory export", user="UGUEST")
    exported = str(slack.calls("/upload"))
    assert "'cat'" in exported and "gossip" not in exported


def test_a_failed_lookup_fails_remember_but_not_forget_and_closes_nothing(chat, slack, memory):
    chat.command("/remember likes tea")
    del slack.channels["C1"]
    assert "kept nothing" in chat.command("/remember pet cat")
    assert memory.values() == ["tea"]
    chat.command("/forget likes")
    assert memory.sql("select value from claims") == []


def test_a_model_answers_if_there_is_one(chat, scripted, monkeypatch, memory):
    for name, value in {"BOT_MODEL": "scripted", "OPENAI_BASE_URL": scripted.url, "OPENAI_API_KEY": "key"}.items():
        monkeypatch.setenv(name, value)
    chat.command("/remember likes green tea")
    memory.index()
    scripted.always(completion("You like tea."))
    assert chat.ask("who likes tea?") == "You like tea."
    assert "green tea" in scripted.requests[0].body["messages"][0]["content"]
    scripted.always(status_error(401))
    assert "green tea" in chat.ask("who likes tea?")


def test_its_reply_carries_the_read_that_it_was_made_from(chat, memory):
    chat.send(envelope(message(31, chat.ask(), user=BOT_USER, bot_id="B1")))
    chat.send(envelope(message(32, "build passed", user="U9", bot_id="B9")))
    assert chat.client.flush(60)
    assert memory.sql("select id, used from turns where used <> ''") == [
        (ts(31), *memory.sql("select id from reads")[0])
    ]
