"""Postgres turns read-only, or what leads to it freezes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from evals.chaos.pooler import Pooler
from evals.scripted_model import default_script
from factfold.cli import diagnosis
from factfold.http import monitoring
from pipeline.extract import worker
from pipeline.extract.leases import recover_expired
from storage import connection as watching
from storage import queue
from storage.connection import Frozen, ReadOnly
from storage.database import Database
from tests.memory import Memory, turn
from tests.server import Api
from tests.waiting import eventually
from workers.settings import Settings


@pytest.fixture
def fail_over(servers, database_url):
    """Make the database read-only and end its sessions, or writable again, which the open sessions never learn."""
    name = conninfo_to_dict(database_url)["dbname"]

    def switch(*, read_only):
        with psycopg.connect(servers.admin_url, autocommit=True) as admin:
            admin.execute(f"alter database {name} set default_transaction_read_only = {read_only}")
            if read_only:
                admin.execute("select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = %s", [name])

    return switch


@pytest.fixture
def pooler(database_url, monkeypatch):
    monkeypatch.setattr(watching, "SILENCE_SECONDS", 0.2)
    with closing(Pooler(database_url)) as opened:
        yield opened


def test_a_read_only_database_is_an_outage_that_ends_by_itself(api, memory, database_url, fail_over):
    token = api.token("write", "read")
    fail_over(read_only=True)
    assert api.post("/v1/turns", token, turns=[turn(1)]).status_code == 503
    ready = api.http.get("/readyz")
    assert (ready.status_code, ready.json()) == (503, {"status": "Postgres is read-only"})
    assert api.get("/v1/facts", token).status_code == 200
    fail_over(read_only=False)
    assert eventually(lambda: api.http.get("/readyz").status_code == 200)
    assert api.post("/v1/turns", token, turns=[turn(1)]).is_success
    assert memory.totals()["turns"] == 1


def test_doctor_names_a_read_only_database(database_url, fail_over, monkeypatch):
    monkeypatch.setenv("FACTFOLD_DATABASE_URL", database_url)
    monkeypatch.setenv("FACTFOLD_LLM_BASE_URL", "")
    monkeypatch.setattr(diagnosis, "_tagger", lambda _: diagnosis.Check("model", "left out"))
    fail_over(read_only=True)
    (wrong,) = [check for check in diagnosis.diagnose("default") if check.advice]
    assert wrong.check == "Postgres" and "read-only" in wrong.found


def test_a_worker_keeps_its_reply_through_a_failover_of_any_length(memory, processor, scripted, fail_over, monkeypatch):
    calls, waits = [], []

    def respond(request):
        calls.append(request)
        fail_over(read_only=True)
        return default_script(request)

    class Time:
        @staticmethod
        def sleep(seconds):
            waits.append(seconds)
            if len(waits) == 2 * len(worker.COMMIT_WAITS):
                fail_over(read_only=False)
            threading.Event().wait(0.02)

    monkeypatch.setattr(worker, "time", Time)
    scripted.respond = respond
    memory.store(turn(1, "lives_in = Leeds"))
    memory.cut()
    assert processor.process_next()
    assert (memory.values(), len(calls)) == (["Leeds"], 1)
    assert memory.sql("select state, error from windows") == [("done", None)]


def test_a_lease_that_could_not_be_renewed_is_left_to_its_worker_for_a_while(memory, database_url, fail_over):
    memory.store(turn(1))
    memory.cut()
    with memory.database.connection() as connection:
        assert queue.lease_next(connection, timedelta(0))
    with Database(database_url, frozen_after=600) as sweeper:
        fail_over(read_only=True)
        with pytest.raises(ReadOnly):
            sweeper.check_writable()
        fail_over(read_only=False)
        assert eventually(lambda: Memory(sweeper).sql("show transaction_read_only") == [("off",)])
        recover_expired(sweeper)
        assert memory.sql("select state from windows") == [("leased",)]
    with Database(database_url, frozen_after=600) as calm:
        recover_expired(calm)
        assert Memory(calm).sql("select state from windows") == [("ready",)]


def test_a_frozen_pooler_fails_readiness_and_requests_until_it_thaws(pooler, servers, monkeypatch):
    monkeypatch.setattr(monitoring, "PATIENCE_SECONDS", 0.2)
    with Database(pooler.url) as database, Api(Settings(redis_url=servers.redis_url), database) as api:
        token = api.token("write")
        with database.connection() as held, ThreadPoolExecutor() as pool:
            pooler.freeze()
            statement = pool.submit(held.execute, "select")
            assert api.http.get("/readyz").status_code == 503
            assert isinstance(statement.exception(), Frozen)
        pooler.thaw()
        assert eventually(lambda: api.http.get("/readyz").status_code == 200)
        assert api.post("/v1/turns", token, turns=[turn(1)]).is_success


def test_a_connection_that_the_network_lost_is_given_up_and_a_long_statement_is_not(pooler):
    with Database(pooler.url, connections=1) as database:
        memory = Memory(database)
        assert memory.sql("select 1 from pg_sleep(1)") == [(1,)]
        pooler.abandon()
        with pytest.raises(Frozen):
            memory.store(turn(1))
        assert memory.store(turn(1)).new == 1
