import subprocess
import sys
from pathlib import Path

import pytest

from tests.memory import claim

pytestmark = pytest.mark.slow


def test_schemathesis_finds_no_server_error(api, memory, tmp_path, request):
    memory.remember(claim("2025-01-01", "Leeds"))
    token = api.token("write", "review", all_channels=True)
    examples = request.config.getoption("--fuzz-examples")
    options = [
        "--checks=not_a_server_error",
        "--phases=fuzzing",
        f"--max-examples={examples}",
        "--seed=1",
        "--no-color",
    ]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json", *options]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {token}", "-H", "Factfold-Tenant: default"],
        cwd=tmp_path,
        env={"NO_PROXY": "127.0.0.1", "LANG": "C.UTF-8"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    assert memory.sql("select count(*) > 0 from tombstones") == [(True,)]
