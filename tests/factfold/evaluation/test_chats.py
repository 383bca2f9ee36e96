import json
from pathlib import Path

import pytest

from factfold.evaluation.chats import read_chats
from pipeline.records.errors import InputError
from tests.factfold.evaluation.labelled import chat_fields, label
from tests.memory import turn

CHATS = Path(__file__).parents[3] / "evals" / "chats"
YAML_CHAT = """\
id: 007
turns:
  - {id: 1.10, channel: on, author: U1, ts: 2025-03-01T09:30:00Z, thread: null, ends_thread: yes, text: no}
gold:
  - {subject: U1, keys: "*", values: [9:30, NO, 2025-03-01, 010], status: Current, turn: 1.10}
"""


def written(tmp_path, name, text):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def test_yaml_scalars_stay_as_typed(tmp_path):
    (chat,) = read_chats(written(tmp_path, "chats.yml", YAML_CHAT))
    (said,) = chat.turns
    assert (chat.id, said.id, said.channel, said.text, said.thread) == ("007", "1.10", "on", "no", None)
    assert said.ends_thread and chat.ended_at.isoformat() == "2025-03-01T09:30:00+00:00"
    assert (chat.gold[0].keys, chat.gold[0].values) == (("*",), ("9:30", "NO", "2025-03-01", "010"))


def test_lines_lists_and_documents_give_the_same_chats(tmp_path):
    one, other = (json.dumps(chat_fields(label("pet", "cat"), id=name)) for name in "ab")
    lines = read_chats(written(tmp_path, "chats.jsonl", f"\ufeff{one}\r\n\r\n{other}"))
    assert [chat.id for chat in lines] == ["a", "b"]
    assert read_chats(written(tmp_path, "list.yaml", f"- {one}\n- {other}\n")) == lines
    assert read_chats(written(tmp_path, "documents.yaml", f"{one}\n---\n{other}\n---\n")) == lines


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (chat_fields(label("pet", "cat", "true")), "line 2, chat a-chat: gold.0.status: should be 'current'"),
        (chat_fields(label("pet", "cat", turn="9")), "no turn has the id 9"),
        (chat_fields(label("pet", "cat", subject="Ana")), "Ana is not an author's id"),
        (chat_fields(label("pet", "cat") | {"values": []}), "gold.0.values: must not be empty"),
        (chat_fields(turns=[turn(1), turn(1)]), "two turns have the id 1"),
        (chat_fields(turns=[turn(1, ts="soon")]), "turns.0.ts: 'soon' is not a time"),
        (chat_fields(id="first"), "an earlier chat has the same id"),
        ([], "line 2: is not a chat"),
    ],
)
def test_a_bad_chat_is_named_with_its_cause(tmp_path, second, message):
    path = written(tmp_path, "chats.jsonl", f"{json.dumps(chat_fields(id='first'))}\n{json.dumps(second)}\n")
    with pytest.raises(InputError, match=message):
        read_chats(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("chats.jsonl", "\n{oops", "chats.jsonl line 2: is not valid JSON"),
        ("chats.jsonl", "", "holds no chats"),
        ("chats.jsonl", "{}".encode("utf-16"), "is not UTF-8"),
        ("chats.yaml", YAML_CHAT.replace('"*"', "*"), "chats.yaml line 5: is not valid YAML.*Quote"),
    ],
)
def test_a_bad_file_is_refused_whole(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_chats(written(tmp_path, name, text))


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("text: see ticket #42", "line 6: text: YAML drops '#42'"),
        ("text: we are\n      number # 1", "line 7: text: YAML drops '# 1'"),
        ("text: #1 fan", "text: YAML drops '#1 fan'"),
        ("text: hi\n    author_name: Ana #2", "line 7: author_name: YAML drops '#2'"),
        ('text: "see #42" # a comment\n    role: user # another', None),
        ("text: |-\n      see #42\n    # a comment", None),
    ],
)
def test_text_that_yaml_would_cut_is_refused(tmp_path, typed, message):
    chat = f"id: a\ngold: []\nturns: # all\n  - <<: {json.dumps(turn(1))}\n    id: 2\n    {typed}\n"
    path = written(tmp_path, "chats.yaml", chat)
    if message:
        with pytest.raises(InputError, match=message):
            read_chats(path)
    else:
        assert read_chats(path)[0].turns[0].text == "see #42"


def test_the_held_out_chats_share_no_sentence_or_name_with_the_development_ones():
    def wording(name):
        turns = [turn for chat in read_chats(CHATS / name) for turn in chat.turns]
        return {turn.text for turn in turns if len(turn.text) > 20} | {turn.author_name for turn in turns}

    assert not wording("dev.jsonl") & wording("heldout.jsonl")
