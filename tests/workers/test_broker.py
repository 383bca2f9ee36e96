"""The broker's connection, its leases on tasks, and beat, against a real Redis."""

import socket
import subprocess
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from kombu import Connection, Consumer, Exchange, Queue
from redis import Redis

from evals.harness import wait_until
from factfold.embedded.programs import ensure_programs
from workers.beat import SteadyScheduler
from workers.broker import UnusableBroker, check, installation_of, tasks_with_turns, wait_until_usable
from workers.celery import CONTROL_QUEUE, make_app
from workers.settings import Settings
from workers.transport import Channel, Leases


@pytest.fixture
def redis(servers):
    with Redis.from_url(servers.redis_url) as client:
        client.flushall()
        yield client
        client.acl_deluser("limited")
        client.flushall()


@pytest.fixture
def app(servers, redis):
    with make_app(Settings(redis_url=servers.redis_url)) as made:
        yield made


def take_one(connection):
    taken = []
    Consumer(connection, [Queue(CONTROL_QUEUE)], on_message=taken.append).consume()
    connection.drain_events(timeout=5)
    return taken[0]


def age_leases(redis, seconds):
    for tag in redis.zrange(Channel.unacked_index_key, 0, -1):
        redis.zincrby(Channel.unacked_index_key, -seconds, tag)


@pytest.mark.parametrize("clock_step", [60, -7200])
def test_a_task_comes_again_if_its_worker_dies_as_it_takes_it(app, redis, monkeypatch, clock_step):
    sent = app.send_task("factfold.ingest", ["default", []])
    with monkeypatch.context() as dying, app.connection_for_read() as connection, pytest.raises(SystemExit):
        dying.setattr(Leases, "append", lambda *_: exit())
        take_one(connection)
    with app.connection_for_read() as connection:
        connection.default_channel.qos.restore_visible()
        assert redis.llen(CONTROL_QUEUE) == 0
        age_leases(redis, clock_step)
        connection.default_channel.qos.restore_visible()
        assert take_one(connection).headers["id"] == sent.id


def test_a_living_worker_keeps_its_task_until_it_acknowledges_it(app, redis):
    app.send_task("factfold.ingest", ["default", []])
    with app.connection_for_read() as connection:
        message = take_one(connection)
        age_leases(redis, 60)
        connection.default_channel.qos.restore_visible()
        assert (redis.llen(CONTROL_QUEUE), redis.hlen(Channel.unacked_key)) == (0, 1)
        assert tasks_with_turns(app) == 1
        message.ack()
    assert not redis.exists(CONTROL_QUEUE, Channel.unacked_key, Channel.unacked_index_key)


def test_beat_reads_no_calendar_clock_and_piles_nothing_up(app, redis, monkeypatch, tmp_path):
    beat, started = SteadyScheduler(app, schedule_filename=str(tmp_path / "schedule")), time.monotonic()

    def tick_at(seconds):
        monkeypatch.setattr(time, "monotonic", lambda: started + seconds)
        beat.tick()
        return b"".join(redis.lrange(CONTROL_QUEUE, 0, -1)).decode()

    assert [tick_at(seconds).count("factfold.sweep") for seconds in (0, 3, 6)] == [1, 1, 1]
    redis.delete(CONTROL_QUEUE)
    assert tick_at(7) == ""
    sent = tick_at(9)
    assert "factfold.sweep" in sent
    assert '"expires": null' in sent


def test_our_setting_wins_over_celerys_own(servers, redis, monkeypatch):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", servers.redis_url.removesuffix("/0") + "/5")
    with make_app(Settings(redis_url=servers.redis_url)) as app:
        app.send_task("factfold.sweep")
        with app.connection_for_read() as connection:
            assert take_one(connection).headers["task"] == "factfold.sweep"
    assert redis.info("keyspace").keys() == {"db0"}


def test_a_second_installation_is_refused_by_name(app, servers, database_url):
    first, second = installation_of(database_url), installation_of(servers.admin_url)
    for _ in range(2):
        check(app, first, claim="if free")
    with pytest.raises(UnusableBroker, match=rf"another installation \({first}\)"):
        check(app, second, claim="if free")


@pytest.mark.parametrize(
    ("rights", "cause"),
    [
        ("~* &* +@all -@dangerous", None),
        ("~* resetchannels +@all", "lacks a permission.*channel"),
        ("~* &* +@all -@scripting", "lacks a permission.*eval"),
        ("~other:* &* +@all", "lacks a permission.*key"),
        ("~* &* +@all off", "user or password"),
    ],
)
def test_a_user_without_the_rights_is_refused_by_name(servers, redis, rights, cause):
    redis.execute_command("ACL", "SETUSER", "limited", "on", ">secret", *rights.split())
    with make_app(Settings(redis_url=f"redis://limited:secret@127.0.0.1:{urlsplit(servers.redis_url).port}/0")) as app:
        if cause is None:
            check(app, "ours", claim="if free")
            assert redis.keys() == [b"factfold.installation"]
        else:
            with pytest.raises(UnusableBroker, match=cause):
                check(app, None)


@pytest.fixture
def own_redis(tmp_path):
    """Start another Redis, whose options may name its port as PORT."""
    started = []

    def start(*options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        program = ensure_programs(Settings()) / "redis-server"
        command = [program, "--bind", "127.0.0.1", "--save", "", *(each.replace("PORT", str(port)) for each in options)]
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL))

        def listens():
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        wait_until(listens, 20)
        return port

    yield start
    for server in started:
        server.kill()
        server.wait()


def test_a_full_redis_is_named_and_can_be_drained(own_redis):
    url = f"redis://127.0.0.1:{own_redis('--port', 'PORT')}"
    with make_app(Settings(redis_url=url)) as app, Redis.from_url(url) as redis:
        sent = app.send_task("factfold.ingest", ["default", []])
        redis.config_set("maxmemory", 1)
        check(app, "ours", claim="if free")
        with pytest.raises(UnusableBroker, match="it is full"):
            check(app, "ours")
        with app.connection_for_read(transport_options={"installation": "ours"}) as connection:
            Consumer(connection.channel(), [Queue("inspect", Exchange("all", "fanout"))], no_ack=True).consume()
            with suppress(TimeoutError):
                connection.drain_events(timeout=0.1)
            message = take_one(connection)
            connection.default_channel.qos.restore_visible()
            message.requeue()
            assert (redis.llen(CONTROL_QUEUE), redis.hlen(Channel.unacked_key)) == (1, 0)
        with app.connection_for_read() as connection:
            message = take_one(connection)
            message.ack()
        assert message.headers["id"] == sent.id
        assert not redis.exists(CONTROL_QUEUE, Channel.unacked_key)


@pytest.mark.parametrize("is_waiting", [False, True])
@pytest.mark.parametrize("holds_a_task", [False, True])
def test_a_lost_connection_fails_only_in_ways_that_a_worker_survives(own_redis, is_waiting, holds_a_task):
    url = f"redis://127.0.0.1:{own_redis('--port', 'PORT')}"
    with make_app(Settings(redis_url=url)) as app, Redis.from_url(url, retry=None) as redis:
        app.send_task("factfold.ingest", ["default", []])
        connection = app.connection_for_read()
        survived, message = connection.connection_errors, take_one(connection)
        if is_waiting:
            connection.default_channel._brpop_start()
        inspect = Queue("inspect", Exchange("all", "fanout"), auto_delete=True)
        Consumer(connection.channel(), [inspect], no_ack=True).consume()
        if not holds_a_task:
            connection.default_channel.qos.restore_unacked()
        redis.shutdown(nosave=True)
        # As Celery tidies up before it reconnects. The task ends only afterwards.
        connection.collect()
        connection.close()
        with pytest.raises(survived):
            message.ack()


def test_a_wake_up_goes_before_waiting_turns_which_keep_their_order(app, redis):
    first, second = (app.send_task("factfold.ingest", ["default", []]) for _ in range(2))
    sweep, taken = app.send_task("factfold.sweep"), []
    with app.connection_for_read() as connection:
        Consumer(connection, [Queue(CONTROL_QUEUE)], on_message=taken.append).consume()
        connection.drain_events(timeout=5)
    assert [message.headers["id"] for message in taken] == [sweep.id, first.id, second.id]


def test_a_starting_worker_puts_back_only_the_turns_that_kombu_holds(app, servers, redis, database_url):
    with Connection(servers.redis_url) as old:
        for task in ("bot.reply", "factfold.ingest"):
            sent = app.send_task(task, ["default", []])
            take_one(old)
        assert redis.hlen("unacked") == 2
        wait_until_usable(app, database_url)
        assert (redis.llen(CONTROL_QUEUE), redis.zcard("unacked_index")) == (1, 1)
        assert [b"bot.reply" in entry for entry in redis.hvals("unacked")] == [True]
        with app.connection_for_read() as connection:
            assert take_one(connection).headers["id"] == sent.id


def test_a_redis_without_a_needed_command_is_refused_by_name(own_redis):
    port = own_redis("--port", "PORT", "--rename-command", "BLMOVE", "")
    with make_app(Settings(redis_url=f"redis://127.0.0.1:{port}")) as app, pytest.raises(UnusableBroker, match=r"6\.2"):
        check(app, None)


def test_rediss_verifies_the_certificate(own_redis, tmp_path):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=r"
    subprocess.run([*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ("--tls-port", "PORT", "--tls-cert-file", "cert", "--tls-key-file", "key", "--tls-auth-clients", "no")
    url = f"rediss://127.0.0.1:{own_redis('--port', '0', *tls)}/0"
    trusting = f"{url}?ssl_ca_certs={tmp_path / 'cert'}"
    for untrusted in (url, trusting.replace("127.0.0.1", "localhost")):
        with make_app(Settings(redis_url=untrusted)) as app, pytest.raises(UnusableBroker, match="not trusted"):
            check(app, None)
    with make_app(Settings(redis_url=trusting)) as app:
        check(app, None)


def test_a_unix_socket_serves(own_redis, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "socket"
    own_redis("--port", "PORT", "--unixsocket", str(path))
    wait_until(path.exists, 20)
    with make_app(Settings(redis_url=f"redis+socket://{path}")) as app:
        check(app, None)
        app.send_task("factfold.sweep")
        with app.connection_for_read() as connection:
            assert take_one(connection).headers["task"] == "factfold.sweep"
