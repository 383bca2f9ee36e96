"""The compose file's own commands and health checks, as plain processes. No image is built."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest
import yaml

from factfold.embedded.programs import ensure_programs
from tests.memory import turn
from tests.waiting import eventually
from workers.settings import Settings

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def interpolated(text, given):
    def value(match):
        return "$" if match[0] == "$$" else given[match[1]] if match[2] == "?" else given.get(match[1], match[3])

    return re.sub(r"\$\$|\$\{(\w+):([?-])(.*?)}", value, text)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_no_service_is_root_unchecked_or_has_a_default_password():
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    for name, service in SERVICES.items():
        assert "build" in service or service["user"] != "root"
        assert "healthcheck" in service or name == "migrate"
        with pytest.raises(KeyError, match="PASSWORD"):
            [interpolated(text, {}) for text in service["environment"].values()]


def test_every_setting_is_passed_on_but_those_that_belong_to_the_containers():
    settings = {f"FACTFOLD_{name.upper()}" for name in Settings.model_fields}
    fixed = {"FACTFOLD_DATABASE_URL", "FACTFOLD_REDIS_URL", "FACTFOLD_CACHE", "FACTFOLD_HTTP_HOST"}
    for name, service in SERVICES.items():
        if "build" in service:
            assert service["env_file"] == ".env"
            assert service["environment"].keys() == fixed < settings
            assert (
                name == "migrate" or service["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
            )
    assert SERVICES["postgres"]["shm_size"] == "2gb"


def test_the_dockerfile_copies_all_that_the_wheel_needs(tmp_path):
    for *sources, target in map(str.split, re.findall(r"^COPY (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)):
        for source in sources:
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, tmp_path / target)
    packages = re.search(r"^packages = (.*)", (tmp_path / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert sorted(yaml.safe_load(packages)) == sorted(path.name for path in tmp_path.iterdir() if path.is_dir())


@pytest.mark.model
def test_its_commands_turn_a_turn_into_a_fact_and_stop_cleanly(servers, tmp_path):
    ports = {name: str(free_port()) for name in ("REDIS_PORT", "FACTFOLD_HTTP_PORT")}
    given = {
        "POSTGRES_PASSWORD": "unused",
        "REDIS_PASSWORD": "c0ffee",
        "FACTFOLD_EMBEDDER": "none",
        "FACTFOLD_JUDGE": "false",
    }
    path = os.pathsep.join([str(Path(sys.executable).parent), str(ensure_programs(Settings())), os.defpath])
    here = {"FACTFOLD_DATABASE_URL": servers.new_database(template="template0"), "FACTFOLD_HTTP_HOST": "127.0.0.1"}

    def inside(name):
        own = {key: interpolated(text, given) for key, text in SERVICES[name]["environment"].items()}
        own |= given | {"FACTFOLD_CACHE": str(Settings().cache)}
        own = {key: text.replace("@redis:6379", f"@127.0.0.1:{ports['REDIS_PORT']}") for key, text in own.items()}
        return {"env": os.environ | own | here | ports | {"PATH": path, "no_proxy": "127.0.0.1"}, "cwd": tmp_path}

    def command(name):
        # Outside a container, Redis must be kept to loopback.
        return [
            interpolated(word, given).replace("redis-server", "redis-server --bind 127.0.0.1")
            for word in SERVICES[name]["command"]
        ]

    def is_healthy(name):
        check = interpolated(SERVICES[name]["healthcheck"]["test"][1], given)
        return subprocess.run(check, shell=True, capture_output=True, **inside(name)).returncode == 0

    assert not is_healthy("api") and not is_healthy("beat")
    subprocess.run(command("migrate"), check=True, **inside("migrate"))
    with ExitStack() as stack:
        running = {}
        for name in ("redis", "api", "control", "extract", "beat"):
            running[name] = stack.enter_context(subprocess.Popen(command(name), **inside(name)))
            stack.callback(running[name].kill)
            assert eventually(lambda name=name: is_healthy(name)), name

        create = ["factfold", "token", "create", "--scope", "write", "--scope", "read"]
        headers = {"Authorization": f"Bearer {subprocess.check_output(create, text=True, **inside('api')).strip()}"}
        with httpx2.Client(
            base_url=f"http://127.0.0.1:{ports['FACTFOLD_HTTP_PORT']}", headers=headers, trust_env=False
        ) as http:
            http.post("/v1/turns", json={"turns": [turn(1, "I live in Ghent")]}).raise_for_status()
            assert eventually(lambda: [fact["value"] for fact in http.get("/v1/facts").json()["facts"]] == ["Ghent"])
        assert subprocess.run(["factfold", "doctor"], **inside("api")).returncode == 0
        for name in ("beat", "extract", "control"):
            running[name].terminate()
            assert running[name].wait(30) == 0, name
