import io
import json
import os
import sys
from pathlib import Path

import pytest

from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.files import read_claims, read_turns
from pipeline.records.errors import BadRecord, InputError
from pipeline.records.limits import MAX_LINE_BYTES
from pipeline.records.schemas import Deletion, TurnRecord


def line(**fields):
    turn = {"id": "1", "channel": "general", "author": "ana", "ts": "2025-03-01T09:30:00Z", "text": "hi"}
    return json.dumps(turn | fields).encode() + b"\n"


@pytest.fixture
def chat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(content, name="chat.jsonl"):
        Path(name).write_bytes(content)
        return Path(name)

    return write


def test_bom_crlf_blank_lines_nul_and_half_an_emoji_lose_nothing(chat):
    content = b"\xef\xbb\xbf" + line() + b"\n  \n" + line(text="a\0b\ud83d")
    content += line(text="rawNUL").replace(b"NUL", b"\0").rstrip()
    turns = read_turns(chat(content.replace(b"\n", b"\r\n")))
    assert [turn.text for turn in turns] == ["hi", "ab\ufffd", "raw"]


@pytest.mark.parametrize("digits", ["1543572368977428611", "1604021557.012600"])
def test_numeric_ids_keep_every_digit(chat, digits):
    [turn] = read_turns(chat(line().replace(b'"1"', digits.encode())))
    assert turn.id == digits


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"id": "1", "chan\n', "is not valid JSON"),
        (b"[1]\n", "is not a JSON object"),
        (b'{"id": "1", "channel": "c", "author": "a", "text": ""}\n', "ts: is missing"),
        (line(text="cafe").replace(b"cafe", b"caf\xe9"), "is not UTF-8"),
        (line(extra="x" * 3 * MAX_LINE_BYTES), "is longer than the limit"),
        (line(extra=0).replace(b": 0", b": " + b"[" * 300 + b"]" * 300), "is nested more than"),
        (b"[" * 100_000 + b"\n", "is nested more than"),
        (line(deleted="perhaps"), "deleted: should be a valid boolean"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_the_others_are_read(chat, bad, cause):
    first, middle, last = read_turns(chat(line() + bad + line(id="3")))
    assert (first.id, last.id) == ("1", "3")
    assert str(middle).startswith(f"chat.jsonl line 2: {cause}")


def test_a_whole_turn_marked_deleted_is_a_deletion(chat):
    deleted, kept = read_turns(chat(line(deleted=True) + line(text="deleted")))
    assert deleted == Deletion(id="1", channel="general")
    assert isinstance(kept, TurnRecord)


def test_a_turn_with_a_guild_is_not_taken_for_a_discord_export(chat):
    assert [turn.id for turn in read_turns(chat(line(guild={"id": "9"}) + line(id="2"), "chat.json"))] == ["1", "2"]


def test_private_covers_every_line_of_the_channel_even_from_a_pipe(monkeypatch):
    read_end, write_end = os.pipe()
    os.write(write_end, line(channel="C1") + line(channel="C1", channel_name="HR") + line())
    os.close(write_end)
    with io.TextIOWrapper(os.fdopen(read_end, "rb")) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert [turn.visibility for turn in read_turns(Path("-"), Audiences(private=["#hr"]))] == [
            "private",
            "private",
            None,
        ]


def test_an_unknown_private_name_is_refused_before_any_turn(chat):
    with pytest.raises(InputError, match=r"--private genral matches no channel.*general"):
        next(read_turns(chat(line()), Audiences(private=["genral"])))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("chat.jsonl", line().decode().encode("utf-16"), "UTF-16"),
        ("chat.txt", b"Dear all,\nhello\n", "is not JSON Lines"),
        ("chat.json", b'{\n "id": 1\n}', "indented JSON"),
    ],
)
@pytest.mark.parametrize("read", [read_turns, read_claims])
def test_other_formats_are_refused_whole(chat, read, name, content, message):
    with pytest.raises(InputError, match=message):
        next(read(chat(content, name)))


@pytest.mark.parametrize("read", [read_turns, read_claims])
def test_a_missing_file_is_refused(tmp_path, read):
    with pytest.raises(InputError, match="does not exist"):
        next(read(tmp_path / "absent.jsonl"))


def test_claims_keep_numbers_as_written(chat):
    good, bad = read_claims(chat(b'{"subject":"a","key":"python","value":3.10,"ts":"2025-03-01"}\n7\n'))
    assert (good.record.value, good.entry.line) == ("3.10", 1)
    assert bad == BadRecord("chat.jsonl", 2, "is not a JSON object")


def test_a_padded_id_makes_no_public_twin(chat):
    turn, bad = read_turns(chat(line(channel="hr", visibility="private") + line(id="2", channel="hr ")))
    assert (turn.channel, str(bad)) == ("hr", "chat.jsonl line 2: channel: 'hr ' has space around it; remove the space")


def test_public_does_not_overrule_a_line(chat):
    notice, turn = read_turns(chat(line(visibility="private")), Audiences(public=["general"]))
    assert "changes nothing for: general" in notice.text and turn.visibility == "private"
