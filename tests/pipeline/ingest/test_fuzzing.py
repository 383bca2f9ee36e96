"""Damaged files give records, named faults or one refusal, and what they give can be stored."""

import csv
import io
import json
import random
import shutil
import zipfile
from pathlib import Path

import pytest

from pipeline.ingest.claims import Remembered, remember_batch
from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.files import FileClaim, read_claims, read_turns
from pipeline.ingest.turns import Stored, store_batch
from pipeline.records.errors import BadRecord, InputError
from pipeline.records.schemas import ClaimRecord, Deletion, TurnRecord
from pipeline.transfer import load
from tests.memory import Memory, claim, turn

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
ODD = [
    None,
    True,
    -1,
    1e400,
    10**30,
    "",
    " ",
    "\0",
    "\ud83d",
    "x" * 300,
    "0001-01-01T00:00:00+23:59",
    [],
    [[]],
    {},
    {"id": {}},
]
AUTHOR = {"id": "1", "name": "ana", "nickname": "Ana", "isBot": False, "roles": [{"id": "5", "name": "mods"}]}
MESSAGE = {
    "id": "9",
    "type": "Reply",
    "timestamp": "2025-01-01T00:00:00+00:00",
    "timestampEdited": None,
    "content": "hi <@1>",
}
DISCORD = {
    "guild": {"id": "7"},
    "channel": {"id": "8", "type": "GuildPublicThread", "categoryId": "6", "category": "general", "name": "plans"},
    "messages": [
        MESSAGE
        | {"author": AUTHOR, "mentions": [AUTHOR], "reference": {"messageId": "3"}, "embeds": [], "attachments": []}
    ],
}


def with_odd_value(value, chance):
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice(ODD)
    place = chance.choice(list(value)) if isinstance(value, dict) else chance.randrange(len(value))
    changed = value.copy()
    changed[place] = with_odd_value(value[place], chance)
    return changed


def with_odd_bytes(data, chance):
    start = chance.randrange(len(data))
    end = chance.choice([start, start + 1, start + chance.randrange(40), len(data)])
    return (
        data[:start]
        + chance.choice([b"", b"\xff", b"\0", b'"', b"{", b"[" * 3000, b"\r", chance.randbytes(4)])
        + data[end:]
    )


def damaged(documents, chance):
    documents = list(documents)
    place = chance.randrange(len(documents))
    if by_value := chance.random() < 0.7:
        documents[place] = with_odd_value(documents[place], chance)
    data = "\n".join(map(json.dumps, documents)).encode()
    return data if by_value else with_odd_bytes(data, chance)


def slack(folder, chance):
    shutil.copytree(ROOT / "examples/slack-export", folder)
    file = chance.choice(sorted(folder.rglob("*.json")))
    file.write_bytes(damaged([json.loads(file.read_bytes())], chance))
    return read_turns(folder)


def zipped(path, chance):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted((ROOT / "examples/slack-export").rglob("*.json")):
            archive.writestr(
                zipfile.ZipInfo(str(file.relative_to(ROOT / "examples"))), file.read_bytes(), zipfile.ZIP_DEFLATED
            )
    data = bytearray(path.read_bytes())
    for _ in range(3):
        data[chance.randrange(len(data))] = chance.randrange(256)
    path.write_bytes(data)
    return read_turns(path)


def spreadsheet(path, chance):
    rows = [list(turn(1)), *([*turn(number, 'a "b"\nc', ts="14/3/25 9:30").values()] for number in range(3))]
    chance.choice(rows)[chance.randrange(5)] = chance.choice([*ODD, "1.2E+17", "3/4/25", "99999", "31 Feb 2025 25:61"])
    csv.writer(text := io.StringIO(), delimiter=chance.choice(",;\t")).writerows(rows)
    data = text.getvalue().encode(chance.choice(["utf-8", "utf-16"]), "surrogatepass")
    path.write_bytes(with_odd_bytes(data, chance) if chance.random() < 0.5 else data)
    return read_turns(path)


def log_in(path):
    return read_turns(path, defaults=Defaults("ana"))


def claims_in(path):
    return (each.record if isinstance(each, FileClaim) else each for each in read_claims(path))


def of_documents(read, *documents):
    return lambda path, chance: (path.write_bytes(damaged(documents, chance)), read(path))[1]


WHOLE_TURN = turn(
    2, thread="1", timezone="Asia/Tokyo", mentions={"ben": "Ben"}, visibility="dm", edited_ts="2025-02-01"
)
WHOLE_CLAIM = claim(
    "2025-01-02", "York", op="correct", target="Leeds", valid_from="2024-01-01", valid_to="2026-01-01", confidence=1
)
LOG = [
    {"role": "user", "name": "ben", "content": [{"type": "text", "text": "hi"}], "timestamp": 1740821400},
    {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
    {"role": "user", "content": "thanks"},
]
MEMORY = {"memory": "Keeps bees", "user_id": "ana", "created_at": "2025-01-01T00:00:00-08:00", "metadata": {"a": 1}}
MEMORIES = [MEMORY, MEMORY | {"memory": "Rows", "updated_at": "2025-02-01T00:00:00", "expiration_date": "2030-01-01"}]
RECORDS = (TurnRecord, Deletion, ClaimRecord)
READERS = {
    "slack": slack,
    "zip": zipped,
    "discord": of_documents(read_turns, DISCORD),
    "turns": of_documents(read_turns, turn(1), WHOLE_TURN, {"id": "1", "channel": "general", "deleted": True}),
    "csv": spreadsheet,
    "array": of_documents(read_turns, [turn(1), WHOLE_TURN]),
    "log": of_documents(log_in, LOG),
    "logs": of_documents(log_in, {"messages": LOG, "user": "cy", "created": 1740821400}, LOG),
    "mem0": of_documents(claims_in, {"results": MEMORIES, "next": None}),
    "claims": of_documents(claims_in, claim("2025-01-01", "Leeds"), WHOLE_CLAIM),
}


@pytest.fixture
def seeds(request):
    return range(4 * request.config.getoption("--fuzz-examples"))


@pytest.mark.parametrize("kind", READERS)
def test_a_fuzzed_file_is_refused_or_has_every_good_record_stored(memory, tmp_path, seeds, kind):
    with_records = with_faults = 0
    for seed in seeds:
        try:
            found = list(READERS[kind](tmp_path / str(seed), random.Random(seed)))
        except InputError:
            with_faults += 1
            continue
        tenant = Memory(memory.database, str(seed))
        turns, deletions, claims = ([each for each in found if isinstance(each, kind)] for kind in RECORDS)
        store_batch(memory.database, tenant.tenant, [*turns, *deletions], Stored())
        remember_batch(memory.database, tenant.tenant, claims, Remembered())
        expected = {(each.channel, each.id) for each in turns} - {(each.channel, each.id) for each in deletions}
        assert set(memory.sql("select channel, id from turns where tenant = %s", tenant.tenant)) == expected, seed
        assert tenant.totals()["claims"] == len(claims), seed
        with_records += bool(turns or claims)
        with_faults += any(isinstance(each, BadRecord) for each in found)
    assert min(with_records, with_faults) >= len(seeds) / 10


def test_fuzzed_exports(memory, tmp_path, seeds):
    lines = list(map(json.loads, (ROOT / "tests/releases/1/export.jsonl").read_bytes().splitlines()))
    refused = []
    for seed in seeds[::2]:
        (tmp_path / "export").write_bytes(damaged(lines, random.Random(seed)))
        try:
            with (tmp_path / "export").open("rb") as stream:
                load(memory.database, str(seed), stream)
        except InputError:
            refused.append(str(seed))
    assert refused and not memory.sql("select 1 from tenants where id = any(%s)", refused)
