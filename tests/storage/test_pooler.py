"""A real PgBouncer on loopback, in front of the tests' own Postgres."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from factfold.embedded.cluster import server_account
from factfold.embedded.home import stop_all
from factfold.evaluation.scratch import scratch_tenants
from pipeline.restore import restore
from storage import scratch
from storage.database import Database
from storage.requirements import UnfitDatabase, refuse_shared_sessions
from tests.memory import Memory, turn
from tests.waiting import eventually
from workers.settings import Settings

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")


@pytest.fixture
def mode():
    return "transaction"


@pytest.fixture
def database_url(database_url, mode):
    server = conninfo_to_dict(database_url)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    target = " ".join(f"{name}={server[name]}" for name in ("host", "port", "user", "password"))
    url = database_url.replace(f":{server['port']}/", f":{port}/")

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (file := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = {target}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = {mode}\nserver_round_robin = 1\n"
        )
        account = server_account()
        with subprocess.Popen([PGBOUNCER, "-q", file], user=account and account.pw_uid) as pooler:
            try:
                assert eventually(lambda: pooler.poll() is not None or answers()) and pooler.poll() is None
                yield url
            finally:
                pooler.kill()


@pytest.fixture
def database(database_url):
    with Database(database_url, prepared=True, frozen_after=30) as opened:
        yield opened


def test_turns_become_facts_that_are_found(memory, drain):
    for number in range(6):
        memory.store(turn(number, f"lives_in = Town{number}", author=f"person{number}"), live=True)
        drain()
    assert (len(memory.values()), memory.totals()["pending"]) == (6, 0)
    assert memory.found("Town3")


def test_each_pool_has_its_settings_and_no_other_client_does(memory, database_url):
    settings = "select current_setting('lock_timeout') as waits, current_setting('idle_in_transaction_session_timeout')"
    with Database(database_url, lock_patience=0.5) as impatient, psycopg.connect(database_url) as other:
        for _ in range(4):
            assert Memory(impatient).sql(settings) == [("500ms", "0")]
            assert memory.sql(settings) == [("0", "30s")]
            assert other.execute(settings, prepare=False).fetchall() == [("0", "0")]
            other.commit()
        with impatient.snapshot() as connection:
            assert connection.execute("show lock_timeout").fetchall() == [{"lock_timeout": "500ms"}]
        Memory(impatient).sql("create index concurrently on tenants (created_at)")


def test_an_evaluation_keeps_its_tenants_until_it_ends(memory, database):
    with scratch_tenants(database, 1, like="default") as (name,):
        for _ in range(4):
            with database.connection() as connection:
                scratch.remove_abandoned(connection)
        assert (name,) in memory.sql("select id from tenants")
    assert (name,) not in memory.sql("select id from tenants")


def test_what_needs_a_session_is_refused(database, database_url):
    with database.connection() as connection, pytest.raises(UnfitDatabase, match="`backup` cannot work through"):
        refuse_shared_sessions(connection, "backup")
    with pytest.raises(UnfitDatabase, match="`restore` cannot work through"):
        restore(database_url, iter([]), replace=True)


@pytest.mark.parametrize("mode", ["session"])
def test_a_pooler_by_session_keeps_sessions(memory):
    memory.store(turn(1))
    with memory.database.connection() as connection:
        refuse_shared_sessions(connection, "backup")
        assert connection.prepare_threshold is not None


@pytest.mark.slow
def test_an_import_finishes_with_real_workers(memory, database_url, scripted, tmp_path):
    turns = [turn(number, "lives_in = Leeds", author=f"u{number}", channel=f"c{number % 20}") for number in range(60)]
    (file := tmp_path / "turns.jsonl").write_text("\n".join(map(json.dumps, turns)))
    settings = {"HOME": tmp_path / "home", "DATABASE_URL": database_url, "LLM_BASE_URL": scripted.url, "JUDGE": "false"}
    environment = os.environ | {f"FACTFOLD_{name}": str(value) for name, value in settings.items()}
    try:
        command = [Path(sys.executable).with_name("factfold"), "import", file, "--timeout", "80"]
        subprocess.run(command, env=environment, check=True)
    finally:
        stop_all(Settings(home=tmp_path / "home"))
    assert memory.values() == ["Leeds"] * 60
