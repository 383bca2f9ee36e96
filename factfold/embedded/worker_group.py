"""Start and stop worker groups. A group is one Celery worker and one Celery beat.

The lasting group, which `up` starts, also has the HTTP server. A temporary group serves only the tenants of the
commands that use it, and ends with them.
"""

import json
import shutil
import sys
import uuid
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from factfold.embedded.api import ensure_api
from factfold.embedded.daemons import Daemon, recorded_daemons, stop_daemons
from factfold.embedded.folders import private_folder, write_private
from factfold.embedded.keep_alive import KeepAlivePipe
from factfold.embedded.locks import locked
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis
from factfold.embedded.release import release
from factfold.embedded.worker_environment import digest, settings_as_variables, worker_environment
from workers.model_choice import destination, provider_of
from workers.settings import Settings

UP = "up"
GROUPS_FOLDER = "worker-groups"
RECORD_FILE = "group.json"
TENANTS_FILE = "tenants.json"
CELERY_KINDS = ("beat", "worker")
GROUP_KINDS = ("api", *CELERY_KINDS, "model")
"""The first release also ran a model server, which an upgrade must not leave behind."""
STOP_SECONDS = 3


@dataclass(frozen=True)
class WorkerGroup:
    home: Path
    name: str
    destination: str
    provider: str
    settings_digest: str
    servers_digest: str
    release: str

    @property
    def daemons(self) -> list[Daemon]:
        return [Daemon(self.home, kind, self.name) for kind in CELERY_KINDS]

    @property
    def tenants_file(self) -> Path | None:
        return None if self.name == UP else self.home / GROUPS_FOLDER / self.name / TENANTS_FILE

    def check(self) -> None:
        """Raise ServiceError if one of the group's processes has died."""
        for daemon in self.daemons:
            if daemon.process() is None:
                raise daemon.failure("has stopped")


def start_workers(settings: Settings) -> WorkerGroup:
    """Start the lasting group, or whatever part of it has died. Changed settings or another release replace it."""
    stop_other_releases(settings.home)
    settings = _with_servers(settings)
    with _workers_lock(settings.home):
        group = _ensure_group(settings, UP, keep_alive=None)
        ensure_api(settings, Daemon(settings.home, "api", UP), worker_environment(settings))
        return group


def running_workers(settings: Settings) -> WorkerGroup | None:
    """Return the lasting group, if all of it is alive."""
    group = _recorded(settings.home, UP)
    return group if group and all(daemon.is_ready() for daemon in group.daemons) else None


@contextmanager
def temporary_workers(settings: Settings, tenants: Collection[str]) -> Iterator[WorkerGroup]:
    """Yield the lasting group if there is one, or else one for these tenants that ends with its last command.

    Commands with equal settings and tenants share a group, so that they load one model between them.
    """
    settings = _with_servers(settings)
    with ExitStack() as cleanup:
        with _workers_lock(settings.home):
            group = _lasting_group_for(settings)
            if group is None:
                listed = json.dumps(sorted(tenants))
                name = digest({"settings": _settings_digest(settings), "tenants": listed})
                keep_alive = _join(settings.home, name, cleanup)
                file = settings.home / GROUPS_FOLDER / name / TENANTS_FILE
                write_private(file, listed)
                group = _ensure_group(settings.model_copy(update={"tenants_file": file}), name, keep_alive.reader)
                cleanup.callback(_leave, settings.home, name, keep_alive)
        yield group


def stop_workers(home: Path) -> None:
    with _workers_lock(home):
        stop_daemons(recorded_daemons(home, "api"), STOP_SECONDS)
        stop_daemons(_daemons(home), STOP_SECONDS)


def stop_other_releases(home: Path) -> bool:
    """Stop the groups that another release started, and say whether any was running."""
    if not _daemons(home):
        return False
    with _workers_lock(home):
        others = [
            daemon
            for daemon in _daemons(home)
            if (group := _recorded(home, daemon.group or UP)) is None or group.release != release()
        ]
        were_running = any(daemon.process() for daemon in others)
        stop_daemons(others, STOP_SECONDS)
        return were_running


def _daemons(home: Path) -> list[Daemon]:
    return [daemon for kind in GROUP_KINDS for daemon in recorded_daemons(home, kind)]


def _workers_lock(home: Path) -> AbstractContextManager[None]:
    return locked(private_folder(home, GROUPS_FOLDER) / "lock")


def _with_servers(settings: Settings) -> Settings:
    return settings.model_copy(update={"database_url": ensure_postgres(settings), "redis_url": ensure_redis(settings)})


def _settings_digest(settings: Settings) -> str:
    return digest(settings_as_variables(settings))


def _servers_digest(settings: Settings) -> str:
    return digest({"database": settings.database_url, "redis": settings.redis_url})


def _recorded(home: Path, name: str) -> WorkerGroup | None:
    try:
        return WorkerGroup(**json.loads((home / GROUPS_FOLDER / name / RECORD_FILE).read_bytes()) | {"home": home})
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None


def _is_current(group: WorkerGroup, settings: Settings) -> bool:
    return (group.settings_digest, group.release) == (_settings_digest(settings), release())


def _lasting_group_for(settings: Settings) -> WorkerGroup | None:
    group = _recorded(settings.home, UP)
    if group is None or group.servers_digest != _servers_digest(settings):
        return None
    if _is_current(group, settings) and any(daemon.process() for daemon in group.daemons):
        # Start again whatever part of it has died.
        return _ensure_group(settings, UP, keep_alive=None)
    return running_workers(settings)


def _join(home: Path, name: str, cleanup: ExitStack) -> KeepAlivePipe:
    keep_alive = KeepAlivePipe(private_folder(home, GROUPS_FOLDER, name))
    cleanup.callback(keep_alive.release)
    if not keep_alive.is_shared():
        # The group of a killed command may still be on its way out.
        _stop(home, name)
    return keep_alive


def _leave(home: Path, name: str, keep_alive: KeepAlivePipe) -> None:
    with _workers_lock(home):
        if not keep_alive.is_shared():
            _stop(home, name)
            shutil.rmtree(home / GROUPS_FOLDER / name, ignore_errors=True)
        keep_alive.release()


def _stop(home: Path, name: str) -> None:
    stop_daemons([Daemon(home, kind, name) for kind in GROUP_KINDS], STOP_SECONDS)


def _ensure_group(settings: Settings, name: str, keep_alive: int | None) -> WorkerGroup:
    home = settings.home
    folder = private_folder(home, GROUPS_FOLDER, name)
    previous = _recorded(home, name)
    if previous is None or not _is_current(previous, settings):
        _stop(home, name)

    group = WorkerGroup(
        home,
        name,
        destination(settings),
        provider_of(settings),
        _settings_digest(settings),
        _servers_digest(settings),
        release(),
    )
    if group != previous:
        write_private(folder / RECORD_FILE, json.dumps(asdict(group), default=str))
    _ensure_celery(settings, name, folder, keep_alive)
    return group


def _ensure_celery(settings: Settings, name: str, folder: Path, keep_alive: int | None) -> None:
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
                environment=worker_environment(settings),
                keep_alive=keep_alive,
            )
    for kind, pid_file in pid_files.items():
        Daemon(settings.home, kind, name).wait_until_ready((settings.home / pid_file).exists)
