"""A database works, or is refused with its cause."""

import uuid
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from storage import requirements
from storage.database import Database
from storage.requirements import UnfitDatabase
from tests.memory import Memory, turn


def run(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement.format(database=conninfo_to_dict(url)["dbname"]))


@pytest.mark.parametrize(("encoding", "cause"), [("SQL_ASCII",) * 2, ("LATIN1",) * 2, ("UTF8", "locale, C,")])
def test_an_encoding_or_locale_that_cannot_work_is_named(servers, encoding, cause):
    url = servers.new_database(template=f"template0 encoding '{encoding}' locale_provider libc locale 'C'")
    with pytest.raises(UnfitDatabase, match=cause):
        Database(url)


@pytest.mark.parametrize(("least", "value"), [("LEAST_POSTGRES", 99), ("LEAST_PGVECTOR", (99, 0))])
def test_a_version_below_the_least_is_named(database_url, monkeypatch, least, value):
    monkeypatch.setattr(requirements, least, value)
    with pytest.raises(UnfitDatabase, match=r"99(\.0)? or later"):
        Database(database_url)


def test_other_styles_of_dates_work(database_url):
    run(database_url, "alter database {database} set datestyle = 'German, DMY'")
    run(database_url, "alter database {database} set intervalstyle = iso_8601")
    with Database(database_url) as database:
        memory = Memory(database)
        memory.store(turn(0, "Москва"))
        assert memory.sql("select ts, interval '1 day' from turns") == [
            (datetime(2025, 1, 1, tzinfo=UTC), timedelta(1))
        ]
        assert len(memory.found("москва")) == 1


def test_pgvector_in_a_schema_of_its_own_works_once_that_is_searched(servers):
    url = servers.new_database(template="template0")
    run(url, "create schema extensions", "create extension vector schema extensions")
    with pytest.raises(UnfitDatabase, match="search_path = public, extensions"):
        Database(url)
    run(url, "alter database {database} set search_path = public, extensions")
    with Database(url) as database:
        assert Memory(database).sql("select '[0]'::vector <-> '[2]'") == [(2,)]


def test_a_role_without_the_rights_is_named_and_the_advice_works(servers, database_url):
    role, empty = f"app_{uuid.uuid4().hex}", servers.new_database(template="template0")
    run(database_url, f"create role {role} login password 'x'", f"grant all on all tables in schema public to {role}")
    with pytest.raises(UnfitDatabase, match=f"{role} may not read and write"):
        Database(make_conninfo(database_url, user=role, password="x"))
    with pytest.raises(UnfitDatabase, match=f"{role} may not migrate"):
        Database(make_conninfo(empty, user=role, password="x"))
    run(empty, f"alter database {{database}} owner to {role}", "create extension vector")
    with Database(make_conninfo(empty, user=role, password="x")) as database:
        assert Memory(database).store(turn(1)).new == 1
