"""The manual's bot with a Celery app of its own, and commands that are cut short, on real processes."""

import re
import socket
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg_pool import PoolClosed
from redis import Redis

from evals.scripted_model import default_script, delayed
from factfold.cli.interruption import interruptible
from factfold.embedded.daemons import Daemon
from factfold.embedded.errors import ServiceError
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis
from pipeline.window import assign
from storage import locks
from storage.database import Database
from tests.memory import Memory, turn
from tests.waiting import eventually
from workers.celery import make_app
from workers.settings import Settings
from workers.transport import INSTALLATION_KEY

MANUAL = Path(__file__).parents[3] / "docs/how-to/bot.md"
GUILD = 1234567890123456789


def message(number, text, author=7):
    ids = {name: SimpleNamespace(id=id_) for name, id_ in (("guild", GUILD), ("channel", 5), ("author", author))}
    return SimpleNamespace(id=number, content=text, created_at=datetime.now(UTC), **ids)


@pytest.mark.slow
def test_the_manuals_bot_loses_nothing_to_down_or_a_failover(bare, scripted, monkeypatch):
    bare.environment |= {"FACTFOLD_LLM_BASE_URL": scripted.url, "FACTFOLD_LEASE_SECONDS": "2"}
    settings = Settings(home=bare.folder / "home")
    broker = ensure_redis(settings)
    monkeypatch.setenv("MEMORY_BROKER_URL", broker)
    bot = {}
    exec(re.search(r"## Send turns through Celery.*?```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], bot)
    bot["record"](message(1, "pet = axolotl"))
    bot["record"](message(2, "pet = quokka", author=None))
    bot["memory"].send_task("factfold.injest", [GUILD, [turn(9)]], queue="factfold.control")
    bare.run("down")
    assert bare.rows("up")[0]["broker_url"] == broker
    worker, log = Daemon(settings.home, "worker", "up").process(), settings.home / "logs/worker.log"

    with psycopg.connect(ensure_postgres(settings), autocommit=True) as admin:

        def count(table):
            return admin.execute(f"select count(*) from {table} where tenant = '{GUILD}'").fetchone()[0]

        assert eventually(lambda: (count("turns"), count("refused")) == (1, 2))
        admin.execute("alter system set default_transaction_read_only = on")
        admin.execute("select pg_reload_conf()")
        assert eventually(lambda: admin.execute("show transaction_read_only").fetchone() == ("on",))
        bot["record"](message(3, "team = red"))
        assert eventually(lambda: "turns wait in Redis" in log.read_text())
        with socket.create_server(("127.0.0.1", 0)) as silent, Redis.from_url(broker) as redis:
            redis.replicaof(*silent.getsockname())
            assert eventually(lambda: "ReadOnlyError" in log.read_text())
            redis.replicaof("NO", "ONE")
        admin.execute("alter system reset default_transaction_read_only")
        admin.execute("select pg_reload_conf()")
        assert eventually(lambda: count("turns") == 2)

    assert Daemon(settings.home, "worker", "up").process() == worker
    causes = sorted(row["cause"] for row in bare.rows("refused", "--tenant", GUILD))
    assert causes == ["author: must not be null", "there is no task called factfold.injest"]
    assert bare.rows("retry", "--tenant", GUILD) == [{"retried": 1}]
    assert "1 record sent through Celery could not be stored" in bare.run("status", "--tenant", GUILD).stdout
    assert bare.rows("refused", "--tenant", GUILD, "--discard") == [{"discarded": 1}]
    bare.run("down")
    assert not [path for path in (settings.home / "redis").rglob("*.aof") if path.stat().st_size > 20_000]
    assert not re.search("axolotl|quokka", log.read_text())


@pytest.mark.slow
def test_sigterm_ends_a_worker_that_waits_for_the_model_and_up_starts_another(factfold, scripted, servers, memory):
    scripted.respond = lambda request: delayed(600, default_script(request))
    factfold.run("up")
    with make_app(Settings(redis_url=servers.redis_url)) as app:
        app.send_task("factfold.ingest", ["default", [turn(1, "actually pet = cat")]])
    assert eventually(lambda: scripted.requests)
    worker = Daemon(factfold.folder / "home", "worker", "up")
    worker.process().terminate()
    assert eventually(lambda: worker.process() is None)
    scripted.respond = default_script
    factfold.run("up")
    assert eventually(lambda: memory.values() == ["cat"])


def test_up_and_doctor_refuse_another_installations_redis(factfold, servers):
    with Redis.from_url(servers.redis_url) as redis:
        redis.set(INSTALLATION_KEY, "database theirs")
    assert "serves another installation (database theirs)" in " ".join(factfold.run("up", status=1).stderr.split())
    (check,) = (row for row in factfold.rows("doctor", status=1) if row["check"] == "Redis")
    assert "another installation" in check["found"]


def test_down_during_an_import_gives_a_count(bare):
    settings = Settings(home=bare.folder / "home")
    command = bare.command("import", bare.file(turn(1), turn(2), turn(3) | {"tenant": "held"}), "--no-wait")
    with Database(ensure_postgres(settings)) as database:
        with psycopg.connect(ensure_postgres(settings), row_factory=dict_row) as holder:
            locks.lock_exclusive(holder, "held")
            with subprocess.Popen(command, env=bare.environment, stderr=subprocess.PIPE, text=True) as importing:
                assert eventually(lambda: Memory(database).sql("select 1 from pg_locks where not granted"))
                bare.run("down")
                said = " ".join(importing.communicate()[1].split())
            holder.close()
        assert said == "Error: Postgres was stopped. 2 turns stored. Run the same import again to go on."

        # Between two queries, it is the pool that would wait for the server.
        with pytest.raises(ServiceError, match="stopped") as raised, interruptible(settings, database, str):
            Memory(database).sql("select")
        assert isinstance(raised.value.__cause__, PoolClosed)


def test_cutting_stops_at_its_deadline(memory, monkeypatch):
    monkeypatch.setattr(assign, "PAGE_TURNS", 1)
    memory.store(*(turn(number) for number in range(100)))
    assign.close_due_windows(memory.database, "default", assign.BreakPolicy(), everything=True, deadline=0)
    assert memory.sql("select count(window_id) from turns") == [(30,)]
