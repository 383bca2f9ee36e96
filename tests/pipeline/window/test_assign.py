from dataclasses import replace
from datetime import timedelta

import pytest

from pipeline.window import assign
from tests.memory import POLICY, turn


def windows(memory):
    return memory.sql(
        "select array_agg(turns.id::int order by ts, turns.id::int), closed_by"
        " from windows join turns on turns.window_id = windows.id"
        " group by windows.id having count(*) = windows.turns order by min(turns.id::int)"
    )


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (turn(2, "sorry, I meant 241"), "correction"),
        (turn(2, "Actually it's Tuesday"), "correction"),
        (turn(2, "from now on answer in Welsh"), "preference"),
        (turn(2, ends_thread=True), "thread_end"),
    ],
)
def test_a_window_closes_at_once_after(memory, second, reason):
    memory.store(turn(1), second, turn(3))
    memory.cut(everything=False)
    assert windows(memory) == [([1, 2], reason)]


def test_a_bots_apology_closes_nothing(memory):
    memory.store(turn(1, "Sorry, I meant that", role="assistant"))
    memory.cut(everything=False)
    assert windows(memory) == []


def bot(number, **more):
    return turn(number, "Noted.", author="bot", role="assistant", **more)


@pytest.mark.parametrize(
    ("turns", "closed"),
    [
        ([turn(1), bot(2), turn(3)], [1, 2]),
        ([turn(1), turn(2, role="tool"), bot(3)], [1, 2, 3]),
        ([turn(1), bot(6, reply_to="1")], [1, 6]),
        ([turn(1), bot(2, thread="1")], [1]),
    ],
)
def test_a_bots_live_reply_closes_the_window(memory, turns, closed):
    memory.store(*turns, live=True)
    memory.cut(everything=False)
    assert windows(memory) == [(closed, "reply")]


@pytest.mark.parametrize(
    ("turns", "live"),
    [
        ([turn(1), bot(2), turn(3), bot(4, thread="3")], False),
        ([bot(1), bot(2), bot(3, reply_to="2"), bot(4, thread="3")], True),
        ([turn(1), bot(5), bot(6)], True),
    ],
)
def test_a_backfill_and_a_feed_make_no_more_windows(memory, turns, live):
    memory.store(*turns, live=live)
    memory.cut(everything=False)
    assert windows(memory) == []


def test_backfill_measures_silence_by_the_turns_own_times(memory):
    memory.store(turn(1), turn(2), turn(3, minute=60))
    memory.cut(replace(POLICY, settling=timedelta(0)), everything=False)
    assert windows(memory) == [([1, 2], "silence"), ([3], "silence")]


def test_a_live_conversation_stays_open_until_it_falls_silent_or_is_drained(memory):
    memory.store(turn(1, ts=memory.now().isoformat()))
    memory.cut(replace(POLICY, settling=timedelta(0)), everything=False)
    assert (windows(memory), memory.totals()["pending"]) == ([], 1)
    memory.cut()
    assert (windows(memory), memory.totals()["pending"]) == ([([1], "drain")], 1)


def test_caps_on_turns_tokens_and_age(memory):
    memory.store(*map(turn, range(1, 5)), turn(5, "x" * 9000), turn(6), turn(7, minute=14), turn(8, minute=22))
    memory.cut(replace(POLICY, max_turns=3, max_age=timedelta(minutes=15)))
    expected = [([1, 2, 3], "turn_cap"), ([4], "token_cap"), ([5], "token_cap"), ([6, 7], "age"), ([8], "drain")]
    assert windows(memory) == expected


def test_each_channel_and_thread_is_a_conversation_of_its_own(memory):
    memory.store(turn(1), turn(2, thread="1"), turn(3, channel="other"), turn(4), turn(5, thread="1"))
    memory.cut()
    assert [turns for turns, _ in windows(memory)] == [[1, 4], [2, 5], [3]]


def test_a_late_turn_joins_the_window_it_belongs_to(memory):
    memory.store(turn(1), turn(3), turn(100))
    memory.cut()
    memory.store(turn(2), turn(50), turn(99))
    memory.cut()
    assert [turns for turns, _ in windows(memory)] == [[1, 2, 3], [50], [99, 100]]


def test_paging_does_not_move_a_break(memory, monkeypatch):
    monkeypatch.setattr(assign, "PAGE_TURNS", 2)
    memory.store(*(turn(number, minute=0, channel=f"c{number // 10}") for number in range(20)))
    memory.cut(replace(POLICY, max_turns=4))
    assert [len(turns) for turns, _ in windows(memory)] == [4, 4, 2, 4, 4, 2]
