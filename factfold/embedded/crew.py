"""The crew that does the work: a Celery worker, Celery beat and, with no other model set, the embedded one.

The lasting crew of `up` also has the HTTP server.
"""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from factfold.embedded.api import ensure_api
from factfold.embedded.crew_environment import (
    crew_environment,
    digest,
    model_url,
    proxy_exemption,
    settings_as_variables,
    with_embedded_model,
)
from factfold.embedded.daemons import Daemon, recorded_daemons, stop_daemons
from factfold.embedded.endpoints import LOOPBACK, Endpoint, answers_http, choose_endpoint, read_endpoint
from factfold.embedded.folders import private_folder, write_private
from factfold.embedded.lifeline import Lifeline
from factfold.embedded.locks import locked
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis
from factfold.embedded.weights import ensure_model
from workers.settings import Settings

UP = "up"
CELERY_KINDS = ("beat", "worker")
STOP_SECONDS = 3


@dataclass(frozen=True)
class Crew:
    home: Path
    name: str
    destination: str
    model_url: str | None
    settings_digest: str
    servers_digest: str

    @property
    def daemons(self) -> list[Daemon]:
        kinds = ("model", *CELERY_KINDS) if self.model_url else CELERY_KINDS
        return [Daemon(self.home, kind, self.name) for kind in kinds]

    def check(self) -> None:
        """Raise ServiceError if one of the crew's processes has died."""
        for daemon in self.daemons:
            if daemon.process() is None:
                raise daemon.failure("has stopped")


def start_crew(settings: Settings, destination: str) -> Crew:
    """Start the lasting crew, or whatever part of it has died. Changed settings replace it."""
    settings = _with_servers(settings)
    with _crews_lock(settings.home):
        crew = _complete(settings, UP, destination, lifeline=None)
        ensure_api(settings, Daemon(settings.home, "api", UP), crew_environment(settings, None))
        return crew


def running_crew(settings: Settings) -> Crew | None:
    """The lasting crew, if all of it is alive."""
    crew = _recorded(settings.home, UP)
    return crew if crew and all(daemon.is_ready() for daemon in crew.daemons) else None


@contextmanager
def temporary_crew(settings: Settings, destination: str) -> Iterator[Crew]:
    """The lasting crew if there is one, else a crew that ends with the last command using it.

    Commands with equal settings share a crew, so that they load one model between them.
    """
    settings = _with_servers(settings)
    with ExitStack() as cleanup:
        with _crews_lock(settings.home):
            crew = _lasting_crew_for(settings)
            if crew is None:
                name = _settings_digest(settings)
                lifeline = _join(settings.home, name, cleanup)
                crew = _complete(settings, name, destination, lifeline.reader)
                cleanup.callback(_leave, settings.home, name, lifeline)
        yield crew


@contextmanager
def temporary_model(settings: Settings) -> Iterator[Settings]:
    """Settings that name a running model, for a command that calls it itself. No worker is started."""
    if not settings.uses_embedded_model:
        yield settings
        return
    os.environ.update(proxy_exemption())
    with ExitStack() as cleanup:
        with _crews_lock(settings.home):
            if Daemon(settings.home, "model", UP).is_ready():
                model = read_endpoint(private_folder(settings.home, "crews", UP))
            else:
                name = f"{_settings_digest(settings)}-alone"
                lifeline = _join(settings.home, name, cleanup)
                folder = private_folder(settings.home, "crews", name)
                model = ensure_model_server(settings, name, folder, lifeline.reader)
                cleanup.callback(_leave, settings.home, name, lifeline)
        yield with_embedded_model(settings, model)


def stop_crews(home: Path) -> None:
    with _crews_lock(home):
        stop_daemons(recorded_daemons(home, "api"), STOP_SECONDS)
        stop_daemons((daemon for kind in CELERY_KINDS for daemon in recorded_daemons(home, kind)), STOP_SECONDS)
        stop_daemons(recorded_daemons(home, "model"), STOP_SECONDS)


def _crews_lock(home: Path) -> AbstractContextManager[None]:
    return locked(private_folder(home, "crews") / "lock")


def _with_servers(settings: Settings) -> Settings:
    return settings.model_copy(update={"database_url": ensure_postgres(settings), "redis_url": ensure_redis(settings)})


def _settings_digest(settings: Settings) -> str:
    return digest(settings_as_variables(settings))


def _servers_digest(settings: Settings) -> str:
    return digest({"database": settings.database_url, "redis": settings.redis_url})


def _recorded(home: Path, name: str) -> Crew | None:
    try:
        return Crew(**json.loads((home / "crews" / name / "crew.json").read_bytes()) | {"home": home})
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None


def _lasting_crew_for(settings: Settings) -> Crew | None:
    crew = _recorded(settings.home, UP)
    if crew is None or crew.servers_digest != _servers_digest(settings):
        return None
    if crew.settings_digest == _settings_digest(settings) and any(daemon.process() for daemon in crew.daemons):
        # Mend it: left alone, a worker whose model has died would take work and fail it.
        return _complete(settings, UP, crew.destination, lifeline=None)
    return running_crew(settings)


def _join(home: Path, name: str, cleanup: ExitStack) -> Lifeline:
    lifeline = Lifeline(private_folder(home, "crews", name))
    cleanup.callback(lifeline.release)
    if not lifeline.is_shared():
        # The crew of a killed command may still be on its way out.
        _stop(home, name)
    return lifeline


def _leave(home: Path, name: str, lifeline: Lifeline) -> None:
    with _crews_lock(home):
        if not lifeline.is_shared():
            _stop(home, name)
            shutil.rmtree(home / "crews" / name, ignore_errors=True)
        lifeline.release()


def _stop(home: Path, name: str) -> None:
    # The model goes last, or the worker would record its absence as an outage.
    stop_daemons([Daemon(home, kind, name) for kind in ("api", *CELERY_KINDS)], STOP_SECONDS)
    stop_daemons([Daemon(home, "model", name)], STOP_SECONDS)


def _complete(settings: Settings, name: str, destination: str, lifeline: int | None) -> Crew:
    home = settings.home
    folder = private_folder(home, "crews", name)
    previous = _recorded(home, name)
    if previous is None or previous.settings_digest != _settings_digest(settings):
        _stop(home, name)

    model = ensure_model_server(settings, name, folder, lifeline) if settings.uses_embedded_model else None
    url = model_url(model) if model else None
    if previous and previous.model_url != url:
        stop_daemons([Daemon(home, kind, name) for kind in CELERY_KINDS], STOP_SECONDS)
    crew = Crew(home, name, destination, url, _settings_digest(settings), _servers_digest(settings))
    if crew != previous:
        write_private(folder / "crew.json", json.dumps(asdict(crew), default=str))
    _ensure_celery(settings, name, folder, model, lifeline)
    return crew


def ensure_model_server(settings: Settings, name: str, folder: Path, lifeline: int | None) -> Endpoint:
    server = Daemon(settings.home, "model", name)
    if server.process() is None:
        weights = ensure_model(settings)
        endpoint = choose_endpoint(folder)
        server.start(
            [sys.executable, "-m", "factfold.embedded.model_server", weights, str(endpoint.port)],
            folder=settings.home,
            environment=crew_environment(settings, endpoint),
            lifeline=lifeline,
        )
    endpoint = read_endpoint(folder)
    server.wait_until_ready(lambda: answers_http(LOOPBACK, endpoint.port, "/health"))
    return endpoint


def _ensure_celery(settings: Settings, name: str, folder: Path, model: Endpoint | None, lifeline: int | None) -> None:
    options = {
        "worker": [
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
            f"--hostname=factfold-{uuid.uuid4().hex[:12]}@%h",
        ],
        "beat": [f"--schedule={folder / 'beat-schedule'}"],
    }
    # Celery writes its pid file once the app has loaded. The path is relative because Celery expands % in it.
    pid_files = {kind: folder.relative_to(settings.home) / f"{kind}.pid" for kind in options}
    for kind, pid_file in pid_files.items():
        daemon = Daemon(settings.home, kind, name)
        if daemon.process() is None:
            (settings.home / pid_file).unlink(missing_ok=True)
            daemon.start(
                [sys.executable, "-m", "celery", "-A", "workers", kind, *options[kind], f"--pidfile={pid_file}"],
                folder=settings.home,
                environment=crew_environment(settings, model),
                lifeline=lifeline,
            )
    for kind, pid_file in pid_files.items():
        Daemon(settings.home, kind, name).wait_until_ready((settings.home / pid_file).exists)
