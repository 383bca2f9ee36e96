import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from pydantic import SecretStr

from factfold.embedded.daemons import Daemon
from factfold.embedded.errors import ServiceError
from factfold.embedded.home import running, stop_all
from factfold.embedded.processes import is_alive
from factfold.embedded.upgrade import open_migrated
from factfold.embedded.worker_environment import settings_as_variables, worker_environment
from factfold.embedded.worker_group import running_workers, start_workers, temporary_workers
from tests.waiting import eventually
from workers.settings import Settings

HOLD_WORKERS = """
import sys
from factfold.embedded.worker_group import temporary_workers
from tests.waiting import eventually
from workers.settings import Settings
with temporary_workers(Settings(), ["default"]):
    print("started", flush=True)
    sys.stdin.read()
"""
SERVERS = ["redis", "postgres"]


@pytest.fixture
def migrated(home_settings):
    """A command opens the database before it starts workers, which do not migrate."""
    open_migrated(home_settings).close()


def processes(group):
    return [daemon.process() for daemon in group.daemons]


@pytest.mark.slow
@pytest.mark.usefixtures("migrated")
def test_the_lasting_group_is_started_once_mended_and_stopped(home_settings):
    settings = home_settings.model_copy(update={"llm_api_key": SecretStr("hush")})
    assert running_workers(settings) is None
    group = start_workers(settings)
    beat, worker = processes(group)
    assert group.destination == "Chat text is sent to unused at http://127.0.0.1:9/v1."
    assert worker.environ()["FACTFOLD_LLM_API_KEY"] == "hush"
    assert "hush" not in " ".join(worker.cmdline())

    assert start_workers(settings) == running_workers(settings) == group
    with temporary_workers(home_settings, ["default"]) as joined:
        assert joined == group
    assert processes(group) == [beat, worker]

    worker.kill()
    assert eventually(lambda: running_workers(settings) is None)
    with pytest.raises(ServiceError, match=r"worker process has stopped.*worker\.log"):
        group.check()
    start_workers(settings).check()
    assert processes(group)[0] == beat

    replaced = start_workers(settings.model_copy(update={"llm_model": "another"}))
    assert not is_alive(beat)
    last = processes(replaced)
    assert last[1].environ()["FACTFOLD_LLM_MODEL"] == "another"
    assert stop_all(settings) == ["api", "beat", "worker", *SERVERS]
    assert not any(map(is_alive, last))


@pytest.mark.slow
@pytest.mark.usefixtures("migrated")
def test_a_temporary_group_lasts_until_its_last_user_leaves(home_settings):
    with ExitStack() as first_user:
        first = first_user.enter_context(temporary_workers(home_settings, ["a", "b"]))
        started = processes(first)
        with temporary_workers(home_settings, ["b", "a"]) as second:
            first_user.close()
            assert processes(second) == started
            assert running_workers(home_settings) is None
    assert not any(map(is_alive, started))
    assert running(home_settings) == SERVERS


@pytest.mark.slow
@pytest.mark.usefixtures("migrated")
def test_a_temporary_group_dies_with_its_command_and_spares_another(home_settings):
    environment = os.environ | settings_as_variables(home_settings) | {"FACTFOLD_CONCURRENCY": "1"}
    with (
        subprocess.Popen(
            [sys.executable, "-c", HOLD_WORKERS], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as command,
        temporary_workers(home_settings, ["default"]) as ours,
    ):
        assert command.stdout.readline() == b"started\n"
        (name,) = {path.name for path in (home_settings.home / "worker-groups").iterdir() if path.is_dir()} - {
            ours.name
        }
        theirs = [Daemon(home_settings.home, kind, name).process() for kind in ("beat", "worker")]
        command.kill()
        assert eventually(lambda: not any(map(is_alive, theirs)))
        ours.check()

        assert stop_all(home_settings) == ["beat", "worker", *SERVERS]
        with pytest.raises(ServiceError, match="has stopped"):
            ours.check()


def test_children_see_the_settings(home_settings, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://another-project")
    settings = Settings(home=home_settings.home, lease_seconds=7)
    environment = worker_environment(settings)
    assert "CELERY_BROKER_URL" not in environment

    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    seen = Settings()
    assert (seen.home, seen.lease_seconds, seen.uses_embedded_model) == (settings.home, 7, True)
