import json
from datetime import datetime
from pathlib import Path

import pytest

from pipeline.ingest.readers.files import read_turns
from pipeline.ingest.readers.selection import Selection
from pipeline.records.errors import InputError
from storage import late_context
from tests.memory import Memory, turn

SLACK = Path(__file__).parents[3] / "examples/slack-export"
SINCE = datetime.fromisoformat(turn(100)["ts"])
CHAT = [
    turn(1, channel="C1", channel_name="hr", visibility="private"),
    turn(2),
    turn(2, "edited", edited_ts=turn(200)["ts"]),
    turn(100, channel="C1"),
    turn(101),
    {"id": "101", "channel": "general", "deleted": True},
]


@pytest.fixture
def read(tmp_path):
    def items(content, name="chat.jsonl", **selection):
        (tmp_path / name).write_text(content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
        return list(read_turns(tmp_path / name, selection=Selection(**selection)))

    return items


def test_a_trial_obeys_closings_and_deletions_from_outside_its_part(read):
    private, public, deletion = read(CHAT, since=SINCE)
    assert [(each.id, each.visibility) for each in (private, public)] == [("100", "private"), ("101", None)]
    assert deletion.id == "101"
    assert read(CHAT, since=SINCE, channels=["#HR"]) == [private]
    assert read(CHAT, channels=["C1", "general"])[1:3] == read(CHAT)[1:3]


def test_an_export_is_selected_by_a_channels_name():
    whole = list(read_turns(SLACK))
    part = list(read_turns(SLACK, selection=Selection(channels=[whole[0].channel_name])))
    assert part == [each for each in whole if each.channel == whole[0].channel] != whole


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"channels": ["hr", "genral"]}, "--channel genral matches no channel. The channels are: general, hr$"),
        ({"since": SINCE.replace(year=2026)}, "--since leaves no turns .* 2025-01-01T01:41:00Z"),
    ],
)
def test_a_selection_of_nothing_is_refused(read, selection, message):
    with pytest.raises(InputError, match=message):
        read(CHAT, **selection)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "\n",
        "[]",
        "[\n]",
        '{\n"messages": []}',
        "id,channel,author,ts,text\n",
        '{"channel":{"id":"1"},"messages":[]}',
    ],
)
def test_a_file_with_no_turns_is_refused(read, content):
    with pytest.raises(InputError, match="holds no turns"):
        read(content, "chat")


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_named_jsonl_is_read(read, indent):
    *turns, bad = read(json.dumps([*CHAT, 7], indent=indent))
    assert turns == read(CHAT) and bad.cause == "entry 7: is not a JSON object"


def test_a_window_is_read_again_once_its_context_has_come(memory, drain):
    old = [turn(1), turn(2), turn(3, channel="other")]
    trial = [turn(100), turn(200), turn(300, reply_to="1"), turn(400, thread="2"), turn(500, channel="quiet")]
    Memory(memory.database, "another").store(*trial)
    memory.store(*trial)
    drain()
    began = memory.now()
    memory.store(*old, *trial, turn(600))
    late_context.read_again(memory.database, "default", began)
    reopened = memory.sql("select turns.id from turns join windows on windows.id = window_id where state = 'ready'")
    assert sorted(reopened) == [("100",), ("300",), ("400",)]
