from datetime import UTC, datetime, timedelta

import pytest

from evals.scripted_model import episode
from pipeline.privacy.erasure import erase_channel, erase_person
from pipeline.privacy.expiry import expire
from pipeline.read.profiles import PROFILE_TOKENS, worth_asking
from pipeline.text.tokens import count_tokens
from storage import consolidations
from storage.reading import Reader
from tests.memory import claim, lately, turn
from tests.pipeline.chats import OUTAGE, conversation

LONG = conversation(OUTAGE * 3)


def texts(memory, **options):
    return [row["text"] for row in memory.summaries(**options)]


def test_only_what_is_new_costs_a_call(memory, scripted, llm):
    memory.store(*LONG)
    memory.remember(claim(lately(), "Leeds"))
    first, idle = memory.consolidate(llm), memory.consolidate(llm)
    assert (first.episodes, first.profiles, first.model_calls, first.tokens) == (1, 1, 1, 110)
    assert (idle.episodes, idle.profiles, idle.model_calls) == (0, 0, 0)
    memory.store(*conversation(OUTAGE * 3, first=5000))
    assert (memory.consolidate(llm).model_calls, len(scripted.requests), len(texts(memory))) == (1, 2, 2)


def test_a_spent_budget_defers_the_night(memory, scripted, llm):
    memory.store(*LONG)
    memory.sql("update tenants set daily_tokens = 0")
    assert "budget" in memory.consolidate(llm).stopped
    assert not scripted.requests
    memory.sql("update tenants set daily_tokens = null")
    assert memory.consolidate(llm).episodes == 1


def test_a_second_run_stands_back_and_a_dead_one_is_taken_over(memory, scripted, llm):
    beside = []
    scripted.respond = lambda _: beside.append(memory.consolidate(llm)) or episode()
    memory.store(*LONG)
    assert (memory.consolidate(llm).episodes, beside) == (1, [None])
    with memory.database.connection() as connection:
        consolidations.begin(connection, "default", timedelta(seconds=-1))
        assert memory.consolidate() is not None
        assert "process ended" in consolidations.reports(connection, "default", 5)[1]["stopped"]


def test_a_turn_deleted_during_the_call_is_in_no_summary(memory, scripted, llm):
    scripted.respond = lambda _: memory.delete(1) and episode("Kafka")
    memory.store(*conversation([OUTAGE[0], *OUTAGE[1:] * 3]))
    assert memory.consolidate(llm).waiting == 1
    assert "kafka" not in memory.everything_stored().lower()


@pytest.mark.parametrize(
    "change",
    [
        lambda memory: memory.delete(2),
        lambda memory: memory.store(LONG[1] | {"text": "never mind", "edited_ts": memory.now()}),
        lambda memory: erase_person(memory.database, "default", "ben"),
        lambda memory: erase_channel(memory.database, "default", "general"),
        lambda memory: memory.store(turn(900, "hush", visibility="private")),
    ],
)
@pytest.mark.parametrize("expired", [False, True])
def test_an_episode_goes_the_moment_a_source_does(memory, drain, change, expired):
    memory.store(*LONG)
    drain()
    memory.consolidate()
    if expired:
        memory.sql("update tenants set keep_turns_days = 0")
        memory.sql("update turns set received_at = ts")
        assert expire(memory.database, "default").turns == len(LONG)
    assert memory.found("Frankfurt", kinds=["episode"])
    change(memory)
    assert texts(memory) == memory.found("Frankfurt", kinds=["episode"]) == []


def test_what_has_decayed_sleeps_until_it_is_confirmed(memory):
    memory.remember(claim("1995-01-01", "Leeds"), claim(lately(), "figs", "likes"))
    assert "Leeds" in memory.profile()
    report = memory.consolidate()
    assert (report.dormant, report.worth_asking, memory.consolidate().dormant) == (1, 1, 0)
    assert (memory.profile(), memory.found("Leeds")) == ("ana\n- likes: figs", [])
    assert "Leeds" in memory.values() and memory.found("Leeds", history=True)
    with memory.database.connection() as connection:
        assert [fact["value"] for fact in worth_asking(Reader.for_channel(connection, "default", None))] == ["Leeds"]
    memory.remember(claim(lately(), "Leeds"))
    assert "Leeds" in memory.profile() and memory.found("Leeds")


def test_a_profile_keeps_what_matters_within_its_budget_for_one_audience(memory):
    memory.remember(claim(lately(9), "sesame", "allergy"), *(claim(lately(), f"band {n}", "likes") for n in range(200)))
    memory.remember(claim(lately(), "Oslo", channel="D1", visibility="dm"))
    assert memory.profile().startswith("ana\n- allergy: sesame\n")
    assert count_tokens(memory.profile()) <= PROFILE_TOKENS
    assert "Oslo" not in memory.profile() and "Oslo" in memory.profile(channel="D1")


def test_a_stored_profile_goes_with_a_fact_in_it(memory):
    memory.remember(claim(lately(5), "Leeds"))
    memory.consolidate()
    assert memory.sql("select text from profiles") == [("ana\n- lives in: Leeds",)]
    memory.remember(claim(lately(1), "York"))
    assert memory.sql("select text from profiles") == []
    assert memory.consolidate().profiles == 1


def test_a_night_is_due_at_three_in_the_tenants_zone_and_a_missed_one_is_made_up(memory):
    memory.store(turn(1))
    memory.sql("update tenants set timezone = 'Asia/Tokyo', created_at = '2030-01-01 00:00Z'")

    def due(*moment):
        with memory.database.connection() as connection:
            return consolidations.due_tenants(connection, datetime(2030, 1, *moment, tzinfo=UTC))

    assert (due(1, 17, 59), due(1, 18, 0), due(4, 11)) == ([], ["default"], ["default"])
    memory.consolidate()
    memory.sql("update consolidations set started_at = '2030-01-04 11:00Z'")
    assert (due(4, 17), due(4, 18)) == ([], ["default"])


@pytest.mark.parametrize("day", [datetime(2027, 10, 30, 12, tzinfo=UTC), datetime(2027, 3, 27, 12, tzinfo=UTC)])
def test_a_night_on_which_the_clocks_change_is_due_once(memory, day):
    memory.store(turn(1))
    memory.sql("update tenants set timezone = 'Europe/Helsinki', created_at = %s", day)
    ran = "insert into consolidations (tenant, started_at, finished_at, slept_at) values (%s, %s, %s, %s)"
    with memory.database.connection() as connection:
        for moment in (day + timedelta(minutes=minutes) for minutes in range(0, 24 * 60, 5)):
            if consolidations.due_tenants(connection, moment):
                connection.execute(ran, ["default", *[moment] * 3])
    assert memory.sql("select count(*) from consolidations") == [(1,)]


@pytest.mark.model
def test_values_that_only_embeddings_find_alike_merge_through_a_verdict(memory, embedder, embedded_judge):
    memory.embedder = embedder
    values = ("hiking in the mountains", "mountain hikes", "mountain biking")
    memory.remember(*(claim(lately(5 - age), value, "likes") for age, value in enumerate(values)))
    assert memory.consolidate(judge=embedded_judge).merged == 1
    assert memory.values() == ["hiking in the mountains", "mountain biking"]


@pytest.mark.model
@pytest.mark.parametrize("changes", [True, False])
def test_a_change_of_topic_closes_a_window(memory, embedder, changes):
    baking = [
        "I baked a sourdough loaf with rye flour",
        "How long did you let the dough rise?",
        "Overnight in the fridge, then into a hot oven",
        "My bread never gets a crisp crust",
        "Put a tray of water in the oven for steam",
        "I will try that with my next loaf",
    ]
    memory.embedder = embedder
    memory.store(*conversation([*OUTAGE[:6], *OUTAGE[:3], *(baking if changes else OUTAGE[:6])]), live=True)
    memory.index()
    memory.cut()
    expected = [(9, "topic"), (6, "drain")] if changes else [(15, "drain")]
    assert memory.sql("select turns, closed_by from windows order by id") == expected


def test_no_later_summary_repeats_what_others_said_of_an_erased_person(memory):
    memory.store(turn(1, "Ana cannot eat Kumquats", author="ben"), turn(2, "team lunch is at the Harbour", author="cy"))
    memory.store(turn(3, "I booked a table for 12", author="ben"))
    memory.remember(claim(lately(), "Kumquats", "allergy", speaker="ben", channel="general", turn="1"))
    memory.consolidate()
    assert "Kumquats" in texts(memory)[0]
    erase_person(memory.database, "default", "ana")
    memory.consolidate()
    assert (texts(memory), memory.sql("select subject from profiles")) == (
        ["On 2025-01-01, cy said: “team lunch is at the Harbour” ben said: “I booked a table for 12”"],
        [],
    )


def test_an_episode_comes_back_when_the_late_turn_that_replaced_it_goes(memory):
    memory.store(*LONG)
    memory.consolidate()
    first = texts(memory)
    memory.store(turn(100, "and the Dublin broker too", minute=5.5))
    memory.consolidate()
    memory.delete(100)
    memory.consolidate()
    assert texts(memory) == first
