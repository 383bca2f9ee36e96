import json
import os

import pytest

from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.files import read_turns
from pipeline.ingest.turns import Stored, store_batch
from pipeline.records.errors import BadRecord, InputError, Notice
from pipeline.records.schemas import TurnRecord

SAVED = 1740821400
LOG = [
    {"role": "developer", "content": "Be brief"},
    {"role": "user", "content": [{"type": "text", "text": "I keep bees"}, {"type": "image_url", "image_url": {}}]},
    {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look", "arguments": '{"q": 1}'}}]},
    {"role": "tool", "name": "look", "content": "12 hives"},
    {"role": "assistant", "content": "Noted"},
]


def said(text, role="user", **more):
    return {"role": role, "content": text} | more


@pytest.fixture
def read(tmp_path):
    def items(content, user="ana", saved=SAVED, kind=TurnRecord, audiences=None):
        (path := tmp_path / "log.jsonl").write_text(content if isinstance(content, str) else json.dumps(content))
        os.utime(path, (saved, saved))
        return [each for each in read_turns(path, audiences, Defaults(user)) if isinstance(each, kind)]

    return items


def test_a_log_is_a_private_thread_and_its_dates_are_announced(read):
    turns = read(LOG)
    assert [(turn.author, turn.role, turn.text) for turn in turns] == [
        ("system", "system", "Be brief"),
        ("ana", "user", "I keep bees"),
        ("assistant", "assistant", 'look({"q": 1})'),
        ("tool", "tool", "12 hives"),
        ("assistant", "assistant", "Noted"),
    ]
    assert {(turn.channel, turn.visibility) for turn in turns} == {("assistant:ana", "private")}
    assert len({turn.thread for turn in turns}) == 1 and turns[-1].reply_to == turns[1].id
    assert "dated 2025-03-01 09:30:00 UTC" in read(LOG, kind=Notice)[-1].text
    assert {turn.visibility for turn in read(LOG, audiences=Audiences(all_public=True))} == {None}


def test_ids_never_change_since_stored_logs_would_be_stored_again(read):
    assert [turn.id for turn in read([said("hi")])] == ["1-cb0a066d4bc5a42f9ae6"]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(LOG, indent=2),
        json.dumps({"model": "m", "messages": LOG}),
        json.dumps({"messages": LOG, "padding": "x" * 2_000_000}),
        json.dumps({"model": "m", "messages": LOG}, indent=1),
        json.dumps([{"messages": LOG}]),
        json.dumps(LOG).replace('}, {"role', '},\n{"role'),
        "\n".join(map(json.dumps, LOG)),
    ],
    ids=range(7),
)
def test_every_shape_gives_the_same_turns(read, content):
    assert read(content) == read(LOG)


def test_a_log_is_stored_once_grows_and_clashes_with_no_other(read, memory):
    def store(*log, **options):
        store_batch(memory.database, "default", read(*log, **options), total := Stored())
        assert not total.clashes
        return total.new

    grown = [*LOG, said("ok"), said("ok")]
    assert [store(LOG), store(LOG, saved=SAVED + 9), store(grown, saved=SAVED + 99)] == [5, 0, 2]
    assert [text for (text,) in memory.sql("select text from turns order by ts")] == [each.text for each in read(grown)]
    assert store(LOG, user="ben") == store([LOG[0], said("I row"), *LOG[2:]]) == 5
    assert store([*LOG[:2], said("Which?", "assistant"), *LOG[3:]]) == 3
    assert store("\n".join(json.dumps({"messages": LOG, "session_id": each}) for each in "ab")) == 10
    assert memory.read("turns") == []


def test_names_and_times_in_the_log_come_first(read):
    log = [LOG[0], said("a", name="U7", timestamp="2024-01-02T03:04:05Z"), said("b", "assistant")]
    turns = read(log)
    assert {(turn.channel, f"{turn.ts:%F %T}") for turn in turns} == {("assistant:U7", "2024-01-02 03:04:05")}
    assert not any("dated" in notice.text for notice in read(log, kind=Notice))
    assert read({"user": "U8", "messages": [said("a")]}, user=None)[0].author == "U8"


def test_a_log_that_names_nobody_needs_an_author(read):
    with pytest.raises(InputError, match="--author"):
        read(LOG, user=None)


def test_a_tools_result_is_not_the_users_word(read):
    assert [turn.text for turn in read([said([{"type": "tool_result", "text": "I live in Oslo"}])])] == [""]


def test_a_bad_message_is_named_and_the_rest_is_read(read):
    lines = f"{json.dumps([said('a'), said('b', 'robot'), said('c')])}\n7\n{json.dumps({'messages': [said('d')]})}"
    assert [turn.text for turn in read(lines)] == ["a", "c", "d"]
    role, shape = read(lines, kind=BadRecord)
    assert (role.line, role.cause[:14], shape.line) == (1, "entry 2: role:", 2)
