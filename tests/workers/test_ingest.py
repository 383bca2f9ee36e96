"""Turns sent through Celery, with a real worker and Redis, while tenants are locked."""

import os
import subprocess
import sys

import pytest
from kombu import Consumer, Queue
from redis import Redis

from storage import locks
from tests.memory import turn
from tests.waiting import eventually
from workers import ingest, set_aside
from workers.broker import tasks_with_turns
from workers.celery import CONTROL_QUEUE, make_app
from workers.settings import Settings
from workers.transport import Channel

WAITING = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'"


@pytest.fixture
def redis(servers):
    with Redis.from_url(servers.redis_url) as client:
        client.flushall()
        yield client
        client.config_set("maxmemory", 0)
        client.flushall()


@pytest.fixture
def app(servers, redis):
    with make_app(Settings(redis_url=servers.redis_url)) as made:
        yield made


@pytest.fixture
def start_worker(servers, database_url, scripted):
    started = []
    settings = {"DATABASE_URL": database_url, "REDIS_URL": servers.redis_url, "LLM_BASE_URL": scripted.url}
    environment = os.environ | {f"FACTFOLD_{name}": value for name, value in (settings | {"JUDGE": "false"}).items()}
    command = [sys.executable, "-m", "celery", "-A", "workers", "worker", "--without-mingle", "--without-gossip"]
    yield lambda: started.append(subprocess.Popen(command, env=environment))
    for worker in started:
        worker.kill()
        worker.wait()


@pytest.mark.slow
def test_locked_tenants_tasks_rest_while_anothers_are_stored_and_none_is_lost(app, redis, memory, start_worker):
    locked = [f"locked-{number}" for number in range(12)]
    with memory.database.transaction() as connection:
        for tenant in locked:
            locks.lock_exclusive(connection, tenant)
        start_worker()
        for number, tenant in enumerate(locked * 10 + ["other"] * 5):
            app.send_task("factfold.ingest", [tenant, [turn(number)]])
        assert eventually(lambda: memory.sql("select count(*) from turns") == [(5,)])
        at_rest = 0, ingest.WAITING_AT_ONCE
        assert eventually(lambda: (redis.llen(CONTROL_QUEUE), redis.hlen(Channel.unacked_key)) == at_rest)
        assert eventually(lambda: (memory.sql(WAITING), tasks_with_turns(app)) == ([(ingest.WAITING_AT_ONCE,)], 120))
    assert eventually(lambda: tasks_with_turns(app) == 0)
    assert memory.sql("select count(*) from turns") == [(125,)]


def test_a_full_redis_sets_tasks_aside_and_brings_them_back_in_order(app, redis):
    sent, taken = [app.send_task("factfold.ingest", ["a", []]).id for _ in range(2)], []
    with app.connection_for_read() as connection:
        Consumer(connection, [Queue(CONTROL_QUEUE)], on_message=taken.append).consume()
        redis.config_set("maxmemory", 1)
        connection.drain_events(timeout=5)
        for message in taken * 2:
            set_aside.add(app, "a", message.delivery_tag)
            message.channel.qos.ack(message.delivery_tag)
        assert (set_aside.tenants(app), tasks_with_turns(app)) == ({"a"}, 2)
        for _ in sent:
            set_aside.bring_back_oldest(app, "a")
            connection.drain_events(timeout=5)
        assert [message.headers["id"] for message in taken] == sent * 2
        assert set_aside.tenants(app) == set()
