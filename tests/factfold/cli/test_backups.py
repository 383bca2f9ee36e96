"""What a backup holds, where it restores, and which files it and an export may replace."""

import os
import re
import shlex
import subprocess
import uuid
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from factfold.cli import archives
from factfold.cli.backups import backup, restore
from factfold.cli.consolidation import lessons
from factfold.cli.exports import export, load
from factfold.cli.failures import BadInput
from factfold.cli.main import app
from factfold.embedded.errors import ServiceError
from factfold.embedded.programs import ensure_programs
from pipeline import transfer
from pipeline.privacy.erasure import erase_tenant
from pipeline.records.errors import InputError
from storage import installation, tokens
from storage.database import Database
from storage.migrate import SCRIPTS, migrate
from storage.requirements import UnfitDatabase
from storage.restore import run_script
from tests.memory import Memory, claim, turn
from workers.settings import Settings

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[2] / "releases/1/database.dump"
GUIDE = Path(__file__).parents[3] / "docs/how-to/deploy.md"
IN_ITS_OWN_SCHEMA = """
    create schema extensions;
    create extension vector schema extensions;
    do $$ begin execute format('alter database %I set search_path = public, extensions', current_database()); end $$
"""
CORRECTED = [
    ("how do I deploy the docs site", {}),
    ("Run make deploy on your laptop", {"author": "bot", "role": "assistant"}),
    ("No, never deploy from a laptop", {}),
]
NEIGHBOUR = """
    create function shout(text) returns text immutable return upper($1);
    create table embeddings (id serial primary key, note text);
    create index on embeddings (shout(note));
    insert into embeddings (note) values ('neighbourly');
    create schema "Other App";
    create table "Other App".turns as select 'neighbourly' as note
"""


def sql(url, query):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(query)
        return cursor.fetchall() if cursor.description else None


def tool(program, *arguments):
    return subprocess.check_output([ensure_programs(Settings()) / program, *arguments], text=True)


def filled(url, tenant="default"):
    with psycopg.connect(url) as connection:
        migrate(connection)
    with Database(url) as database:
        Memory(database, tenant).remember(claim("2025-01-01", "Leeds"))
    return url


def values(url):
    with Database(url) as database:
        return Memory(database).values()


@pytest.fixture
def use(monkeypatch, tmp_path):
    def use_database(url):
        monkeypatch.setenv("FACTFOLD_DATABASE_URL", url)
        return url

    monkeypatch.setenv("FACTFOLD_HOME", str(tmp_path / "home"))
    return use_database


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file"


def test_the_migrations_are_read_as_naming_all_that_they_make(memory):
    own = installation.own_objects(SCRIPTS)
    with memory.database.connection() as connection:
        theirs = [row["identity"] for row in installation.foreign_objects(connection, own)]
    from_extensions = memory.sql(
        "select (pg_identify_object(classid, objid, 0)).identity from pg_depend where deptype = 'e'"
    )
    assert set(theirs) <= {name for (name,) in from_extensions}
    assert own["table"] == {
        name for (name,) in memory.sql("select tablename from pg_tables where schemaname = 'public'")
    }


def test_a_restore_makes_the_whole_schema_again(use, servers, database_url, file):
    def definitions(url):
        return re.findall(r"(?m)^-- Name: .*", tool("pg_dump", "--schema-only", url))

    use(database_url)
    backup(file)
    restored = use(servers.new_database(template="template0"))
    restore(file)
    assert sorted(definitions(restored)) == sorted(definitions(database_url)) != []


def test_another_application_is_not_in_a_backup_nor_harmed_by_a_restore(use, database_url, file, tmp_path):
    sql(use(filled(database_url)), NEIGHBOUR)
    backup(file)
    assert not re.search("neighbourly|embeddings|Other App", tool("pg_restore", "--file=-", file))
    tool("pg_dump", "-Fc", f"--file={tmp_path / 'everything'}", database_url)
    sql(database_url, "insert into embeddings (note) values ('later')")
    for each in (file, tmp_path / "everything"):
        restore(each, replace=True)
        assert sql(database_url, 'select count(*) from embeddings, "Other App".turns') == [(2,)]
    assert values(database_url) == ["Leeds"]


@pytest.mark.parametrize(
    ("built", "named"),
    [
        ("create view report as select value from memory_v1.facts", "view public.report"),
        ('create table plans (tenant text collate "C" references tenants)', "plans_tenant_fkey"),
    ],
)
def test_a_restore_does_not_drop_what_others_built_on_its_tables(use, database_url, file, built, named):
    sql(use(database_url), built)
    backup(file)
    for _ in range(2):
        with pytest.raises(InputError, match=named):
            restore(file, replace=True)


@pytest.mark.parametrize(("before", "after"), [(True, True), (True, False), (False, True)])
def test_search_works_wherever_pgvector_was_and_is(use, servers, scripted, monkeypatch, file, capsys, before, after):
    source, target = (servers.new_database(template="template0") for _ in range(2))
    for url in filter(None, (before and source, after and target)):
        sql(url, IN_ITS_OWN_SCHEMA)
    monkeypatch.setenv("FACTFOLD_EMBEDDER", "openai:scripted")
    monkeypatch.setenv("FACTFOLD_EMBEDDER_BASE_URL", scripted.url)
    use(filled(source))
    app(["index"], standalone_mode=False)
    sql(source, "create index on vectors using hnsw ((embedding::halfvec(384)) halfvec_ip_ops)")
    backup(file)
    use(target)
    restore(file)
    restore(file, replace=True)
    assert sql(target, "select count(*) from vectors where embedding::halfvec <#> embedding::halfvec < 0") == [(1,)]
    capsys.readouterr()
    app(["search", "Leeds", "--json"], standalone_mode=False)
    said = capsys.readouterr()
    assert "Leeds" in said.out and "words alone" not in said.err


def test_the_guides_compose_commands_restore_on_a_server_without_the_sql_logins(factfold, servers, database_url):
    with Database(filled(database_url)) as database, database.transaction() as connection:
        login = tokens.create(connection, "default", ["sql"], None)
    dump, restoring = re.findall(
        r"(?m)^docker compose (?:exec -T postgres|run --rm -T migrate) (.*)", GUIDE.read_text()
    )
    target = factfold.environment["FACTFOLD_DATABASE_URL"] = servers.new_database()
    programs = f"{Path(factfold.command()[0]).parent}:{ensure_programs(Settings())}:{os.defpath}"

    def shell(line):
        subprocess.run(line, shell=True, check=True, cwd=factfold.folder, env=factfold.environment | {"PATH": programs})

    shell(dump.replace(" factfold >", f" {shlex.quote(database_url)} >"))
    # Roles belong to the server, and other tests use this one.
    sql(target, f"drop role {login.sql_role}; alter role {tokens.READING_ROLE} rename to away")
    try:
        shell(restoring)
        shell(restoring)
    finally:
        sql(target, f"alter role away rename to {tokens.READING_ROLE}")
    assert values(target) == ["Leeds"]


def test_the_setting_that_postgres_16_lacks_is_not_sent(database):
    with database.transaction() as connection:
        run_script(connection, iter([b"SET transaction_timeout = 'refused here too';\n", b"create table sent ();\n"]))
        assert connection.execute("select from sent").fetchall() == []


def test_another_installation_leaves_exported_lessons_alone(use, servers, memory, drain, database_url, tmp_path):
    memory.store(*(turn(number, text, **more) for number, (text, more) in enumerate(CORRECTED)))
    drain()
    memory.consolidate()
    memory.sql("update summaries set review = 'approved' where kind = 'lesson'")
    for url in (database_url, filled(servers.new_database(template="template0"))):
        use(url)
        lessons(export=tmp_path / "skills")
        assert len(list(tmp_path.glob("skills/*/SKILL.md"))) == 1


def test_a_backup_does_not_migrate(use, database_url, file):
    sql(use(database_url), f"delete from factfold_migrations where name = '{max(SCRIPTS)}'")
    backup(file)
    assert sql(database_url, "select count(*) from factfold_migrations") == [(len(SCRIPTS) - 1,)]


@pytest.mark.parametrize("write", [backup, export])
def test_a_file_is_replaced_only_by_its_successor_unless_asked(use, servers, database_url, file, write):
    def is_refused(cause):
        before = file.read_bytes()
        with pytest.raises(BadInput, match=cause):
            write(file)
        return file.read_bytes() == before

    use(filled(database_url))
    file.write_text("my notes")
    assert is_refused("left as it is")
    write(file, replace=True)
    write(file)
    use(filled(servers.new_database(template="template0")))
    assert is_refused("another")
    use(database_url)
    with Database(database_url) as database:
        erase_tenant(database, "default")
    assert is_refused("has none|no tenant called default")
    assert list(file.parent.iterdir()) == [file] and file.stat().st_mode & 0o077 == 0


def test_an_export_does_not_replace_that_of_another_tenant(use, database_url, file):
    use(filled(filled(database_url), "other"))
    export(file)
    with pytest.raises(BadInput, match="another tenant"):
        export(file, tenant="other")
    with pytest.raises(BadInput, match="exists"):
        export(file, person="ana")


@pytest.mark.parametrize("write", [backup, export])
def test_a_failure_leaves_the_old_file(use, database_url, file, monkeypatch, write):
    def half_a_dump(_, partial):
        partial.write_bytes(b"PGDMP")
        raise ServiceError("cut off")

    def half_an_export(*_):
        yield "{}"
        raise ServiceError("cut off")

    use(filled(database_url))
    write(file)
    before = file.read_bytes()
    monkeypatch.setattr(archives, "dump", half_a_dump)
    monkeypatch.setattr(transfer, "exported", half_an_export)
    with pytest.raises(ServiceError):
        write(file, replace=True)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])


def test_a_restore_refuses_a_database_that_cannot_work(use, servers):
    url = servers.new_database(template="template0 encoding 'UTF8' locale_provider libc locale 'C'")
    use(url)
    with pytest.raises(UnfitDatabase, match="locale, C,"):
        restore(RELEASED)
    assert sql(url, "select tablename from pg_tables where schemaname = 'public'") == []


def test_a_restore_says_which_rights_it_lacks(use, servers):
    role, url = f"app_{uuid.uuid4().hex}", servers.new_database(template="template0")
    sql(url, f"create role {role} login password 'x'")
    use(make_conninfo(url, user=role, password="x"))
    with pytest.raises(UnfitDatabase, match="have a superuser run"):
        restore(RELEASED)


@pytest.mark.parametrize("write", [backup, export])
def test_a_dash_is_not_taken_for_the_name_of_a_file(use, database_url, tmp_path, monkeypatch, write):
    use(filled(database_url))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="standard output"):
        write(Path("-"))
    assert not Path("-").exists()


def test_loading_a_backup_points_to_restore_and_leaves_the_home_new(tmp_path, monkeypatch):
    monkeypatch.delenv("FACTFOLD_DATABASE_URL", raising=False)
    monkeypatch.setenv("FACTFOLD_HOME", str(tmp_path / "new"))
    with pytest.raises(BadInput, match="factfold restore"):
        load(RELEASED)
    assert not (tmp_path / "new").exists()
