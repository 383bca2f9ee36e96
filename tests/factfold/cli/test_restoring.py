"""`restore --replace`. Each test opens the database only for a step, as the command refuses other connections."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from factfold.embedded.programs import ensure_programs
from pipeline import restore
from pipeline.all_tenants import erase_person_everywhere
from pipeline.ingest.enqueued import accept
from pipeline.privacy.erasure import erase_channel, erase_person, erase_tenant
from pipeline.privacy.visibility import overrule
from storage import tokens
from storage.database import Database
from tests.memory import Memory, claim, turn
from workers.settings import Settings

pytestmark = pytest.mark.slow

RELEASE = Path(__file__).parents[2] / "releases/1/database.dump"


@pytest.fixture
def opened(database_url):
    @contextmanager
    def open_memory():
        with Database(database_url) as database:
            yield Memory(database)

    return open_memory


@pytest.fixture
def backup(factfold, opened, tmp_path):
    """A backup of Ana and Ben, after which Ana was erased."""
    with opened() as memory:
        memory.remember(claim("2025-01-01", "Leeds"), claim("2025-01-01", "Oslo", subject="ben"))
        factfold.run("backup", tmp_path / "backup")
        erase_person(memory.database, "default", "ana")
        memory.remember(claim("2025-02-01", "Rome", subject="ben"))
    return tmp_path / "backup"


def issue(memory, scope):
    with memory.database.connection() as connection:
        return tokens.create(connection, memory.tenant, [scope], None)


def works(memory, issued):
    with memory.database.connection() as connection:
        return tokens.find(connection, issued.token) is not None


def test_what_was_erased_closed_or_revoked_stays_so(factfold, opened, database_url, tmp_path):
    with opened() as memory:
        other = Memory(memory.database, "other")
        memory.store(turn(1, "in Leeds"), turn(2, author="ben", channel="hr"), turn(3, author="ben", channel="noise"))
        memory.remember(claim("2025-01-01", "Leeds"), claim("2025-01-01", "Oslo", subject="ben", channel="hr"))
        memory.remember(claim("2025-01-01", "Bonn", subject="cy"))
        other.remember(claim("2025-01-01", "Ghent"))
        login, revoked, erased = issue(memory, "sql"), issue(memory, "read"), issue(other, "read")
        factfold.run("backup", tmp_path / "backup")

        erase_person(memory.database, "default", "ana")
        erase_tenant(memory.database, "other")
        with memory.database.transaction() as connection:
            overrule(connection, "default", {"hr": True, "new": True}, {"noise": True})
            tokens.revoke(connection, "default", revoked.id)
        memory.remember(claim("2025-02-01", "Rome", subject="cy"))
        later_login = issue(memory, "sql")
        memory.sql("create table notes as select 'not ours' as text")
    factfold.run("restore", "--replace", tmp_path / "backup")

    with opened() as memory:
        assert (memory.values(), memory.values(channel="hr")) == (["Bonn"], ["Oslo", "Bonn"])
        assert [word for word in ("Leeds", "Ghent", "not ours") if word in memory.everything_stored()] == ["not ours"]
        assert [works(memory, each) for each in (login, revoked, erased)] == [True, False, False]
        assert memory.sql("select 1 from pg_roles where rolname = %s", later_login.sql_role) == []
        memory.store(turn(4), turn(5, author="ben", channel="new"), turn(6, author="ben", channel="noise"))
        assert [each["id"] for each in memory.read("turns")] == ["3"]
        assert Memory(memory.database, "other").store(turn(1)).left_out == 1
    with psycopg.connect(database_url, user=login.sql_role, password=login.token) as connection:
        assert connection.execute("select value from memory_v1.facts").fetchall() == [("Bonn",)]


def test_a_backup_of_the_release_restores_over_a_database_in_use(factfold, opened, backup):
    factfold.run("restore", "--replace", RELEASE)
    with opened() as memory:
        assert (memory.values(channel="D1"), "Leeds" in memory.everything_stored()) == (["成都", "241"], False)
        assert memory.store(turn(1, author="erased"), turn(2)).left_out == 2


def test_a_refused_or_failed_restore_changes_nothing(factfold, opened, backup, servers, tmp_path):
    with opened() as memory:
        before = memory.everything_stored()
        assert "other connections" in factfold.run("restore", "--replace", backup, status=2).stderr
    assert "--replace" in factfold.run("restore", backup, status=2).stderr
    (tmp_path / "cut").write_bytes(backup.read_bytes()[:-200])
    assert "Nothing was changed" in factfold.run("restore", "--replace", tmp_path / "cut", status=1).stderr
    dump = [ensure_programs(Settings()) / "pg_dump", "-Fc", servers.new_database(template="template0")]
    (tmp_path / "foreign").write_bytes(subprocess.check_output(dump))
    assert "not a backup" in factfold.run("restore", "--replace", tmp_path / "foreign", status=2).stderr
    with opened() as memory:
        assert memory.everything_stored() == before


def test_a_restore_that_is_cut_off_before_the_erasures_changes_nothing(opened, backup, database_url, monkeypatch):
    script = subprocess.check_output([ensure_programs(Settings()) / "pg_restore", "--no-owner", "--file=-", backup])
    monkeypatch.setattr(restore, "carry_over", lambda connection, _: connection.close())
    with pytest.raises(psycopg.OperationalError):
        restore.restore(database_url, iter(script.splitlines(keepends=True)), replace=True)
    with opened() as memory:
        assert (memory.values(), memory.store(turn(1)).left_out) == (["Rome"], 1)


def test_refused_records_that_were_erased_stay_so(factfold, opened, tmp_path):
    said = [turn(1), turn(2, author="ben", channel="hr"), turn(3, author="ben"), turn(4, author="ben")]
    with opened() as memory:
        for tenant in ("default", None):
            accept(memory.database, {"tenant": tenant, "turns": [each | {"ts": "soon"} for each in said]})
        factfold.run("backup", tmp_path / "backup")
        list(erase_person_everywhere(memory.database, "ana"))
        erase_channel(memory.database, "default", "hr")
        memory.delete(3)
    factfold.run("restore", tmp_path / "backup", "--replace")
    with opened() as memory:
        assert memory.sql("select tenant, turn from refused order by 1") == [("", "4"), ("default", "4")]
