"""During a backfill the judge is asked in full calls, and a live turn's pairs never wait for one."""

from dataclasses import replace
from datetime import timedelta

from pipeline.reconcile.changes import PAIRS_A_CALL, lease_batches
from pipeline.reconcile.look_alikes import judge_look_alikes
from tests.memory import turn
from tests.pipeline.reconcile.test_look_alikes import NEW_YORK_CITY, NYC, Agreeing

LEASE = timedelta(minutes=1)


def with_one_pair(person, **more):
    said = {"author": f"U{person}", **more}
    return turn(person, "likes = tea", **said), turn(10_000 + person, "likes = rain", **said)


def pairs_in_each_call(scripted):
    prompts = (request.body["messages"][-1]["content"] for request in scripted.requests if request.is_for_the_judge)
    return [sum(not line.startswith("Message") for line in prompt.splitlines()) for prompt in prompts]


def pair_all(memory, judge):
    pairing = memory.reconciler(judge).pairing
    while pairing.pair_next(memory.tenant):
        pass


def test_each_audience_has_one_call_at_most_that_is_not_full(memory, drain, scripted, hosted_judge):
    places = [{}, {}, {"channel": "hr", "visibility": "private"}]
    memory.store(*(each for person in range(135) for each in with_one_pair(person, **places[person % 3])))
    drain()
    reconciler = replace(memory.reconciler(hosted_judge), concurrency=8)
    while reconciler.work(memory.tenant):
        pass
    assert sorted(pairs_in_each_call(scripted)) == [5, 10, *[PAIRS_A_CALL[0]] * 3]


def test_a_live_turns_pair_goes_first_and_does_not_wait_for_a_full_call(memory, drain, hosted_judge):
    memory.store(*(each for person in range(50) for each in with_one_pair(person)))
    drain()
    pair_all(memory, hosted_judge)
    memory.store(*with_one_pair(99, channel="D1", visibility="dm"), live=True)
    drain()
    pair_all(memory, hosted_judge)
    (batch,) = lease_batches(memory.database, memory.tenant, 1, LEASE, more_to_come=True)
    assert [each.later.turn.author for each in batch.values()] == ["U99"]


def test_look_alikes_wait_for_a_backfill_unless_a_live_turn_speaks_of_their_subject(memory, drain):
    def judged():
        return judge_look_alikes(memory.database, Agreeing(), memory.tenant, was_well=True)[0]

    memory.store(turn(5, "lives_in = NYC", author="bo"), turn(6, "lives_in = New York City", author="bo"), live=True)
    drain()
    memory.remember(NYC, NEW_YORK_CITY)
    memory.store(turn(5000, channel="old"))
    memory.cut()
    assert (judged(), judged()) == (1, 0)
    assert memory.sql("select subject from verdicts where same") == [("bo",)]
    drain()
    assert judged() == 1
