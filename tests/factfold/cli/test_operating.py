import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from factfold_client import Client

from evals.release_fixture import SPOOL_TOKEN, add_operating_rows, answers
from evals.scripted_model import status_error
from storage.database import Database
from storage.transfer import TABLES
from tests.memory import Memory, claim, turn

pytestmark = pytest.mark.slow

RELEASES = sorted((Path(__file__).parents[2] / "releases").iterdir())


def test_doctor_names_what_is_wrong_and_what_to_do(factfold, memory, scripted):
    memory.store(turn(1))
    scripted.always(status_error(401))
    wrong = {row["check"]: row for row in factfold.rows("doctor", status=1) if not row["ok"]}
    assert wrong.keys() == {"workers", "model"}
    assert "key was refused" in wrong["model"]["found"] and "factfold drain" in wrong["workers"]["advice"]
    factfold.environment["FACTFOLD_DATABASE_URL"] = factfold.environment["FACTFOLD_DATABASE_URL"].replace(
        "/test_", "/no_"
    )
    assert "does not exist" in factfold.run("doctor", status=1).stdout


def test_migrate_check_exits_1_while_a_migration_is_due_and_changes_nothing(factfold, servers):
    url = factfold.environment["FACTFOLD_DATABASE_URL"] = servers.new_database(template="template0")
    (row,) = factfold.rows("migrate", "--check", status=1)
    assert row["up_to_date"] is False and row["due"][0].startswith("0001")
    with psycopg.connect(url) as connection:
        assert connection.execute("select from pg_tables where schemaname = 'public'").fetchall() == []
    assert factfold.rows("migrate") == factfold.rows("migrate", "--check") == [{"up_to_date": True}]


def test_migrate_check_refuses_the_database_of_a_later_release(factfold, memory):
    memory.sql("insert into factfold_migrations (name) values ('9999_later.sql')")
    assert "later release" in factfold.run("migrate", "--check", status=1).stderr


def test_a_backup_restores_whole_and_never_over_a_database_in_use(factfold, memory, servers, tmp_path):
    memory.store(turn(1), turn(2, "gone"))
    memory.delete(2)
    Memory(memory.database, "other").remember(claim("2025-01-01", "Leeds"))
    file = tmp_path / "backup"
    factfold.run("backup", file)
    assert file.stat().st_mode & 0o077 == 0
    assert "in use" in factfold.run("restore", file, status=2).stderr

    url = factfold.environment["FACTFOLD_DATABASE_URL"] = servers.new_database(template="template0")
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-200])
    assert "Nothing was changed" in factfold.run("restore", tmp_path / "cut", status=1).stderr
    factfold.run("restore", file)
    with Database(url) as database:
        assert Memory(database, "other").values() == ["Leeds"]
        assert (Memory(database).store(turn(2, "gone")).new, Memory(database).totals()["pending"]) == (0, 1)


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize(("command", "file"), [("restore", "database.dump"), ("load", "export.jsonl")])
def test_what_a_release_stored_still_opens(factfold, servers, release, command, file):
    url = factfold.environment["FACTFOLD_DATABASE_URL"] = servers.new_database(template="template0")
    if command == "load":
        factfold.run("migrate")
    factfold.run(command, release / file)
    expected = json.loads((release / "answers.json").read_bytes())
    with Database(url) as database:
        told = answers(database)
        if release.name == "1":  # A reason now goes on to say who said what.
            told["conflicts"] = [entry | {"reason": entry["grounds"]} for entry in told["conflicts"]]
        for name, rows in told.items():
            assert [
                {field: row[field] for field in old} for row, old in zip(rows, expected[name], strict=True)
            ] == expected[name]
        memory = Memory(database)
        memory.remember(claim("2026-06-01", "Rome", subject="ben"))
        assert (memory.values(subject="ben", key="lives_in"), memory.values(subject="ana", key="lives_in")) == (
            ["Rome"],
            ["Oslo"],
        )
        assert memory.store(turn(1, author="erased")).left_out == 1
        exported = {json.loads(line).get("table") for line in (release / "export.jsonl").read_bytes().splitlines()}
        assert [table for table in TABLES if table in exported and not memory.sql(f"select 1 from {table}")] == []


@pytest.mark.parametrize(
    "release", [each for each in RELEASES if (each / "spool").exists()], ids=lambda each: each.name
)
def test_what_a_release_spooled_is_still_delivered(api, memory, release, tmp_path):
    spool, problems = shutil.copytree(release / "spool", tmp_path / "spool"), []
    token = api.token("write")
    with Client(api.url, token, spool=spool, previous_tokens=[SPOOL_TOKEN], on_problem=problems.append) as client:
        assert client.flush(30) and problems == []
    assert [each["text"] for each in memory.read("turns")] == ["kept in 成都"]
    assert memory.sql("select text from turns order by id") == [("kept in 成都",), ("closed",)]


def test_the_next_release_fixture_has_the_rows_of_operating_and_nothing_to_post(factfold, memory):
    add_operating_rows(SimpleNamespace(run=factfold.rows, database=memory.database))
    for rows in ("webhooks", "refused", "tenant_defaults", "tokens where tenant is null"):
        assert memory.sql(f"select count(*) from {rows}") == [(1,)]
    assert memory.sql("select 1 from webhooks_behind") == []
