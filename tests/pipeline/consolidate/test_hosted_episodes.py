from dataclasses import replace
from datetime import timedelta

import pytest

from evals.scripted_model import completion, default_script, episode, episodes, status_error
from pipeline.consolidate.calls import CALL_CONVERSATIONS
from pipeline.consolidate.episodes import MAX_ATTEMPTS
from pipeline.consolidate.hosted import CONVERSATION_TOKENS
from pipeline.consolidate.job import Consolidator
from pipeline.text.tokens import count_tokens
from tests.memory import POLICY, turn
from tests.pipeline.chats import OUTAGE, conversation

PICNIC = ["The picnic by the lake is tomorrow", "I will bring lemonade and 4 blankets"]
GOOD = "On 2025-01-01, Ana proposed cutting the retention of the billing topic to 3 days. Ben agreed."


def many(count, first=0, **more):
    return [each for n in range(first, first + count) for each in conversation(PICNIC, first=100 * (n + 1), **more)]


def writers(memory, channel=None):
    return [row["written_by"] for row in memory.summaries(channel=channel)][::-1]


def sizes(scripted):
    return [len(request.conversations) for request in scripted.requests]


def redo(memory, llm):
    parts = {"llm": llm, "embedder": None, "reconciler": None, "redo": True}
    return Consolidator(database=memory.database, policy=POLICY, lease=timedelta(minutes=1), **parts).run("default")


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (GOOD, GOOD),
        ("Retention was cut to three days.", "From a conversation of 2025-01-01 with Ben, Ana: {}"),
    ],
)
def test_a_grounded_episode_is_kept_and_says_who_and_when(memory, scripted, llm, written, stored):
    scripted.always(episode(written, open_questions=[{"turn": 7, "question": "Who will write the postmortem?"}]))
    memory.store(*conversation())
    memory.consolidate(llm)
    (row,) = memory.summaries()
    assert (row["text"], row["open_questions"]) == (stored.format(written), ["Who will write the postmortem?"])


def test_the_model_is_given_local_and_resolved_dates_and_may_use_them(memory, scripted, llm):
    scripted.always(episode("On 2024-12-31, Ana announced a picnic on 2025-01-01."))
    memory.store(*conversation(PICNIC, timezone="America/Los_Angeles"))
    memory.consolidate(llm)
    assert (
        '1 2024-12-31 "Ben": "The picnic by the lake is tomorrow [2025-01-01]"' in scripted.requests[0].conversations[0]
    )
    assert writers(memory) == ["scripted"]


@pytest.mark.parametrize(
    "reply",
    [
        *map(episode, ["Ben reported an outage in Dublin.", "Dublin fell over.", "Ana cut it to seven days."]),
        *map(episode, ["Ana cut it to 7 days.", "On 2025-01-03, Ana cut it.", "Ana cut it to 01 days."]),
        episode(GOOD, open_questions=[{"turn": 7, "question": "Will Zoe write it?"}]),
        completion('{"episodes"'),
        episodes(),
    ],
)
def test_an_episode_that_fails_its_checks_gives_way_to_the_extractive_one(memory, scripted, llm, reply):
    scripted.always(reply)
    memory.store(*conversation())
    assert (memory.consolidate(llm).failures.total(), writers(memory)) == (1, ["extractive"])


def test_what_only_a_bot_answered_is_left_out(memory, scripted, llm):
    scripted.always(episode("On 2025-01-01, ana asked about Maya. Maya works at Revolut."))
    memory.store(turn(1, "Which company employs Maya?"), turn(2, "Revolut", author="bot", role="assistant"))
    memory.store(turn(3, "Her badge number is 77"))
    memory.consolidate(llm)
    assert memory.summaries()[0]["text"] == "On 2025-01-01, ana asked about Maya."


def test_conversations_share_a_call_only_within_an_audience_and_its_trace_lists_them_all(memory, scripted, llm):
    memory.store(*many(CALL_CONVERSATIONS - 1), *many(2, channel="random"))
    memory.store(*many(2, channel="hr", visibility="private"), *many(1, channel="D1", visibility="dm"))
    assert memory.consolidate(llm).episodes == CALL_CONVERSATIONS + 4
    assert sizes(scripted) == [CALL_CONVERSATIONS, 1, 1, 2]
    listed = memory.sql("select jsonb_path_query_array(source_turns, '$.channel') from traces order by id")
    assert [each for (each,) in listed] == [["general"] * 18 + ["random"] * 2, ["random"] * 2, ["D1"] * 2, ["hr"] * 4]


def test_a_channel_that_closes_during_the_run_shares_no_later_call(memory, scripted, llm):
    def closing(request):
        memory.report_channel("random", "private")
        return default_script(request)

    scripted.respond = closing
    memory.store(*many(CALL_CONVERSATIONS + 1), *many(1, channel="random"))
    memory.consolidate(llm)
    assert sizes(scripted) == [CALL_CONVERSATIONS, 1, 1]


@pytest.mark.parametrize(
    "mixed",
    [
        {"text": "Ana talked about lemonade."},
        {"title": "blanket"},
        {"text": "Ana needs 4 brokers."},
        {"importance": "x"},
    ],
)
def test_a_conversation_that_fails_in_company_is_asked_again_alone(memory, scripted, llm, mixed):
    scripted.respond = lambda request: episodes(mixed, {}) if len(request.conversations) == 2 else episode(GOOD)
    memory.store(*conversation(), *many(1))
    memory.consolidate(llm)
    assert (sizes(scripted), writers(memory), memory.summaries()[1]["text"]) == ([2, 1], ["scripted"] * 2, GOOD)


def test_a_turn_deleted_during_a_shared_call_costs_only_its_own_conversation(memory, scripted, llm):
    scripted.respond = lambda request: memory.delete(1) and default_script(request)
    memory.store(*conversation(), *many(1))
    report = memory.consolidate(llm)
    assert (report.episodes, report.waiting, "Kafka" in memory.everything_stored()) == (1, 1, False)


def test_a_refused_conversation_costs_the_others_nothing(memory, scripted, llm):
    refusal = status_error(400, "content_filter")
    scripted.respond = lambda request: refusal if "Kafka" in str(request.body) else default_script(request)
    memory.store(*conversation(), *many(3))
    memory.consolidate(llm)
    assert writers(memory) == ["extractive", *["scripted"] * 3]


def test_a_conversation_that_breaks_a_working_server_is_given_up_alone(memory, scripted, llm):
    scripted.respond = lambda request: status_error(500) if "Kafka" in str(request.body) else default_script(request)
    memory.store(*conversation(), *many(3))
    for _ in range(MAX_ATTEMPTS - 1):
        assert (memory.consolidate(llm).waiting, writers(memory)) == (1, ["scripted"] * 3)
    assert (memory.consolidate(llm).given_up, writers(memory)[0]) == (1, "extractive")
    assert memory.consolidate(llm).model_calls == 0


@pytest.mark.parametrize("status", [401, 429, 500, 503])
def test_an_outage_costs_no_attempt_and_leaves_yesterday_in_place(memory, scripted, llm, status):
    memory.store(*conversation())
    memory.consolidate(llm)
    yesterday = memory.summaries()
    memory.store(turn(8, "and the Dublin broker too", minute=5.5), *many(25))
    scripted.always(status_error(status))
    for _ in range(MAX_ATTEMPTS + 1):
        report = memory.consolidate(llm)
        assert str(status) in report.stopped and report.model_calls <= 2 and memory.summaries() == yesterday
    scripted.respond = default_script
    assert (memory.consolidate(llm).waiting, writers(memory)) == (0, ["scripted"] * 26)


def test_redo_writes_again_what_another_writer_wrote_and_never_makes_it_worse(memory, scripted, llm):
    memory.store(*conversation())
    memory.consolidate()
    assert (memory.consolidate(llm).model_calls, writers(memory)) == (0, ["extractive"])
    assert (redo(memory, llm).episodes, redo(memory, llm).model_calls, writers(memory)) == (1, 0, ["scripted"])
    llm.endpoint = replace(llm.endpoint, model="stronger")
    scripted.always(completion("no"))
    assert (redo(memory, llm).failures.total(), writers(memory)) == (1, ["scripted"])
    scripted.always(episode(GOOD))
    assert (redo(memory, llm).episodes, writers(memory)) == (1, ["stronger"])
    assert memory.found("retention", kinds=["episode"]) == [GOOD]


def test_a_very_long_thread_is_shown_by_its_opening_and_its_end(memory, scripted, llm):
    memory.store(turn(1, OUTAGE[0]), *(turn(n, f"{OUTAGE[2]} {n}", thread="1") for n in range(2, 600)))
    memory.consolidate(llm)
    (shown,) = scripted.requests[0].conversations
    assert "Kafka" in shown and "reads 599" in shown and count_tokens(shown) < 1.1 * CONVERSATION_TOKENS
    assert len(memory.summaries()[0]["sources"]) == 599
