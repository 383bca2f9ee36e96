from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from storage.database import Database
from storage.migrate import SchemaTooNew, migrate


def test_concurrent_starts_migrate_once(servers):
    url = servers.new_database(template="template0")

    def start(_):
        with psycopg.connect(url, autocommit=True) as connection:
            return migrate(connection)

    with ThreadPoolExecutor(4) as pool:
        applied = [name for names in pool.map(start, range(4)) for name in names]
    assert applied[0] == "0001_initial.sql"
    assert len(applied) == len(set(applied))


def test_a_database_of_a_later_release_is_refused(memory, database_url):
    memory.sql("insert into factfold_migrations (name) values ('9999_later.sql')")
    with pytest.raises(SchemaTooNew, match="upgrade Factfold"):
        Database(database_url)


def test_the_pool_hands_out_no_dead_connection(memory, database_url):
    assert memory.totals()["turns"] == 0
    with psycopg.connect(database_url, autocommit=True) as admin:
        admin.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity"
            " where datname = current_database() and pid <> pg_backend_pid() and backend_type = 'client backend'"
        )
    assert memory.totals()["turns"] == 0
