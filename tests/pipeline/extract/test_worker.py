"""Leases, retries and commits, with a real database and a scripted model."""

from datetime import timedelta

import pytest

from evals.scripted_model import claims, completion, cut_json, default_script, proposal, status_error
from pipeline.extract.extractor import Extractor
from pipeline.extract.leases import LeaseKeeper, recover_expired
from pipeline.extract.worker import WindowProcessor
from pipeline.read import explain
from storage import providers, queue
from storage.database import Database
from storage.reading import Reader
from tests.memory import Memory, claim, turn
from tests.waiting import eventually

MINUTE = timedelta(minutes=1)
EDITED = "2025-02-01T00:00:00Z"


def lease(memory, duration=MINUTE):
    with memory.database.connection() as connection:
        return queue.lease_next(connection, duration)


def resume(memory):
    with memory.database.connection() as connection:
        providers.resume_all(connection)


def story(memory, turn_id):
    with memory.database.connection() as connection:
        (found,) = explain.of_turn(Reader.for_channel(connection, memory.tenant, None), turn_id)
    return found


def during_the_first_call(scripted, action):
    def respond(request):
        scripted.respond = default_script
        action()
        return default_script(request)

    scripted.respond = respond


def test_a_turn_becomes_a_fact_with_its_source_and_trace(memory, drain):
    memory.store(turn(1, "lives_in = Leeds"), turn(2))
    drain()
    (fact,) = memory.read("facts")
    assert (fact["subject"], fact["value"], fact["sources"]) == ("ana", "Leeds", [{"channel": "general", "id": "1"}])
    (trace,) = story(memory, "1")["traces"]
    assert (trace["model"], trace["prompt_tokens"], trace["completion_tokens"]) == ("scripted", 100, 10)
    assert "lives_in = Leeds" in trace["prompt"][-1]["content"] and "Leeds" in trace["reply"]
    assert story(memory, "2")["outcome"] == "read, and held nothing to remember"
    assert memory.totals()["pending"] == 0


def test_a_refused_proposal_keeps_its_reason(memory, drain, scripted):
    scripted.always(claims(proposal(1, "lives_in", "Leeds", "I live in Leeds")))
    memory.store(turn(1))
    drain()
    assert memory.values() == []
    assert [each["check"] for each in story(memory, "1")["rejected"]] == ["quote"]


def test_a_bot_repeating_a_memory_leaves_its_weight_alone(memory, drain):
    memory.store(turn(0, "uses = Vim"))
    drain()
    before = memory.sql("select strength, confirmed_at from facts")
    memory.store(*(turn(n, "uses = Vim", minute=n * 1440, author="bot", role="assistant") for n in range(1, 51)))
    memory.store(turn(51, "hm", minute=50 * 1440 + 1))
    drain()
    assert memory.sql("select strength, confirmed_at from facts") == before


def test_earlier_turns_and_parents_come_along_as_context_only(memory, drain, scripted):
    memory.store(turn(1, "the root"), turn(2, "diet = vegan", minute=500, thread="1"))
    drain()
    memory.store(turn(3, "a further reply", minute=900, thread="1"))
    drain()
    last = scripted.requests[-1]
    assert last.texts == ["a further reply"]
    assert all(text in last.body["messages"][-1]["content"] for text in ("the root", "diet = vegan"))
    assert memory.totals()["claims"] == 1


def test_an_edit_replaces_the_extracted_claims_and_spares_ready_made_ones(memory, drain):
    memory.store(turn(1, "lives_in = Leeds"), turn(2, "pet = cat"))
    memory.remember(claim("2025-01-01", "vegan", "diet", channel="general", turn="1"))
    drain()
    then = memory.now()
    memory.store(turn(1, "lives_in = York", edited_ts=EDITED))
    assert (memory.values(), memory.totals()["pending"]) == (["vegan", "Leeds", "cat"], 2)
    drain()
    assert memory.statuses() == [("vegan", "current"), ("York", "current"), ("cat", "current")]
    assert memory.values(known_at=then) == ["vegan", "Leeds", "cat"]
    memory.store(turn(1, "lives_in = Leeds", edited_ts="2025-03-01T00:00:00Z"))
    drain()
    assert memory.values() == ["vegan", "Leeds", "cat"]


def test_a_late_turn_has_its_window_extracted_again(memory, drain):
    memory.store(turn(1, "locker = 200"), turn(3, "actually locker = 241"))
    drain()
    memory.store(turn(2, "locker = 214"))
    drain()
    assert memory.statuses() == [("200", "past"), ("214", "corrected"), ("241", "current")]


def test_a_turn_edited_during_the_call_gives_no_stale_claim(memory, drain, scripted):
    memory.store(turn(1, "lives_in = Leeds"))
    during_the_first_call(scripted, lambda: memory.store(turn(1, "lives_in = York", edited_ts=EDITED)))
    drain()
    assert memory.sql("select value from claims") == [("York",)]


def test_a_turn_deleted_during_the_call_leaves_no_text(memory, drain, scripted):
    memory.store(turn(1, "lives_in = Leeds"), turn(2, "pet = cat"))
    during_the_first_call(scripted, lambda: memory.delete(1))
    drain()
    assert memory.values() == ["cat"]
    assert "Leeds" not in memory.everything_stored()


def test_deleting_a_turn_reaches_the_traces_that_showed_it_as_context(memory, drain):
    memory.store(turn(1, "lives_in = Leeds"))
    drain()
    memory.store(turn(2, "pet = cat", minute=100))
    drain()
    memory.delete(1)
    assert "Leeds" not in memory.everything_stored()
    assert (memory.values(), memory.totals()["prompt_tokens"]) == (["cat"], 200)


def test_no_connection_is_held_during_a_model_call(memory, database_url, leases, extractor, scripted):
    answered = []

    def borrow_the_only_connection():
        with single.connection(patience=5) as connection:
            answered.append(connection.execute("select true as answered").fetchone()["answered"])

    memory.store(turn(1))
    memory.cut()
    during_the_first_call(scripted, borrow_the_only_connection)
    with Database(database_url, connections=1) as single:
        assert WindowProcessor(single, leases, extractor, "provider").process_next()
    assert (answered, memory.totals()["pending"]) == ([True], 0)


def test_a_worker_that_comes_back_late_is_fenced_off(memory, drain, processor, scripted):
    memory.store(turn(1, "lives_in = Leeds or York"))
    memory.cut()
    late = lease(memory, timedelta(0))
    assert lease(memory) is None
    recover_expired(memory.database)
    scripted.always(claims(proposal(1, "lives_in", "Leeds", "Leeds")))
    drain()
    scripted.always(claims(proposal(1, "lives_in", "York", "York")))
    processor.process(late)
    assert memory.sql("select value from claims") == [("Leeds",)]
    assert memory.statuses() == [("Leeds", "current")]


def test_a_held_lease_is_renewed_and_handed_back_at_shutdown(memory):
    leases = LeaseKeeper(memory.database, timedelta(seconds=0.4))
    memory.store(turn(1))
    memory.cut()
    with leases.next_lease():
        first = memory.sql("select lease_until from windows")
        assert eventually(lambda: memory.sql("select lease_until from windows") > first)
        leases.stop()
        assert memory.sql("select state, attempts from windows") == [("ready", 0)]


def test_a_turn_that_keeps_killing_its_worker_is_parked(memory):
    memory.store(turn(1))
    memory.cut()
    for _ in range(queue.MAX_ATTEMPTS):
        assert lease(memory, timedelta(0))
        recover_expired(memory.database)
    assert (lease(memory), memory.totals()["parked"]) == (None, 1)


@pytest.mark.parametrize("bad", [cut_json(), completion('{"claims":[{"x":1}]}'), completion(None, refusal="no")])
def test_a_bad_reply_is_retried_then_split_until_the_one_turn_is_parked(memory, drain, scripted, bad):
    scripted.respond = lambda request: bad if "pet = poison" in request.texts else default_script(request)
    memory.store(*(turn(n, "pet = poison" if n == 3 else f"pet = cat {n}") for n in range(1, 8)))
    drain()
    totals = memory.totals()
    assert (totals["pending"], totals["parked"], totals["facts"]) == (0, 1, 6)
    assert story(memory, "3")["outcome"].startswith("parked, because ")
    assert len(scripted.requests) <= 12

    scripted.respond = default_script
    with memory.database.connection() as connection:
        assert (queue.unpark(connection, "other"), queue.unpark(connection, "default")) == (0, 1)
    drain()
    assert (memory.totals()["parked"], memory.totals()["facts"]) == (0, 7)


@pytest.mark.parametrize("status", [401, 429, 500, 503])
def test_an_outage_pauses_the_provider_and_costs_no_attempt(memory, drain, scripted, status):
    scripted.always(status_error(status, retry_after=3600))
    memory.store(turn(1, "lives_in = Leeds"))
    for _ in range(8):
        resume(memory)
        drain()
    assert sum("lives_in = Leeds" in request.texts for request in scripted.requests) == 8
    assert memory.sql("select state, attempts from windows") == [("ready", 0)]
    with memory.database.connection() as connection:
        (outage,) = providers.outages(connection)
    assert str(status) in outage.reason

    scripted.respond = default_script
    memory.sql("update providers set paused_until = now()")
    drain()
    assert memory.values() == ["Leeds"]
    with memory.database.connection() as connection:
        assert providers.outages(connection) == []


def test_a_turn_that_alone_breaks_the_server_is_parked_in_the_end(memory, drain, scripted):
    scripted.respond = lambda request: status_error(500) if "poison" in request.texts else default_script(request)
    memory.store(turn(0, "poison"), turn(1, "pet = cat"), turn(2))
    for _ in range(4):
        resume(memory)
        drain()
    assert (memory.totals()["parked"], memory.totals()["pending"], memory.values()) == (1, 0, ["cat"])


def test_a_fault_in_our_own_code_parks_the_turn_without_quoting_it(memory, drain, monkeypatch):
    def broken(self, pack, *_):
        raise KeyError(pack[0].turns[0].text)

    monkeypatch.setattr(Extractor, "extract", broken)
    memory.store(turn(1, "private words"))
    drain()
    assert memory.sql("select state, error from windows") == [("parked", "internal error: KeyError")]


def test_live_turns_go_first_and_tenants_take_turns(memory, database):
    small = Memory(database, "small")
    memory.store(*(turn(number, minute=number * 100) for number in range(6)))
    small.store(turn(1), turn(2, minute=100))
    memory.store(turn(9, channel="live"), live=True)
    memory.cut()
    small.cut()
    leased = [lease(memory) for _ in range(5)]
    assert memory.sql("select channel from windows where id = %s", *leased[0].window_ids) == [("live",)]
    assert [each.tenant for each in leased] == ["default", "small", "default", "small", "default"]


def test_editing_a_question_has_its_short_answer_read_again(memory, drain, scripted):
    scripted.always(claims(proposal(2, "diet", "vegan", "yes")))
    memory.store(turn(1, "are you vegan?", author="ben"), turn(2, "yes", minute=30, reply_to="1"))
    drain()
    assert memory.values() == ["vegan"]
    memory.store(turn(1, "are you coming?", author="ben", edited_ts=EDITED))
    drain()
    assert memory.values() == []


def test_a_correction_is_shown_the_speakers_turn_from_another_channel_unless_that_is_private(memory, drain, scripted):
    memory.store(
        turn(1, "locker = 214", channel="open"), turn(2, "locker = 214 and pin 9", channel="dm", visibility="dm")
    )
    memory.store(turn(3, "actually locker = 241", minute=180))
    drain()
    (prompt,) = (each.body["messages"][-1]["content"] for each in scripted.requests if "241" in each.texts[0])
    assert '"locker = 214"' in prompt and "pin" not in prompt
    assert memory.statuses() == [("214", "corrected"), ("241", "current")]


def test_wording_borrowed_from_a_channel_is_withdrawn_when_it_turns_private(memory, drain, scripted):
    memory.store(turn(1, "owns = red tandem", channel="open"))
    drain()
    scripted.always(claims(proposal(1, "owns", "red tandem", "sold it", op="retract")))
    memory.store(turn(2, "sold it", minute=180))
    drain()
    assert memory.statuses() == [("red tandem", "past")]
    memory.store(turn(3, "lol", channel="open", visibility="private", minute=900))
    assert "tandem" not in str((story(memory, "2"), memory.read("conflicts")))
