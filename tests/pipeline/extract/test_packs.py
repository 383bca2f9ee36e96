"""Many windows in one call give what they would give alone, and one window's trouble is its own."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from evals.scripted_model import claims, completion, cut_json, default_script, proposal, status_error
from pipeline.extract.extractor import Extractor
from pipeline.extract.hosted import HostedReader
from pipeline.extract.leases import recover_expired
from pipeline.extract.worker import WindowProcessor
from storage import providers, queue, windows
from storage.database import Database
from tests.memory import Memory, turn
from tests.pipeline.extract.test_worker import EDITED, during_the_first_call, story


def apart(*texts, **more):
    """Turns an hour apart, so that each is a window."""
    return [turn(number, text, minute=60 * number, **more) for number, text in enumerate(texts, 1)]


def pets(count):
    return apart(*(f"pet = cat {number}" for number in range(1, count + 1)))


def prompts(scripted):
    return [request.body["messages"][-1]["content"] for request in scripted.requests]


def test_windows_stand_apart_and_a_turn_is_written_once(memory, drain, scripted):
    memory.store(*apart("diet = vegan", "pet = cat"), turn(3, "uses = Vim", minute=500, thread="1", reply_to="1"))
    drain()
    assert prompts(scripted) == [
        'Turns:\n1 "ana": "diet = vegan"\n\n'
        'Context: 1\nTurns:\n2 "ana": "pet = cat"\n\n'
        'Context: 1\nTurns:\n3 "ana" (re 1): "uses = Vim"'
    ]
    assert {(fact["value"], fact["sources"][0]["id"]) for fact in memory.read("facts")} == {
        ("vegan", "1"),
        ("cat", "2"),
        ("Vim", "3"),
    }
    assert [trace["read_it"] for trace in story(memory, "3")["traces"]] == [True]


@pytest.mark.parametrize("seed", range(3))
def test_packed_and_unpacked_calls_store_the_same(database, leases, extractor, seed):
    dice = random.Random(seed)
    said = ["lives_in = town {}", "actually lives_in = town {}", "pet = cat {}", "pet != cat {}", "lol", "it rains {}"]
    records = [
        turn(
            number,
            dice.choice(said).format(dice.randrange(4)),
            minute=number * 20 + dice.randrange(20),
            author=dice.choice(["ana", "ben"]),
            **dice.choice([{}, {}, {"thread": "0"}, {"channel": "random"}, {"channel": "hr", "visibility": "private"}]),
        )
        for number in range(150)
    ]
    stored = []
    for pack_tokens in (0, 3000):
        memory = Memory(database, f"up to {pack_tokens}")
        memory.store(*records)
        memory.cut()
        while WindowProcessor(database, leases, extractor, "provider", pack_tokens).process_next():
            pass
        tables = {
            "claims": "id, source_turns::text",
            "rejections": "turn_id, check_name, source_turns::text",
            "statements": "turn_id, subject, is_change",
        }
        rows = [
            set(memory.sql(f"select {tables[name]} from {name} where tenant = %s", memory.tenant)) for name in tables
        ]
        stored.append((rows, memory.statuses(), memory.statuses(channel="hr"), memory.totals()["model_calls"]))
    (*alone, calls_alone), (*packed, calls_packed) = stored
    assert packed == alone and len(alone[1]) > 5
    assert calls_packed * 10 < calls_alone


def test_a_call_holds_one_tenant_and_one_audience(memory, drain, scripted):
    other = Memory(memory.database, "other")
    other.store(*apart("elsewhere"))
    other.cut()
    for channel, visibility in (("a", "public"), ("b", "private"), ("c", "public"), ("d", "dm")):
        memory.store(*apart(f"in {channel}", f"in {channel}", channel=channel, visibility=visibility))
    drain()
    assert sorted(sorted(set(request.texts)) for request in scripted.requests) == [
        ["elsewhere"],
        ["in a", "in c"],
        ["in b"],
        ["in d"],
    ]


def test_a_live_window_is_read_alone_and_first(memory, drain, scripted):
    memory.store(*pets(3))
    memory.store(*apart("it rains", "it pours", channel="live"), live=True)
    drain()
    assert [len(request.texts) for request in scripted.requests] == [1, 1, 3]


def test_a_pack_is_bounded_in_turns_text_and_context(memory, drain, scripted):
    memory.store(*apart(*["it rains"] * 150))
    drain()
    memory.store(*apart(*["word " * 1000] * 4, channel="long"))
    drain()
    assert [len(request.texts) for request in scripted.requests] == [100, 50, 2, 2]
    memory.store(*apart(*["word " * 1000] * 80, channel="roots"))
    drain()
    scripted.requests.clear()
    memory.store(
        *(turn(100 + root, "it rains", channel="roots", thread=str(root), minute=9000) for root in range(1, 81))
    )
    drain()
    assert [len(request.texts) for request in scripted.requests] == [30, 30, 20]


def test_workers_that_lease_at_once_each_get_a_whole_pack(memory):
    def lease(_):
        with memory.database.connection() as connection:
            return queue.lease_next(connection, timedelta(minutes=1), pack_bytes=10_000).window_ids

    memory.store(*apart(*["it rains"] * 800))
    memory.cut()
    with ThreadPoolExecutor(4) as workers:
        assert {(len(ids), ids[-1] - ids[0]) for ids in workers.map(lease, range(8))} == {(100, 99)}


def test_a_pack_takes_a_few_statements_however_many_windows_it_has(memory, processor, monkeypatch):
    execute, counts = psycopg.Cursor.execute, []

    def counted(*given, **options):
        counts[-1] += 1
        return execute(*given, **options)

    for size in (2, 80):
        memory.store(*apart(*["it rains"] * size, channel=f"of {size}"))
        memory.cut()
        counts.append(0)
        with monkeypatch.context() as patched:
            patched.setattr(psycopg.Cursor, "execute", counted)
            assert processor.process_next()
    assert memory.totals()["pending"] == 0
    assert counts[0] == counts[1] <= 20


@pytest.mark.parametrize("bad", [cut_json(), completion(None, refusal="no"), status_error(413), status_error(500)])
def test_a_pack_is_halved_until_the_one_turn_at_fault_is_parked(memory, drain, scripted, bad):
    scripted.respond = lambda request: bad if "pet = cat 21" in str(request.body) else default_script(request)
    memory.store(*pets(64))
    for _ in range(6):
        drain()
        with memory.database.connection() as connection:
            providers.resume_all(connection)
    totals = memory.totals()
    assert (totals["pending"], totals["parked"], totals["facts"]) == (0, 1, 63)
    assert story(memory, "21")["outcome"].startswith("parked, because ")
    assert len([request for request in scripted.requests if "pet" in request.texts[0]]) <= 45


def test_an_outage_neither_halves_a_pack_nor_costs_an_attempt(memory, drain, scripted):
    scripted.always(status_error(500))
    memory.store(*pets(8))
    drain()
    assert memory.sql("select distinct state, attempts, stalls, pack_limit from windows") == [("ready", 0, 0, None)]
    assert len(scripted.requests) == 2


def test_a_pack_that_kills_its_worker_is_halved_and_no_neighbour_is_parked(memory, drain):
    memory.store(*pets(16))
    memory.cut()
    (fatal,) = memory.sql("select window_id from turns where id = '1'")[0]
    for _ in range(4 + 1):
        with memory.database.connection() as connection:
            assert fatal in queue.lease_next(connection, timedelta(0), pack_bytes=10_000).window_ids
        recover_expired(memory.database)
    assert memory.sql("select id from windows where attempts > 0") == [(fatal,)]
    drain()
    assert memory.totals()["facts"] == 16


@pytest.mark.parametrize(
    ("meanwhile", "read_again"),
    [
        (lambda memory: memory.store(turn(2, "pet = dog", channel="b", minute=120, edited_ts=EDITED)), [["pet = dog"]]),
        (lambda memory: memory.delete(2, "b"), []),
    ],
)
def test_a_turn_that_changes_during_the_call_costs_only_its_own_window(memory, drain, scripted, meanwhile, read_again):
    one, two, three = apart("pet = cat", "pet = newt", "pet = carp")
    memory.store(one | {"channel": "a"}, two | {"channel": "b"}, three | {"channel": "c"})
    during_the_first_call(scripted, lambda: meanwhile(memory))
    drain()
    assert [request.texts for request in scripted.requests[1:]] == read_again
    assert {"cat", "carp"} <= set(memory.values())
    assert "newt" not in str([memory.sql(f"select * from {table}") for table in ("traces", "claims", "rejections")])


def test_a_renewal_never_waits_for_a_writer_that_holds_one_of_its_windows(memory, database_url):
    memory.store(*pets(3))
    memory.cut()
    with Database(database_url, lock_patience=1) as impatient, impatient.connection() as connection:
        lease = queue.lease_next(connection, timedelta(0), pack_bytes=10_000)
        with memory.database.transaction() as writer:
            windows.reopen(writer, memory.tenant, [lease.window_ids[1]])
            queue.renew(connection, lease, timedelta(hours=1))
    assert memory.sql("select lease_until > now() from windows order by id") == [(True,), (None,), (True,)]


def test_a_lost_window_takes_only_its_own_trace_from_a_reader_that_leaves_one_for_each(memory, leases, llm, scripted):
    class OneAtATime(HostedReader):
        def propose(self, pack, *given):
            return [HostedReader.propose(self, [window], *given)[0] for window in pack]

    one, two = apart("pet = cat", "pet = newt")
    memory.store(one | {"channel": "a"}, two | {"channel": "b"})
    memory.cut()
    during_the_first_call(scripted, lambda: memory.delete(2, "b"))
    assert WindowProcessor(memory.database, leases, Extractor(OneAtATime(llm)), "provider").process_next()
    assert memory.sql("select prompt is not null from traces order by id") == [(True,), (False,)]


def test_a_channel_that_closes_during_the_call_is_not_shown_in_its_neighbours_trace(memory, drain, scripted):
    one, two = apart("pet = cat", "pet = newt")
    memory.store(one | {"channel": "a"}, two | {"channel": "b"})
    during_the_first_call(scripted, lambda: memory.report_channel("b", "private"))
    drain()
    assert (memory.values(), memory.values(channel="b")) == (["cat"], ["cat", "newt"])
    assert "newt" not in str(story(memory, "1"))


@pytest.mark.parametrize("borrowing", [("newt_name", "cat"), ("pet", "newt"), ("pet", "Zelda")])
def test_a_window_whose_result_has_a_neighbours_words_is_read_again_alone(memory, drain, scripted, borrowing):
    one, two = apart("pet = cat", "pet = newt")
    memory.store(one | {"channel": "a"}, two | {"channel": "b", "author": "U2", "author_name": "Zelda"})
    careless = claims(proposal(1, *borrowing, "pet = cat"), proposal(2, "pet", "newt", "pet = newt"))
    scripted.respond = lambda request: careless if len(request.texts) > 1 else default_script(request)
    drain()
    assert [request.texts for request in scripted.requests] == [["pet = cat", "pet = newt"], ["pet = cat"]]
    memory.delete(2, "b")
    assert memory.values() == ["cat"] and "newt" not in memory.everything_stored()


def test_a_neighbours_question_gives_no_value_to_an_answer(memory, drain, scripted):
    question, answer = apart("are you vegan?", "yes I am")
    memory.store(question | {"channel": "a", "author": "ben"}, answer | {"channel": "b"})
    scripted.respond = lambda request: claims(proposal(len(request.texts), "diet", "vegan", "yes I am"))
    drain()
    assert memory.values() == []


def test_a_reply_that_cites_no_line_of_the_pack_halves_it(memory, drain, scripted):
    lost = claims(proposal(99, "pet", "cat 1", "pet = cat 1"))
    scripted.respond = lambda request: lost if len(request.texts) > 1 else default_script(request)
    memory.store(*pets(2))
    drain()
    assert memory.totals()["facts"] == 2
