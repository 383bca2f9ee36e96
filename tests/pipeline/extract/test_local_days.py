"""Which day is meant, and which is shown."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from evals.scripted_model import claims, default_script, proposal
from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.files import read_turns
from pipeline.ingest.turns import Stored, store_batch
from pipeline.read.lines import day_in_words
from pipeline.records.schemas import TurnRecord
from pipeline.text.zones import zone_named
from storage import tenants
from tests.memory import claim, lately, turn

INPUTS = Path(__file__).with_name("inputs")
MOVED = "I moved to Denver yesterday."
YESTERDAY = day_in_words(datetime.fromisoformat(lately(1)))
IN_UTC, IN_TOKYO, IN_LOS_ANGELES = "2025-01-09T00", "2025-01-08T15", "2025-01-08T08"


def store_file(memory, name):
    records = [each for each in read_turns(INPUTS / name, Audiences(all_public=True)) if isinstance(each, TurnRecord)]
    store_batch(memory.database, memory.tenant, records, Stored())


def set_zone(memory, name):
    with memory.database.connection() as connection:
        tenants.set_timezone(connection, memory.tenant, name)


def moved(**more):
    return turn(99, MOVED, ts="2025-01-10T03:00:00Z") | more


def move_began(memory, **options):
    (fact,) = memory.read("facts", key="lives_in", **options)
    return f"{fact['valid_from']:%Y-%m-%dT%H}"


@pytest.fixture(autouse=True)
def reads_the_move(scripted):
    def respond(request):
        found = [
            proposal(n, "lives_in", "Denver", MOVED, since="yesterday") for n, t in request.turns.items() if t == MOVED
        ]
        usual = json.loads(default_script(request).body["choices"][0]["message"]["content"])["claims"]
        return claims(*found, *usual)

    scripted.respond = respond


@pytest.mark.parametrize(
    ("name", "hours"),
    [
        ("Asia/Tokyo", 9),
        ("UTC+8", 8),
        ("gmt -5", -5),
        ("UTC+05:30", 5.5),
        ("PST", -7),
        ("New York time", -4),
        ("Etc/GMT+5", -5),
    ],
)
def test_zones_by_name(name, hours):
    assert datetime(2026, 7, 1, tzinfo=zone_named(name)).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize("name", ["", "IST", "UTC+99", "../etc", "all over the place"])
def test_no_zone_is_guessed(name):
    assert zone_named(name) is None


@pytest.mark.parametrize(
    ("earlier", "own", "began"),
    [
        ({}, {}, IN_LOS_ANGELES),
        ({}, {"ts": "2025-01-10T03:00:00+00:00"}, IN_LOS_ANGELES),
        ({}, {"ts": "2025-01-10T12:00:00+09:00"}, IN_TOKYO),
        ({}, {"ts": "2025-01-10T12:00:00+09:00", "timezone": "UTC"}, IN_UTC),
        ({"timezone": "UTC"}, {"ts": "2025-01-10T12:00:00+09:00"}, IN_TOKYO),
        ({"timezone": "Asia/Tokyo"}, {}, IN_TOKYO),
        ({"text": "timezone = JST"}, {}, IN_TOKYO),
        ({"text": "timezone = all over the place"}, {}, IN_LOS_ANGELES),
        ({"ts": "2025-01-01T09:00:00+09:00"}, {}, IN_LOS_ANGELES),
        ({"timezone": "Asia/Tokyo", "author": "ben"}, {}, IN_LOS_ANGELES),
        ({"timezone": "Asia/Tokyo", "text": "timezone = JST", "visibility": "dm"}, {}, IN_LOS_ANGELES),
        ({"timezone": "Asia/Tokyo", "text": "timezone = JST", "ts": "2025-02-01T00:00:00Z"}, {}, IN_LOS_ANGELES),
    ],
)
def test_the_turn_then_the_person_then_the_tenant(memory, drain, earlier, own, began):
    memory.store(turn(1, channel="a") | earlier, moved(**own))
    set_zone(memory, "America/Los_Angeles")
    drain()
    assert move_began(memory) == began


def test_a_discord_export_keeps_its_offset(memory, drain):
    store_file(memory, "discord-offset-and-deleted-user.json")
    drain()
    assert memory.sql("select valid_from from claims") == [(datetime(2026, 12, 9, 8, tzinfo=UTC),)]


def test_a_zone_that_is_read_late_gives_the_same_day(memory, drain):
    memory.store(moved())
    drain()
    assert move_began(memory) == IN_UTC
    memory.store(turn(1, "timezone = Asia/Tokyo", channel="a"))
    drain()
    assert move_began(memory) == IN_TOKYO


def test_a_zone_in_the_same_window_counts_after_one_more_call(memory, drain, scripted):
    scripted.always(
        claims(proposal(1, "timezone", "JST", "JST"), proposal(2, "lives_in", "Denver", MOVED, since="yesterday"))
    )
    memory.store(turn(1, "I'm on JST", ts="2025-01-10T02:59:00Z"), moved())
    drain()
    assert (move_began(memory), len(scripted.requests)) == (IN_TOKYO, 2)


@pytest.mark.parametrize("telling", [{"timezone": "Asia/Tokyo"}, {"text": "timezone = JST"}])
@pytest.mark.parametrize(
    "remove", [lambda memory: memory.delete(1, "a"), lambda memory: memory.report_channel("a", "private")]
)
def test_the_turn_that_tells_the_zone_is_a_source_but_no_evidence(memory, drain, telling, remove):
    memory.store(turn(1, channel="a") | telling, moved())
    drain()
    assert [fact["sources"] for fact in memory.read("facts", key="lives_in")] == [[{"channel": "general", "id": "99"}]]
    remove(memory)
    drain()
    assert move_began(memory) == IN_UTC


def test_context_shows_the_turns_own_day(memory, drain):
    store_file(memory, "local-date-shown.jsonl")
    drain()
    assert "#c, Thu 10 Dec 2026:" in memory.context("boiler").text


def test_a_facts_dates_are_shown_in_the_tenants_zone(memory, drain, scripted):
    scripted.always(claims(proposal(1, "lives_in", "Oslo", "Oslo", since="from March 2099", tense="future")))
    memory.store(turn(1, "Oslo from March 2099", ts=f"{lately(2)}T23:30:00Z"))
    set_zone(memory, "Asia/Shanghai")
    drain()
    assert "Oslo (from 2099-03-01)" in memory.profile()
    block = memory.context("Oslo", kinds=["fact"])
    assert f"{YESTERDAY}:\n- ana, lives in: Oslo (from 2099-03-01)" in block.text


def test_a_plain_date_is_the_same_day_everywhere(memory):
    memory.remember(claim(lately(1), "Oslo", valid_to="2099-03-01"))
    set_zone(memory, "America/Los_Angeles")
    assert f"{YESTERDAY}:\n- ana, lives in: Oslo (until 2099-03-01)" in memory.context("Oslo").text
