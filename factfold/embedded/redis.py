"""The embedded Redis. It keeps nothing on disk: Postgres holds the work, and Redis only announces it."""

from pathlib import Path

from factfold.embedded.daemons import Daemon, stop_daemons
from factfold.embedded.endpoints import LOOPBACK, choose_endpoint, read_endpoint
from factfold.embedded.folders import private_folder, write_private
from factfold.embedded.locks import locked
from factfold.embedded.programs import SERVER_ENVIRONMENT, ensure_programs
from workers.settings import Settings

STOP_SECONDS = 5


def ensure_redis(settings: Settings) -> str:
    """Return the URL of a Redis that answers, starting the home's own if none is configured."""
    if settings.redis_url:
        return settings.redis_url
    folder = private_folder(settings.home, "redis")
    server = Daemon(settings.home, "redis")
    with locked(folder / "lock"):
        if server.process() is None:
            _start(server, folder, ensure_programs(settings))
        endpoint = read_endpoint(folder)
        url = f"redis://:{endpoint.password}@{LOOPBACK}:{endpoint.port}/0"
        server.wait_until_ready(lambda: _answers(url))
    return url


def stop_redis(home: Path) -> None:
    with locked(private_folder(home, "redis") / "lock"):
        stop_daemons([Daemon(home, "redis")], STOP_SECONDS)


def _start(server: Daemon, folder: Path, programs: Path) -> None:
    endpoint = choose_endpoint(folder)
    options = [f"bind {LOOPBACK}", f"port {endpoint.port}", f"requirepass {endpoint.password}", 'save ""', ""]
    write_private(folder / "redis.conf", "\n".join(options))
    server.start([programs / "redis-server", "redis.conf"], folder=folder, environment=SERVER_ENVIRONMENT)


def _answers(url: str) -> bool:
    import redis

    try:
        with redis.Redis.from_url(url, socket_timeout=2) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False
