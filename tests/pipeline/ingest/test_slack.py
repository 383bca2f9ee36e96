import json
import zipfile
from pathlib import Path

import pytest

from pipeline.ingest.readers import export_files
from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.files import read_turns
from pipeline.records.errors import InputError, Notice
from pipeline.records.schemas import Deletion, TurnRecord

LISTS = {
    "users.json": [
        {"id": "U1", "name": "ana", "tz": "Europe/Oslo", "profile": {"display_name": "", "real_name": "Ana Berg"}},
        {"id": "U2", "name": "ben", "tz": None, "deleted": True, "profile": {"fields": []}},
    ],
    "channels.json": [{"id": "C1", "name": "general"}],
}
DAY = "general/2025-03-01.json"
ROOT, REPLY, LATER = "1740821400.000100", "1740821460.000200", "1740921460.000300"


def message(**fields):
    return {"type": "message", "user": "U1", "text": "hi", "ts": ROOT} | fields


def encoded(content):
    return content if isinstance(content, bytes) else json.dumps(content, indent=1).encode()


@pytest.fixture
def read(tmp_path):
    def read_folder(files, **options):
        for name, content in (LISTS | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(encoded(content))
        return list(read_turns(tmp_path, **options))

    return read_folder


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, encoded(content))
    return path


def test_a_message_has_the_ids_of_the_live_event(read):
    [turn] = read({DAY: [message(edited={"ts": REPLY}), message(subtype="channel_join")]})
    assert (turn.channel, turn.channel_name, turn.id, turn.visibility) == ("C1", "general", ROOT, None)
    assert (turn.author, turn.author_name, turn.timezone, turn.role) == ("U1", "Ana Berg", "Europe/Oslo", "user")
    assert turn.edited_ts > turn.ts


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("<#C1|> <#C9|old> <!here> <!subteam^S1|@ops>", "#general #old @here @ops"),
        ("<https://a.example|docs> <http://a.example|a.example>", "docs (https://a.example) a.example"),
        ("<mailto:a@b.example|a@b.example> <tel:555|555>", "a@b.example 555"),
        ("<!date^1740821400^{date}|March 1>", "March 1"),
        ("&lt;@U1&gt; &amp;lt; &copy;", "<@U1> &lt; &copy;"),
        ("<https://files.example/a.png?t=xoxe-12-ab>", "https://files.example/a.png"),
        ("a\0 \ud83dA \ude00 🎸 \\ud83d", "a \ufffdA \ufffd 🎸 \\ud83d"),
        ("<b>bold</b>", "<b>bold</b>"),
        ("🎸" * 20_000, "🎸" * 20_000),
    ],
    ids=range(9),
)
def test_markup_becomes_readable(read, raw, text):
    [turn] = read({DAY: [message(text=raw)]})
    assert (turn.text, turn.mentions) == (text, None)


def test_mentions_map_ids_to_the_names_in_the_text(read):
    [turn] = read({DAY: [message(text="<@U1|old> <@U2> <@W3|guest>")]})
    assert turn.text == "@Ana Berg @ben @guest"
    assert turn.mentions == {"U1": "Ana Berg", "U2": "ben", "W3": "guest"}


def test_a_thread_ends_on_its_latest_reply_in_a_later_file(read):
    turns = read(
        {
            DAY: [message(thread_ts=ROOT, latest_reply=LATER), message(ts=REPLY, thread_ts=ROOT)],
            "general/2025-03-02.json": [message(ts=LATER, thread_ts=ROOT, subtype="thread_broadcast")],
        }
    )
    assert [(turn.thread, turn.ends_thread) for turn in turns] == [(None, False), (ROOT, False), (ROOT, True)]


def test_only_bots_speak_through_attachments(read):
    attachments = [{"title": "Build 7", "text": "passed"}, {"is_share": True, "text": "I am vegan"}]
    person, bot, app = read(
        {
            DAY: [
                message(text="", attachments=attachments, bot_id=None),
                message(text="", attachments=attachments, subtype="bot_message", user=None, bot_id="B1"),
                message(text="", user="U9", bot_id="B2", blocks=[{"type": "section", "text": {"text": "Done"}}]),
            ]
        }
    )
    assert (person.role, person.text) == ("user", "")
    assert (bot.role, bot.author, bot.text) == ("assistant", "B1", "Build 7\npassed")
    assert (app.role, app.author, app.text) == ("assistant", "U9", "Done")


def test_old_file_messages_lose_slacks_sentence(read):
    upload = "<@U1|ana> uploaded a file: <https://files.example/1|Plan>"
    turns = read(
        {
            DAY: [
                message(subtype="file_share", text=upload + " and commented: my plan"),
                message(subtype="file_share", text=upload),
                message(subtype="file_comment", user=None, comment={"user": "U2", "comment": "nice"}),
            ]
        }
    )
    assert [(turn.author, turn.text) for turn in turns] == [("U1", "my plan"), ("U1", "[file: Plan]"), ("U2", "nice")]


def test_the_edit_log_gives_revisions_and_deletions(read):
    change = message(subtype="message_changed", ts=REPLY, original_ts=ROOT, previous={"text": "hi"})
    revision, deleted, tombstone = read(
        {
            DAY: [
                change,
                change | {"text": "hello"},
                message(subtype="message_deleted", ts=LATER, original_ts=ROOT),
                message(subtype="tombstone", user="USLACKBOT"),
            ]
        }
    )
    assert (revision.id, revision.text) == (ROOT, "hello")
    assert revision.edited_ts > revision.ts
    assert deleted == tombstone == Deletion(id=ROOT, channel="C1")


def test_visibility_comes_from_the_lists(read):
    files = {f"{folder}/2025-03-01.json": [message()] for folder in ("general", "hr", "mpdm-a-b", "D1", "stray")}
    files["groups.json"] = [{"id": "G1", "name": "hr"}]
    files["mpims.json"] = [{"id": "G2", "name": "mpdm-a-b"}]
    files["dms.json"] = [{"id": "D1", "members": ["U1", "U2"]}]
    notice, *turns = read(files | {"lists.json": [""]}, audiences=Audiences(private=["#general", "D1"]))
    assert isinstance(notice, Notice) and "stray" in notice.text
    audiences = {turn.channel: turn.visibility for turn in turns}
    assert audiences == {"C1": "private", "G1": "private", "G2": "dm", "D1": "dm", "stray": "private"}


def test_an_unlisted_folder_can_be_published_but_no_channel_that_a_list_closes(read):
    flags = ("is_private", "is_group", "is_im", "is_mpim")
    files = {f"{folder}/2025-03-01.json": [message()] for folder in (*flags, "stray")}
    files["channels.json"] = [{"id": flag, flag: True} for flag in flags]
    turns = read(files, audiences=Audiences(all_public=True))
    assert [turn.visibility for turn in turns] == ["private", "dm", "dm", "private", None]


def test_a_listed_name_finds_its_folder_despite_nul(read):
    [turn] = read({"channels.json": [{"id": "C1", "name": "general\0"}], DAY: [message()]})
    assert (turn.channel, turn.channel_name) == ("C1", "general")


def test_each_grid_workspace_has_its_own_channels(read):
    files = {"org_users.json": [{"id": "W1", "name": "wen"}]}
    for team, channel in (("a", "C7"), ("b", "C8")):
        files[f"teams/{team}/channels.json"] = [{"id": channel, "name": "general"}]
        files[f"teams/{team}/{DAY}"] = [message(user="W1")]
    assert [(turn.channel, turn.author_name) for turn in read(files)] == [("C7", "wen"), ("C8", "wen")]


def test_bad_files_and_entries_are_named_and_the_rest_is_read(read):
    broken, deep, not_array, bad_entry, turn = read(
        {
            DAY: b'[\n{"ts":\n oops',
            "general/2025-03-02.json": b"[" * 100_000,
            "general/2025-03-03.json": {"ok": False},
            "general/2025-03-04.json": [message(ts="soon"), message()],
        }
    )
    assert "2025-03-01.json line 3: is not valid JSON" in str(broken)
    assert "nested more than" in deep.cause
    assert not_array.cause == "is not a JSON array"
    assert "2025-03-04.json: entry 1: ts:" in str(bad_entry)
    assert turn.id == ROOT


def test_a_corrupt_channel_list_is_refused(read):
    with pytest.raises(InputError, match=r"channels\.json line 1"):
        read({"channels.json": b"[{", DAY: [message()]})


def test_a_zip_may_be_wrapped_and_lack_the_utf8_flag(tmp_path):
    files = {"top/channels.json": [{"id": "C1", "name": "café"}], "top/cafXX/2025-03-01.json": [message()]}
    path = zipped(tmp_path / "export.zip", files | {"__MACOSX/top/._channels.json": b"\0\5"})
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert [turn.channel for turn in read_turns(path)] == ["C1"]


@pytest.mark.parametrize("limit", ["MAX_ZIP_BYTES", "MAX_ZIP_MEMBER_BYTES"])
def test_a_zip_past_a_limit_is_refused_at_once(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(export_files, limit, 1000)
    with pytest.raises(InputError, match="unpacks to"):
        next(read_turns(zipped(tmp_path / "export.zip", LISTS | {DAY: [message()] * 50})))


def test_a_cut_zip_is_refused(tmp_path):
    path = zipped(tmp_path / "export.zip", LISTS)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="incomplete ZIP"):
        next(read_turns(path))


def test_the_sample_export_reads_cleanly():
    items = list(read_turns(Path(__file__).parents[3] / "examples" / "slack-export"))
    assert [type(item) for item in items] == [TurnRecord] * 24


def test_an_edit_of_blocks_alone_is_a_revision(read):
    before, after = (message(text="", blocks=[{"type": "markdown", "text": words}]) for words in ("one", "two"))
    [turn] = read({DAY: [message(subtype="message_changed", ts=REPLY, message=after, previous_message=before)]})
    assert (turn.id, turn.text) == (ROOT, "two")


@pytest.mark.parametrize("name", ["general/messages.json", "general.json", "C1.json"])
def test_a_channel_may_be_one_file(read, name):
    others = ("general/canvas_in_the_conversation.json", "general/F0123ABCD-a.json", "general/attachments/a.json")
    files = {each: [message(text="not chat")] for each in others} | {"integration_logs.json": [{"date": "1"}]}
    assert [(turn.channel, turn.text) for turn in read(files | {name: [message()]})] == [("C1", "hi")]


def test_slackdumps_dump_is_read_with_its_threads_and_an_unlisted_one_is_private(read):
    root = message(slackdump_thread_replies=[{"ts": "soon"}, message(ts=REPLY, thread_ts=ROOT)])
    files = {"dump.json": {"channel_id": "C1", "messages": [root]}, "G7.json": {"messages": [message()]}}
    _, unlisted, first, bad, reply = read(files)
    assert (unlisted.channel, unlisted.visibility) == ("G7", "private")
    assert [(turn.channel, turn.thread, turn.visibility) for turn in (first, reply)] == [
        ("C1", None, None),
        ("C1", ROOT, None),
    ]
    assert "dump.json: reply 1" in str(bad)


@pytest.mark.parametrize(("name", "folder"), [("ガイド", "ｶﾞｲﾄﾞ"), ("ｑａ", "qa"), ("general", "General")])
def test_a_folder_finds_its_channel_in_another_width_or_case(read, name, folder):
    [turn] = read({"channels.json": [{"id": "C1", "name": name}], f"{folder}/2025-03-01.json": [message()]})
    assert (turn.channel, turn.channel_name, turn.visibility) == ("C1", name, None)


def test_a_look_alike_of_a_channel_that_has_its_own_folder_is_not_published(read):
    _, *turns = read({DAY: [message()], "ｇeneral/2025-03-01.json": [message()]})
    assert [(turn.channel, turn.visibility) for turn in turns] == [("C1", None), ("ｇeneral", "private")]
