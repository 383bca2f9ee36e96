import json

import pytest

from pipeline.ingest.claims import Remembered, remember_batch
from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.files import FileClaim, read_claims
from pipeline.records.errors import BadRecord, InputError, Notice
from tests.memory import lately


def remembered(text, **more):
    created = {"created_at": "2025-03-01T01:30:00.5-08:00", "updated_at": None}
    return {"id": "5f0c", "memory": text, "hash": "9a", "metadata": None, "user_id": "ana"} | created | more


TWO = [remembered("Keeps bees"), remembered("Rows", user_id="ben", updated_at="2025-04-01T02:00:00-07:00")]


@pytest.fixture
def read(tmp_path):
    def items(content, user=None, kind=FileClaim):
        (path := tmp_path / "mem0.json").write_text(content if isinstance(content, str) else json.dumps(content))
        found = [each for each in read_claims(path, Defaults(user)) if isinstance(each, kind)]
        return [each.record if kind is FileClaim else str(each) for each in found]

    return items


@pytest.mark.parametrize(
    "content",
    [
        TWO,
        {"results": TWO, "relations": []},
        {"memories": TWO},
        json.dumps({"count": 2, "next": None, "results": TWO}, indent=2),
        json.dumps({"results": {"results": TWO}}, indent=2),
        [{"next": "page 2", "results": TWO[:1]}, {"next": None, "results": TWO[1:]}],
        "\n".join(json.dumps({"results": page}) for page in ([], TWO[:1], TWO[1:])),
        "\n".join(map(json.dumps, TWO)),
        json.dumps(TWO).replace("_id", "Id").replace("_at", "At"),
    ],
    ids=range(9),
)
def test_every_shape_keeps_its_users_and_dates(read, content):
    assert [(each.subject, each.value, f"{each.valid_from:%F %R}", f"{each.ts:%F %R}") for each in read(content)] == [
        ("ana", "Keeps bees", "2025-03-01 09:30", "2025-03-01 09:30"),
        ("ben", "Rows", "2025-03-01 09:30", "2025-04-01 09:00"),
    ]
    assert read(content, kind=Notice | BadRecord) == []


def test_no_memory_is_cut_or_displaced_and_each_is_found(read, memory):
    long = "Steps for the kiln: " + " ".join(f"step{number}" for number in range(1500))
    texts = ["Lives in Leeds", "Lives in York", "User is vegetarian", "User is not vegetarian", long]
    claims = read([remembered(text, created_at=f"{lately(9 - day)}T00:00:00Z") for day, text in enumerate(texts)])
    for _ in range(2):
        remember_batch(memory.database, "default", claims, Remembered())
    memory.consolidate()
    assert sorted(memory.statuses()) == sorted((text, "current") for text in texts)
    assert memory.totals()["claims"] == len(texts)
    for text in texts:
        assert any(text[:20] in found for found in memory.found(text[:20]))
        assert text[:20] in memory.context(text[:20]).text


def test_whose_memory_it_is(read):
    nobodys = remembered("a", user_id=None)
    owned = [nobodys | {"agent_id": "helper", "run_id": "r"}, nobodys | {"run_id": "r"}, remembered("a", agent_id="x")]
    assert [each.subject for each in read(owned)] == ["agent:helper", "run:r", "ana"]
    assert [each.subject for each in read([nobodys, *TWO], user="cy")] == ["cy", "ana", "ben"]
    assert read([nobodys], kind=BadRecord)[0].endswith("entry 1: has no user_id; say whose memory it is with --subject")


def test_expiry_and_private_metadata_are_obeyed(read):
    (claim,) = read([remembered("a", expiration_date="2025-06-01", metadata={"private": True})])
    assert (f"{claim.valid_to:%F %R}", claim.channel, claim.visibility) == (
        "2025-06-01 23:59",
        "assistant:ana",
        "private",
    )


def test_what_is_not_stored_is_said(read):
    page = {"next": "page 2", "results": [remembered("a", categories=["food"])], "relations": [{"source": "ana"}]}
    for content in (page, json.dumps(page, indent=2)):
        unstored, more = read(content, kind=Notice)
        assert unstored.endswith("categories, relations.") and "remaining pages" in more


def test_no_date_is_invented_and_no_memories_are_no_success(read):
    assert read([remembered("a", created_at=None)], kind=BadRecord)[0].endswith("created_at: is missing")
    with pytest.raises(InputError, match="holds no claims"):
        read({"results": []})
