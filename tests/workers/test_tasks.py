"""The tasks, called in this process, with two tenants."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from evals.scripted_model import default_script, status_error
from storage import indexing, locks, queue
from tests.memory import Memory, turn
from tests.waiting import eventually
from workers import cutter, tasks
from workers.runtime import Runtime
from workers.settings import Settings


@pytest.fixture
def worker(database_url, scripted, monkeypatch):
    """Start a runtime for the tasks. What they would send through Redis is dropped."""
    started = []

    def start(**more):
        model = {"llm_base_url": scripted.url, "embedder": "openai:scripted", "judge": False}
        started.append(Runtime(Settings(database_url=database_url, **model | {"silence_seconds": 0.001} | more)))
        return started[-1]

    monkeypatch.setattr(tasks, "runtime", lambda: started[-1])
    monkeypatch.setattr(tasks.index, "apply_async", lambda **_: None)
    monkeypatch.setattr(tasks, "_wake_for", lambda *_: None)
    yield start
    for state in started:
        state.leases.stop()
        state.database.close()
        state.chores.close()


@pytest.fixture
def hr(database):
    first = Memory(database, "a-hr")
    first.store(turn(1, "salary = secret"))
    return first


def tenants_in(memory, table):
    return [tenant for (tenant,) in memory.sql(f"select distinct tenant from {table}")]


def test_a_commands_worker_touches_no_other_tenant(worker, memory, hr, scripted, tmp_path):
    hr.store(turn(2, "bonus = secret", minute=900))
    hr.cut()
    hr.store(turn(3, "raise = secret", minute=1800))
    with hr.database.connection() as connection:
        queue.lease_next(connection, timedelta(0))
    memory.store(turn(1, "pet = cat"))
    memory.sql("update tenants set created_at = now() - interval '3 days', keep_traces_days = 9")
    before = hr.sql("select * from windows order by id")
    (tmp_path / "tenants.json").write_text(json.dumps(["default"]))
    state = worker(tenants_file=tmp_path / "tenants.json")

    tasks.sweep()
    while state.processor.process_next():
        pass
    for task in (tasks.index, tasks.consolidate, tasks.expire_old_text):
        task()
    assert memory.values() == ["cat"]
    assert tenants_in(memory, "vectors") == tenants_in(memory, "consolidations") == ["default"]
    assert hr.sql("select * from windows where tenant = 'a-hr' order by id") == before
    assert "secret" not in str(scripted.requests)


def test_a_locked_tenant_holds_up_no_others_cutting_or_indexing(worker, memory, hr):
    hr.cut()
    hr.store(turn(2, minute=900))
    memory.store(turn(1))
    worker()
    with hr.database.transaction() as connection:
        queue.lease_next(connection, timedelta(0))
    with hr.database.transaction() as connection:
        locks.lock_exclusive(connection, hr.tenant)
        tasks.sweep()
        tasks.index()
        assert memory.sql("select tenant from turns where window_id is null") == [(hr.tenant,)]
        assert tenants_in(memory, "vectors") == ["default"]
    tasks.sweep()
    tasks.index()
    assert memory.sql("select count(*) from vectors") == [(3,)]
    assert memory.sql("select distinct state from windows") == [("ready",)]


def test_an_embedder_that_fails_for_one_tenant_goes_on_for_the_others(worker, memory, hr, scripted):
    scripted.respond = lambda request: status_error(400) if "secret" in str(request) else default_script(request)
    memory.store(turn(1))
    worker()
    tasks.sweep()
    tasks.index()
    assert tenants_in(memory, "vectors") == ["default"]
    asked = len(scripted.requests)
    tasks.index()
    assert len(scripted.requests) == asked


def test_a_locked_tenant_takes_no_extraction_thread(worker, memory, hr):
    memory.store(turn(1, "pet = cat"))
    state = worker()
    tasks.sweep()
    with hr.database.transaction() as connection:
        locks.lock_exclusive(connection, hr.tenant)
        with state.leases.next_lease() as first, state.leases.next_lease() as second:
            assert (first.tenant, second) == ("default", None)


def test_replies_that_wait_for_a_locked_tenant_leave_their_threads_to_others(worker, memory, hr, scripted):
    locked = threading.Event()
    scripted.respond = lambda request: locked.wait(30) and default_script(request)
    hr.store(turn(2, "bonus = secret", channel="D1", visibility="dm"))
    hr.cut()
    worker(concurrency=2)
    tasks.extract()
    assert eventually(lambda: len(scripted.requests) == 2)
    with hr.database.transaction() as connection:
        locks.lock_exclusive(connection, hr.tenant)
        memory.store(turn(1, "pet = cat"))
        memory.cut()
        locked.set()
        assert eventually(lambda: memory.values() == ["cat"])
    assert eventually(lambda: hr.totals()["pending"] == 0)
    assert len(scripted.requests) == 3


def test_a_backfill_is_not_indexed_while_it_is_being_read(worker, memory, leases):
    memory.store(turn(1))
    memory.cut()
    state = worker()
    with leases.next_lease():
        tasks.index()
        assert "default" in state.served(state.indexer.tenants_with_work)
        leases.stop()
    tasks.index()
    assert "default" not in state.served(state.indexer.tenants_with_work)


def test_turns_that_only_wait_are_not_looked_at_again(worker, memory, hr, monkeypatch):
    looked, close = [], cutter.close_due_windows
    monkeypatch.setattr(cutter, "close_due_windows", lambda *given: looked.append(given[1]) or close(*given))
    memory.store(turn(1, ts=memory.now().isoformat()), live=True)
    state = worker(silence_seconds=600)
    for _ in range(3):
        tasks.sweep()
        tasks.index()
    assert (looked, state.served(state.indexer.tenants_with_work)) == (["a-hr", "default"], [])
    memory.store(turn(2, "sorry, I meant Leeds", ts=memory.now().isoformat()), live=True)
    tasks.sweep()
    assert memory.sql("select closed_by from windows where tenant = 'default'") == [("correction",)]
    later = memory.now() + timedelta(seconds=6)
    monkeypatch.setattr(cutter, "now", lambda _: later)
    tasks.sweep()
    assert looked[2:] == ["default", "a-hr"]


def nights_finished(memory):
    return sorted(tenant for (tenant,) in memory.sql("select tenant from consolidations where finished_at is not null"))


def test_a_slow_night_holds_up_no_other_and_none_is_run_twice(worker, memory, hr):
    memory.store(turn(1))
    memory.sql("update tenants set created_at = now() - interval '3 days'")
    worker()
    with ThreadPoolExecutor() as threads, hr.database.transaction() as connection:
        locks.lock_cutting(connection, hr.tenant)
        threads.submit(tasks.consolidate)
        assert eventually(lambda: nights_finished(memory) == ["default"])
        for tenant in "bcde":
            Memory(memory.database, tenant).store(turn(1))
        memory.sql("update tenants set created_at = now() - interval '3 days'")
        tasks.consolidate()
        assert nights_finished(memory) == ["b", "c", "d", "default", "e"]
    assert memory.sql("select count(*) as begun, count(finished_at) from consolidations") == [(6, 6)]


def test_locked_tenants_take_none_of_the_nights_threads(worker, memory):
    for tenant in ("a", "b", "c", "default"):
        Memory(memory.database, tenant).store(turn(1))
    memory.sql("update tenants set created_at = now() - interval '3 days'")
    worker()
    with ThreadPoolExecutor() as threads, memory.database.transaction() as connection:
        for tenant in "abc":
            locks.lock_exclusive(connection, tenant)
        threads.submit(tasks.consolidate).result(timeout=60)
        assert nights_finished(memory) == ["default"]
    tasks.consolidate()
    assert nights_finished(memory) == ["a", "b", "c", "default"]


def test_a_vector_index_that_waits_for_a_backup_holds_up_no_others_indexing(worker, memory, hr, monkeypatch):
    monkeypatch.setattr(indexing, "GRAPH_FROM_VECTORS", 0)
    worker()
    tasks.sweep()
    with ThreadPoolExecutor() as threads, memory.database.snapshot() as backup:
        backup.execute("select from vectors")
        threads.submit(tasks.index)
        assert eventually(lambda: memory.sql("select 1 from pg_stat_progress_create_index where phase ~ 'snapshots'"))
        memory.store(turn(1))
        memory.cut()
        tasks.index()
        assert sorted(tenants_in(memory, "vectors")) == [hr.tenant, "default"]
    with memory.database.connection() as connection:
        assert indexing.has_hnsw_index(connection, hr.tenant)


def test_a_worker_with_another_embedder_drops_no_vectors_and_says_so(worker, hr):
    worker()
    tasks.sweep()
    tasks.index()
    hr.store(turn(2, minute=900))
    worker(embedder="openai:other")
    tasks.sweep()
    tasks.index()
    assert hr.sql("select count(*) from vectors") == [(1,)]
    ((chore, reason),) = hr.sql("select chore, reason from chore_failures")
    assert (chore, "factfold index" in reason) == ("embedding", True)
    worker()
    tasks.index()
    assert (hr.sql("select count(*) from vectors"), hr.sql("select * from chore_failures")) == ([(2,)], [])


def test_a_locked_tenants_old_turns_go_after_the_others(worker, memory, hr):
    memory.store(turn(1, "pet = cat"))
    state = worker()
    tasks.sweep()
    while state.processor.process_next():
        pass
    for tenant in (hr, memory):
        tenant.consolidate()
    memory.sql("update tenants set keep_turns_days = 30")
    with ThreadPoolExecutor() as threads, hr.database.transaction() as connection:
        locks.lock_exclusive(connection, hr.tenant)
        threads.submit(tasks.expire_old_text)
        assert eventually(lambda: tenants_in(memory, "turns") == [hr.tenant])
    assert tenants_in(memory, "turns") == []


def test_a_consolidation_drops_old_turns(memory, drain):
    memory.store(turn(1, "pet = cat"))
    drain()
    memory.sql("update tenants set keep_turns_days = 30")
    memory.consolidate()
    assert (memory.totals()["turns"], memory.values()) == (0, ["cat"])
