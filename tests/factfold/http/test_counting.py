"""The conflict log over every granted audience, and its counts: over HTTP and in SQL."""

from collections import Counter

import psycopg
import pytest

from evals.scripted_model import claims, proposal
from pipeline.privacy.erasure import erase_person
from storage import tokens
from storage.tokens import Scope
from tests.memory import Memory, claim, turn


@pytest.fixture
def filled(memory):
    """Two public conflicts, and three in DMs. Each DM's overlay also hides or repeats a public one."""
    memory.remember(*(claim(f"2025-0{month}-01", city) for month, city in ((1, "Leeds"), (3, "Oslo"), (5, "Bonn"))))
    memory.remember(claim("2025-02-01", "Zanzibar", channel="D1", visibility="dm"))
    zones = {"subject": "cy", "key": "timezone", "channel": "D2", "visibility": "dm"}
    memory.remember(claim("2025-01-01", "UTC", **zones), claim("2025-01-09", "CET", **zones))
    Memory(memory.database, "other").remember(claim("2025-01-01", "Quito"), claim("2025-01-02", "Lima"))
    return memory


@pytest.fixture
def login(memory, database_url):
    def opened(channels, setting="factfold.all_audiences = on"):
        with memory.database.connection() as connection:
            issued = tokens.create(connection, "default", [Scope.SQL], channels)
        reader = psycopg.connect(database_url, user=issued.sql_role, password=issued.token, autocommit=True)
        reader.execute(f"set {setting}")
        return reader

    return opened


def conflicts(api, token, **asked):
    return api.get("/v1/conflicts", token, **asked).raise_for_status().json()["conflicts"]


@pytest.mark.parametrize(
    ("granted", "audiences"),
    [(None, {"": 2, "D1": 2, "D2": 1}), (["D2"], {"": 2, "D2": 1}), ([], {"": 2})],
)
def test_each_conflict_of_the_granted_audiences_is_listed_and_counted_once(api, filled, login, granted, audiences):
    token = api.token("read", all_channels=granted is None, channels=granted)
    rows = conflicts(api, token, all_audiences="")
    assert Counter(row["audience"] for row in rows) == audiences
    separately = {row["id"] for audience in audiences for row in filled.read("conflicts", audience or None)}
    assert sorted(row["id"] for row in rows) == sorted(separately)
    counted = conflicts(api, token, all_audiences="", count_by="key")
    assert [(row["key"], row["count"]) for row in counted] == Counter(row["key"] for row in rows).most_common()
    with login(granted) as reader:
        viewed = reader.execute("select id, audience, challenger_value, reason from memory_v1.conflicts").fetchall()
    assert sorted(viewed) == sorted((r["id"], r["audience"], r["challenger_value"], r["reason"]) for r in rows)


def test_an_entry_that_several_audiences_have_is_the_one_that_stands(api, filled):
    (entry,) = filled.read("conflicts", subject="ana", outcome="superseded")[-1:]
    copied = "select (jsonb_populate_record(decisions, jsonb_build_object('audience', %s::text))).* from decisions"
    for audience in ("D1", "D2"):
        filled.sql(f"insert into decisions {copied} where id = %s and audience = ''", audience, entry["id"])

    def audiences(*granted):
        rows = conflicts(api, api.token("read", channels=granted), all_audiences=True)
        return [row["audience"] for row in rows if row["id"] == entry["id"]]

    assert audiences("D1", "D2") == [""]
    filled.sql("update decisions set voided_at = now() where id = %s and audience = ''", entry["id"])
    assert [audiences("D1", "D2"), audiences("D2"), audiences()] == [["D1"], ["D2"], [""]]


def test_without_the_grant_a_private_channel_is_like_an_unknown_one(api, filled):
    filled.store(turn(1, author="cy", author_name="Cy Young", channel="D2"))

    def answer(token, **asked):
        return api.get("/v1/conflicts", token, all_audiences=True, **asked)

    public, granted = api.token("read"), api.token("read", all_channels=True)
    assert answer(public, said_in="D2").text == answer(public, said_in="D9").text
    assert answer(public, subject="Cy Young").status_code == 422
    assert len(answer(granted, said_in="D2", subject="Cy Young").json()["conflicts"]) == 1


def test_counts_follow_voiding_closing_and_erasure(api, filled):
    token = api.token("read", all_channels=True)

    def counted(fields, **asked):
        return [tuple(row.values()) for row in conflicts(api, token, count_by=fields, **asked)]

    filled.remember(claim("2025-04-01", "Rome", channel="general"))
    assert counted("key") == [("lives_in", 3)]
    assert counted("outcome, extractor") == [("superseded", None, 3), ("void", None, 1)]
    assert counted("week", since="2025-05-01", outcome="superseded") == [("2025-04-28", 1)]
    filled.report_channel("general", "private")
    assert counted("key") == [("lives_in", 2)]
    erase_person(filled.database, "default", "ana")
    assert counted("key", all_audiences=True) == [("timezone", 1)]


@pytest.mark.parametrize("asked", [{"count_by": "key;"}, {"count_by": ""}, {"all_audiences": 1, "channel": "D1"}])
def test_a_bad_request_is_refused(api, asked):
    assert api.get("/v1/conflicts", api.token("read"), **asked).status_code == 422


def test_each_side_has_its_extractor_turn_and_speakers_name(api, memory, scripted, drain, extractor, login):
    memory.store(turn(1, "lives_in = Leeds", author_name="Ana"))
    drain()
    first, extractor.name = extractor.name, "worse"
    scripted.respond = lambda request: claims(
        proposal(min(request.turns), "lives_in", "Oslo", "Ana lives in Oslo", subject="Ana")
    )
    memory.store(turn(9000, "Ana lives in Oslo", author="ben", author_name="Ben"))
    drain()
    columns = [f"{side}_{name}" for side in ("holder", "challenger") for name in ("extractor", "turn", "speaker_name")]
    expected = (first, "1", "Ana", "worse", "9000", "Ben")
    (row,) = conflicts(api, api.token("read"), extractor="worse")
    assert tuple(row[name] for name in columns) == expected
    assert conflicts(api, api.token("read"), extractor=first) == []
    with login([]) as reader:
        assert reader.execute(f"select {', '.join(columns)} from memory_v1.conflicts").fetchall() == [expected]


def test_a_channel_as_a_subject_has_its_name_only_for_its_readers(api, memory):
    memory.store(turn(1, channel="C1", channel_name="ops"))
    memory.store(turn(2, channel="C2", channel_name="layoffs", visibility="private"))
    for subject in ("channel:C1", "channel:C2"):
        memory.remember(claim("2025-01-01", "Leeds", subject=subject), claim("2025-02-01", "Oslo", subject=subject))
    assert [row["subject_name"] for row in memory.read("conflicts")] == ["#ops", None]
    assert [row["subject_name"] for row in memory.read("conflicts", "C2")] == ["#ops", "#layoffs"]
    assert [row["subject"] for row in conflicts(api, api.token("read"), subject="#ops")] == ["channel:C1"]


def test_claims_rejections_and_calls_are_seen_only_with_all_their_sources(memory, scripted, drain, login):
    def reading(request):
        ((number, text),) = request.turns.items()
        return claims(proposal(number, "likes", text.split()[-1], text), proposal(number, "pet", "yak", "never said"))

    scripted.respond = reading
    memory.store(turn(1, "I like tea"), turn(2, "I like opera", channel="D1", visibility="dm"))
    stranger = Memory(memory.database, "other")
    stranger.store(turn(3, "I like Quito", channel="elsewhere"))
    stranger.cut()
    drain()

    def channels(*arguments):
        with login(*arguments) as reader:
            views = ("claims", "rejections", "model_calls")
            return [sorted(row[0] for row in reader.execute(f"select channel from memory_v1.{view}")) for view in views]

    assert channels([]) == channels(None, "factfold.all_audiences = off") == [["general"]] * 3
    assert channels(None) == channels(["D1"], "factfold.channel = 'D1'") == [["D1", "general"]] * 3
    for table in ("rejections", "traces"):
        memory.sql(f"""update {table} set source_turns = source_turns || '[{{"channel": "D1", "id": "2"}}]'""")
    assert channels([]) == [["general"], [], []]
    memory.delete(2, "D1")
    assert channels([]) == channels(None) == [["general"], [], []]
