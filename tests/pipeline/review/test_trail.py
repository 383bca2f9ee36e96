import io

import pytest

from conflict.catalogue import CatalogueError
from pipeline import transfer
from pipeline.privacy.erasure import erase_channel, erase_person
from pipeline.review.catalogue import Scope, change_key, extend_catalogue, what_if
from pipeline.review.lessons import review_lesson
from pipeline.review.rulings import RuledMeanwhile, Signature, overrule_verdict
from pipeline.review.trail import trail_page
from storage import tenants, verdicts
from storage.reading import Reader
from tests.memory import Memory, claim, lately
from tests.pipeline.chats import correction
from tests.pipeline.review.test_rulings import LEEDS, MOVE, reading

KIM = Signature("kim", "checked", "t1")
MANY = {"cardinality": "many"}


def trail(memory, channel=None):
    with memory.database.connection() as connection:
        rows, _ = trail_page(Reader.for_channel(connection, memory.tenant, channel))
    return [(row["kind"], row["action"], row["value"], row["actor"], row["token"]) for row in rows]


def spec(memory, key):
    return reading(memory, lambda reader: tenants.catalogue(reader.connection, "default")).spec(key)


@pytest.mark.parametrize(
    "own", ["", "[employer]\nhalf_life_days = 9", "employer = {half_life_days = 9}", "employer.half_life_days = 9"]
)
def test_a_tuned_field_outlasts_a_load_unless_the_file_sets_it(memory, own):
    extend_catalogue(memory.database, "default", own)
    change_key(memory.database, "default", "employer", MANY, KIM)
    for _ in range(2):
        extend_catalogue(memory.database, "default", f'tier.description = "plan"\n{own}', KIM)
    extend_catalogue(memory.database, "default", "", KIM)
    assert (spec(memory, "employer").cardinality, spec(memory, "tier").description) == ("many", "")
    assert spec(memory, "employer").half_life_days != 9
    extend_catalogue(memory.database, "default", '[employer]\ncardinality = "one"', KIM)
    assert spec(memory, "employer").cardinality == "one"
    assert trail(memory)[0] == ("setting", "load", "cardinality = one", "kim", "t1")
    assert ("setting", "tune", "cardinality = many", "kim", "t1") in trail(memory)


def test_what_if_applies_what_was_previewed_once_or_refuses(memory):
    def apply(fields, seen):
        change_key(memory.database, "default", "lives_in", fields, KIM, seen=seen)

    def version():
        return reading(memory, lambda reader: what_if(reader, "lives_in", MANY)).version

    memory.remember(LEEDS, MOVE)
    seen = version()
    with pytest.raises(RuledMeanwhile):
        apply(MANY | {"half_life_days": 5.0}, seen)
    memory.remember(claim("2025-03-01", "Rome"))
    with pytest.raises(RuledMeanwhile):
        apply(MANY, seen)
    with pytest.raises(CatalogueError, match="lives_inn"):
        change_key(memory.database, "default", "lives_inn", MANY, KIM)
    assert trail(memory) == []
    for seen in [version()] * 2:
        apply(MANY, seen)
    assert (memory.values(), len(trail(memory))) == (["Leeds", "Oslo", "Rome"], 1)


def test_what_if_names_the_facts_that_the_night_then_puts_to_sleep(memory):
    memory.remember(claim(lately(60), "Leeds"), claim(lately(5), "Oslo", subject="ben"))
    preview = reading(memory, lambda reader: what_if(reader, "lives_in", {"half_life_days": 10}))
    assert [[row["value"] for row in rows] for rows in (preview.dormant, preview.reweighed)] == [["Leeds"], ["Oslo"]]
    change_key(memory.database, "default", "lives_in", {"half_life_days": 10}, KIM)
    memory.consolidate()
    assert [fact["value"] for fact in memory.read("facts") if fact["dormant"]] == ["Leeds"]


def test_a_preview_in_parts_covers_everyone_once(memory):
    memory.remember(*(each | {"subject": f"U{number}"} for number in range(120) for each in (LEEDS, MOVE)))
    parts, start = [], ""
    while start is not None:
        scope = Scope(start, 70)
        preview = reading(memory, lambda reader, scope=scope: what_if(reader, "lives_in", MANY, scope))
        parts, start = [*parts, preview.changed], preview.next_subject
    assert list(map(len, parts)) == [35, 35, 35, 15]
    whole = reading(memory, lambda reader: what_if(reader, "lives_in", MANY)).changed
    assert [row["id"] for part in parts for row in part] == [row["id"] for row in whole]


@pytest.mark.parametrize(
    "remove", [lambda memory: memory.delete(2, "D1"), lambda memory: erase_person(memory.database, "default", "ana")]
)
def test_a_verdict_is_in_the_trail_of_those_who_see_both_spellings_and_goes_with_one(memory, remove):
    private = {"channel": "D1", "visibility": "dm", "turn": "2"}
    memory.remember(claim("2025-01-01", "New York City", "likes"), claim("2025-02-01", "NYC", "likes", **private))
    (pair,) = reading(memory, lambda reader: verdicts.visible_verdicts(reader.connection, "default", "D1", 9))
    for _ in range(2):
        where = memory.database, "default", "D1", "ana", pair["id"]
        overrule_verdict(*where, KIM, same=True, seen=str(pair["decided_at"]))
    assert (trail(memory), trail(memory, "D1")) == ([], [("verdict", "same", "new york city / nyc", "kim", "t1")])
    remove(memory)
    assert memory.sql("select * from rulings") == []


def test_a_lessons_review_is_in_the_trail_follows_its_channel_and_goes_with_it(memory, drain):
    memory.store(*correction(1))
    drain()
    memory.consolidate()
    (lesson,) = memory.summaries("lesson")
    for _ in range(2):
        reading(memory, lambda reader: review_lesson(reader, lesson["id"], "approved", KIM, seen="waiting"))
    expected = [("lesson", "approved", lesson["title"], "kim", "t1")]
    transfer.load(
        memory.database, "copy", io.BytesIO("\n".join(transfer.exported(memory.database, "default")).encode())
    )
    assert trail(memory) == trail(Memory(memory.database, "copy")) == expected
    memory.report_channel("general", "private")
    assert (trail(memory), trail(memory, "general")) == ([], expected)
    erase_channel(memory.database, "default", "general")
    assert trail(memory, "general") == []
