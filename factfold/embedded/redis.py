"""The embedded Redis. It keeps its queues on disk, for turns sent through Celery that are not yet stored."""

import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from factfold.embedded.daemons import Daemon, stop_daemons
from factfold.embedded.endpoints import LOOPBACK, choose_endpoint, read_endpoint
from factfold.embedded.folders import private_folder, write_private
from factfold.embedded.locks import locked
from factfold.embedded.processes import POLL_SECONDS
from factfold.embedded.programs import SERVER_ENVIRONMENT, ensure_programs
from workers.settings import Settings

STOP_SECONDS = 5
OPTIONS = (
    'save ""',
    "appendonly yes",
    "appendfsync always",
    # The file holds a task's text until it is rewritten. Beat's wake-ups alone fill this in a few minutes.
    "auto-aof-rewrite-min-size 256kb",
    "auto-aof-rewrite-percentage 10",
    "loglevel warning",
)


def ensure_redis(settings: Settings) -> str:
    """Return the URL of a Redis that answers, starting the home's own if none is configured."""
    if settings.redis_url:
        return settings.redis_url
    folder = private_folder(settings.home, "redis")
    server = Daemon(settings.home, "redis")
    with locked(folder / "lock"):
        if server.process() is None:
            _start(server, folder, ensure_programs(settings))
        url = _url(folder)
        server.wait_until_ready(lambda: _answers(url))
    return url


def ensure_usable_redis(settings: Settings, database_url: str) -> str:
    """As `ensure_redis`, but claim it for this database, and raise UnusableBroker if it cannot serve."""
    from workers.broker import check, installation_of
    from workers.celery import make_app

    url = ensure_redis(settings)
    if not settings.redis_url:
        _apply_options(url)
    with make_app(settings.model_copy(update={"redis_url": url})) as app:
        # The embedded one is this home's, whichever database the home now uses.
        check(app, installation_of(database_url), claim="if free" if settings.redis_url else "always")
    return url


def stop_redis(home: Path) -> None:
    folder, server = private_folder(home, "redis"), Daemon(home, "redis")
    with locked(folder / "lock"):
        if server.process():
            _rewrite_file(_url(folder))
        stop_daemons([server], STOP_SECONDS)


def _url(folder: Path) -> str:
    endpoint = read_endpoint(folder)
    return f"redis://:{endpoint.password}@{LOOPBACK}:{endpoint.port}/0"


def _apply_options(url: str) -> None:
    """A server that an older release started still runs with that release's options."""
    import redis

    with redis.Redis.from_url(url, socket_timeout=STOP_SECONDS) as client:
        for name, value in map(shlex.split, OPTIONS):
            client.config_set(name, value)
        _wait_for_rewrite(client, time.monotonic() + STOP_SECONDS)


def _wait_for_rewrite(client: Any, deadline: float) -> None:
    while client.execute_command("INFO", "persistence")["aof_rewrite_in_progress"] and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def _rewrite_file(url: str) -> None:
    """Leave on disk only the tasks that still wait."""
    import redis

    deadline = time.monotonic() + STOP_SECONDS
    client: Any = redis.Redis.from_url(url, socket_timeout=2)
    with suppress(redis.RedisError), client:
        _wait_for_rewrite(client, deadline)
        client.bgrewriteaof()
        _wait_for_rewrite(client, deadline)


def _start(server: Daemon, folder: Path, programs: Path) -> None:
    endpoint = choose_endpoint(folder)
    options = [f"bind {LOOPBACK}", f"port {endpoint.port}", f"requirepass {endpoint.password}", *OPTIONS, ""]
    write_private(folder / "redis.conf", "\n".join(options))
    server.start([programs / "redis-server", "redis.conf"], folder=folder, environment=SERVER_ENVIRONMENT)


def _answers(url: str) -> bool:
    import redis

    try:
        with redis.Redis.from_url(url, socket_timeout=2) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False
