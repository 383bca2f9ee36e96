import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
import redis

from factfold.embedded.daemons import Daemon
from factfold.embedded.errors import ServiceError
from factfold.embedded.home import running, stop_all
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.processes import is_alive
from factfold.embedded.redis import ensure_redis, ensure_usable_redis
from tests.waiting import eventually

START_BOTH = """
import sys
from factfold.embedded import home, postgres, redis
from workers.settings import Settings
print(postgres.ensure_postgres(Settings()), redis.ensure_redis(Settings()))
print(*{"psycopg", "redis", "rattler", "gguf", "xllamacpp", "huggingface_hub", "celery"} & set(sys.modules))
"""


def start_both(settings):
    environment = os.environ | {"FACTFOLD_HOME": str(settings.home), "FACTFOLD_CACHE": str(settings.cache)}
    return subprocess.Popen([sys.executable, "-c", START_BOTH], env=environment, stdout=subprocess.PIPE, text=True)


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_your_own_servers_are_left_alone(home_settings):
    settings = home_settings.model_copy(update={"database_url": "postgresql:///mine", "redis_url": "redis://mine"})
    assert (ensure_postgres(settings), ensure_redis(settings)) == ("postgresql:///mine", "redis://mine")
    assert stop_all(settings) == running(settings) == []
    assert not settings.home.exists()


def test_a_redis_that_an_older_release_started_begins_to_keep_its_tasks(home_settings, database_url, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr("factfold.embedded.redis.OPTIONS", ['save ""'])
        url = ensure_redis(home_settings)
    with redis.Redis.from_url(url) as client:
        client.lpush("factfold.control", "task")
    ensure_usable_redis(home_settings, database_url)
    server = Daemon(home_settings.home, "redis").process()
    server.kill()
    assert eventually(lambda: not is_alive(server))
    with redis.Redis.from_url(ensure_redis(home_settings)) as client:
        assert client.lrange("factfold.control", 0, -1) == [b"task"]


def test_a_home_that_is_a_file_is_named(home_settings, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ServiceError, match=r"Cannot use .*file as Factfold's home"):
        ensure_redis(home_settings.model_copy(update={"home": tmp_path / "file"}))


@pytest.mark.slow
def test_commands_racing_to_start_a_home_share_its_servers(home_settings):
    commands = [start_both(home_settings) for _ in range(3)]
    # Reading to the end also shows that the servers do not hold the commands' pipes.
    answers = {command.communicate()[0].splitlines()[0] for command in commands}
    urls, heavy_imports = start_both(home_settings).communicate()[0].splitlines()
    assert answers == {urls}
    assert heavy_imports == ""

    servers = [Daemon(home_settings.home, kind).process() for kind in ("postgres", "redis")]
    backends = servers[0].children()
    assert stop_all(home_settings) == ["redis", "postgres"]
    assert not any(map(is_alive, servers + backends))
    assert stop_all(home_settings) == []


@pytest.mark.slow
def test_postgres_is_complete_and_private(home_settings, tmp_path):
    mode_before = tmp_path.stat().st_mode
    url = ensure_postgres(home_settings)
    execute(url, "CREATE EXTENSION vector; CREATE EXTENSION btree_gist; CREATE EXTENSION pg_trgm")
    assert execute(
        url,
        "SELECT current_database(), current_setting('server_encoding'), current_setting('timezone'),"
        " current_setting('fsync'), lower('É'), 'Z' < 'a', similarity('Москва', 'москва'),"
        " '[0,3]'::vector <-> '[4,0]', extract(hour FROM '2021-01-01Z'::timestamptz AT TIME ZONE 'Asia/Tokyo')",
    ) == [("factfold", "UTF8", "UTC", "on", "é", True, 1, 5, 9)]

    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(url, password="guess")
    with pytest.raises(psycopg.DataError):
        execute(url, "SELECT 'my secret'::int")
    stop_all(home_settings)
    assert "my secret" not in (home_settings.home / "logs" / "postgres.log").read_text()
    assert all(path.stat().st_mode & 0o077 == 0 for path in home_settings.home.iterdir())
    assert tmp_path.stat().st_mode == mode_before


@pytest.mark.slow
def test_redis_needs_its_password_and_leaves_a_taken_port(home_settings):
    port = urlsplit(ensure_redis(home_settings)).port
    with redis.Redis("127.0.0.1", port, retry=None) as stranger, pytest.raises(redis.AuthenticationError):
        stranger.ping()
    stop_all(home_settings)
    with socket.create_server(("127.0.0.1", port)), redis.Redis.from_url(ensure_redis(home_settings)) as client:
        assert client.ping()


@pytest.mark.slow
def test_a_killed_home_starts_again_and_spares_the_heirs_of_its_pids(home_settings):
    home = home_settings.home
    urls = ensure_postgres(home_settings), ensure_redis(home_settings)
    execute(urls[0], "CREATE TABLE kept AS SELECT 7")
    with (
        ThreadPoolExecutor() as pool,
        psycopg.connect(urls[0], autocommit=True) as connection,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        backend = psutil.Process(connection.info.backend_pid)
        endless = pool.submit(connection.execute, "DO $$ BEGIN LOOP END LOOP; END $$")
        assert eventually(lambda: " ".join(backend.cmdline()).strip().endswith("DO"))
        for daemon in Daemon(home, "postgres"), Daemon(home, "redis"):
            daemon.process().kill()
            assert eventually(lambda daemon=daemon: daemon.process() is None)
            record = json.loads(daemon.record_file.read_text())
            daemon.record_file.write_text(json.dumps(record | {"pid": bystander.pid}))
        (home / "postgres" / "data" / "postmaster.pid").write_text(f"{bystander.pid}\n")

        assert running(home_settings) == []
        assert ensure_postgres(home_settings) == urls[0]
        assert isinstance(endless.exception(), psycopg.OperationalError)
        assert execute(urls[0], "TABLE kept") == [(7,)]
        assert stop_all(home_settings) == ["postgres"]
        assert bystander.poll() is None
    assert ensure_redis(home_settings) == urls[1]


@pytest.mark.slow
def test_a_command_killed_during_initdb_leaves_a_home_that_starts(home_settings):
    folder = home_settings.home / "postgres"
    with start_both(home_settings) as command:
        assert eventually(lambda: list(folder.glob("new-*/data/PG_VERSION")))
        command.kill()
    assert execute(ensure_postgres(home_settings), "SELECT 1") == [(1,)]


@pytest.mark.slow
def test_a_copied_home_has_its_own_data_and_servers(home_settings, tmp_path):
    execute(ensure_postgres(home_settings), "CREATE TABLE kept AS SELECT 7")
    stop_all(home_settings)
    copy = home_settings.model_copy(update={"home": shutil.copytree(home_settings.home, tmp_path / "copy")})
    original_url = ensure_postgres(home_settings)
    shutil.copytree(home_settings.home / "run", copy.home / "run", dirs_exist_ok=True)
    try:
        assert execute(ensure_postgres(copy), "DELETE FROM kept RETURNING *") == [(7,)]
    finally:
        stop_all(copy)
    assert execute(original_url, "TABLE kept") == [(7,)]


@pytest.mark.slow
def test_a_server_that_cannot_start_names_the_cause_and_its_log(home_settings):
    data = home_settings.home / "postgres" / "data"
    data.mkdir(parents=True)
    with pytest.raises(ServiceError, match=r"(?s)stopped while starting.*postgres\.log.*postgresql\.conf"):
        ensure_postgres(home_settings)
