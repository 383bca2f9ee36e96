"""Who may migrate, and what becomes of an earlier release's processes."""

import json
import os
import subprocess
import sys
from dataclasses import asdict

import pytest

from factfold.embedded.daemons import Daemon, stop_daemons
from factfold.embedded.release import release
from factfold.embedded.worker_group import GROUPS_FOLDER, RECORD_FILE, WorkerGroup, stop_other_releases
from storage.migrate import is_script


def test_only_migrate_migrates_a_database_of_your_own(factfold, servers):
    factfold.environment["FACTFOLD_DATABASE_URL"] = servers.new_database(template="template0")
    for command in (["serve"], ["token", "create", "--scope", "read"]):
        assert "factfold migrate" in " ".join(factfold.run(*command, status=1).stderr.split())
    command = [sys.executable, "-m", "celery", "-A", "workers", "worker"]
    worker = subprocess.run(command, env=factfold.environment, capture_output=True, text=True, timeout=60)
    assert worker.returncode == 1 and "factfold migrate" in worker.stderr + worker.stdout


@pytest.mark.parametrize(
    ("started_by", "is_stopped"), [(None, True), ("another", True), (release(), False)], ids=["first", "other", "this"]
)
def test_the_processes_of_other_releases_are_stopped(tmp_path, started_by, is_stopped):
    daemons = [Daemon(tmp_path, kind, "up") for kind in ("api", "beat", "worker", "model")]
    # The first release kept its groups' records elsewhere.
    if started_by:
        (folder := tmp_path / GROUPS_FOLDER / "up").mkdir(parents=True)
        group = WorkerGroup(tmp_path, "up", "", "", "", "", started_by)
        (folder / RECORD_FILE).write_text(json.dumps(asdict(group), default=str))
    try:
        for daemon in daemons:
            daemon.start(["sleep", "600"], folder=tmp_path, environment={"PATH": os.defpath})
        assert stop_other_releases(tmp_path) is is_stopped
        assert {daemon.process() is None for daemon in daemons} == {is_stopped}
    finally:
        stop_daemons(daemons, 0)


def test_a_stray_file_is_no_migration():
    assert is_script("0001_initial.sql")
    assert not any(map(is_script, [".DS_Store", "._0001_initial.sql", "0001_initial.sql.orig", "notes.sql"]))
