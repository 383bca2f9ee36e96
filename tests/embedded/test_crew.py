import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from pydantic import SecretStr

from factfold.embedded.crew import running_crew, start_crew, temporary_crew
from factfold.embedded.crew_environment import crew_environment, settings_as_variables
from factfold.embedded.daemons import Daemon
from factfold.embedded.endpoints import Endpoint
from factfold.embedded.errors import ServiceError
from factfold.embedded.home import running, stop_all
from factfold.embedded.processes import is_alive
from tests.waiting import eventually
from workers.settings import Settings

HOLD_A_CREW = """
import sys
from factfold.embedded.crew import temporary_crew
from tests.waiting import eventually
from workers.settings import Settings
with temporary_crew(Settings(), "nowhere"):
    print("started", flush=True)
    sys.stdin.read()
"""
SERVERS = ["redis", "postgres"]


def processes(crew):
    return [daemon.process() for daemon in crew.daemons]


def test_the_lasting_crew_is_started_once_mended_and_stopped(home_settings):
    settings = home_settings.model_copy(update={"llm_api_key": SecretStr("hush")})
    assert running_crew(settings) is None
    crew = start_crew(settings, "Chat text stays here.")
    beat, worker = processes(crew)
    assert (crew.destination, crew.model_url) == ("Chat text stays here.", None)
    assert worker.environ()["FACTFOLD_LLM_API_KEY"] == "hush"
    assert "hush" not in " ".join(worker.cmdline())

    assert start_crew(settings, crew.destination) == running_crew(settings) == crew
    with temporary_crew(home_settings, "elsewhere") as borrowed:
        assert borrowed == crew
    assert processes(crew) == [beat, worker]

    worker.kill()
    assert eventually(lambda: running_crew(settings) is None)
    with pytest.raises(ServiceError, match=r"worker process has stopped.*worker\.log"):
        crew.check()
    start_crew(settings, crew.destination).check()
    assert processes(crew)[0] == beat

    replaced = start_crew(settings.model_copy(update={"llm_model": "another"}), "Somewhere new.")
    assert not is_alive(beat)
    last = processes(replaced)
    assert last[1].environ()["FACTFOLD_LLM_MODEL"] == "another"
    assert stop_all(settings) == ["api", "beat", "worker", *SERVERS]
    assert not any(map(is_alive, last))


def test_a_temporary_crew_lasts_until_its_last_user_leaves(home_settings):
    with ExitStack() as first_user:
        first = first_user.enter_context(temporary_crew(home_settings, "nowhere"))
        started = processes(first)
        with temporary_crew(home_settings, "nowhere") as second:
            first_user.close()
            assert processes(second) == started
            assert running_crew(home_settings) is None
    assert not any(map(is_alive, started))
    assert running(home_settings) == SERVERS


def test_a_temporary_crew_dies_with_its_command_and_spares_another(home_settings):
    environment = os.environ | settings_as_variables(home_settings) | {"FACTFOLD_CONCURRENCY": "1"}
    with (
        subprocess.Popen(
            [sys.executable, "-c", HOLD_A_CREW], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as command,
        temporary_crew(home_settings, "nowhere") as ours,
    ):
        assert command.stdout.readline() == b"started\n"
        (name,) = {path.name for path in (home_settings.home / "crews").iterdir() if path.is_dir()} - {ours.name}
        theirs = [Daemon(home_settings.home, kind, name).process() for kind in ("beat", "worker")]
        command.kill()
        assert eventually(lambda: not any(map(is_alive, theirs)))
        ours.check()

        assert stop_all(home_settings) == ["beat", "worker", *SERVERS]
        with pytest.raises(ServiceError, match="has stopped"):
            ours.check()


def test_children_see_the_settings_and_the_embedded_model(home_settings, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://another-project")
    settings = Settings(home=home_settings.home, lease_seconds=7)
    environment = crew_environment(settings, Endpoint(1234, "key"))
    assert "CELERY_BROKER_URL" not in environment
    assert "127.0.0.1" in environment["no_proxy"].split(",")

    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    seen = Settings()
    assert (seen.home, seen.lease_seconds, seen.llm_profile) == (settings.home, 7, "small")
    assert (seen.llm_base_url, seen.llm_api_key) == ("http://127.0.0.1:1234/v1", SecretStr("key"))
