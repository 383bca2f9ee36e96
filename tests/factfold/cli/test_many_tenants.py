import json

import pytest
from typer.testing import CliRunner

from factfold.cli.main import app
from factfold.cli.work_checks import check_work
from pipeline import all_tenants
from pipeline.ingest.enqueued import accept
from storage import chores, events, locks, metrics, tenants, webhooks
from tests.memory import Memory, claim, lately, turn
from tests.waiting import eventually
from workers.celery import make_app
from workers.settings import Settings


@pytest.fixture
def rows(monkeypatch, tmp_path, database_url):
    """Runs a command in this process, which is many times quicker than starting the program."""
    for name, value in {"HOME": tmp_path, "DATABASE_URL": database_url, "JUDGE": "false"}.items():
        monkeypatch.setenv(f"FACTFOLD_{name}", str(value))
    monkeypatch.setattr(all_tenants, "LAST_PATIENCE_SECONDS", 0.2)

    def run(*arguments, status=0):
        done = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture
def three(database, memory):
    for name in ("a", "default", "stuck"):
        Memory(database, name).remember(claim(lately(), "Leeds"))
    Memory(database, "stuck").store(turn(1), turn(2))
    Memory(database, "stuck").cut()
    memory.sql("update windows set state = 'parked'")


def wrong(database, only=None, **settings):
    with database.connection() as connection:
        checks = check_work(Settings(**settings), connection, only)
        return {each.check: each.found for each in checks if each.advice}


def test_status_keeps_its_row_and_names_the_trouble_of_others(rows, three):
    (row,) = rows("status")
    assert (row["turns"], row["parked"], row["facts"]) == (0, 0, 1)
    unhealthy = [{"tenant": "stuck", "problems": {"parked": "2 turns parked"}}]
    assert row["other_tenants"] == {"count": 2, "pending": 0, "parked": 2, "unhealthy": unhealthy}
    assert "Tenant stuck is unhealthy: 2 turns parked" in CliRunner().invoke(app, ["status"]).stdout
    assert "stuck" not in str(rows("status", "--tenant", "default"))
    assert {each["tenant"]: each["parked"] for each in rows("status", "--all-tenants")} == {
        "a": 0,
        "default": 0,
        "stuck": 2,
    }
    assert [len(rows("tenants")), [each["tenant"] for each in rows("tenants", "--unhealthy")]] == [3, ["stuck"]]
    rows("status", "--all-tenants", "--tenant", "a", status=2)
    assert [each["retried"] for each in rows("retry", "--all-tenants")] == [0, 0, 2]


@pytest.mark.parametrize(
    "command",
    [
        "tenants",
        "status --tenant stuck",
        "status --all-tenants",
        "retry --all-tenants",
        "reports --all-tenants",
        "erase --person ana --all-tenants --yes",
    ],
)
def test_each_command_also_answers_in_words(rows, three, database, command):
    Memory(database, "stuck").consolidate()
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == 0 and ("stuck" in done.stdout or "2 turns" in done.stdout)


def test_consolidate_covers_every_tenant_unless_one_is_named(rows, three, database):
    assert rows("consolidate", "--tenant", "default")[0]["profiles"] == 1
    assert [row["tenant"] for row in rows("reports", "--all-tenants")] == ["default"]
    with database.transaction() as holder:
        locks.lock_exclusive(holder, "a")
        (total,) = rows("consolidate", status=1)
    assert (total["profiles"], total["tenants"], total["unfinished_tenants"]) == (1, 3, ["a"])
    written = {row["tenant"]: row["profiles"] for row in rows("consolidate", "--all-tenants")}
    assert written == {"a": 1, "default": 0, "stuck": 0}


def test_erase_goes_to_all_tenants_only_for_a_person(rows, three, memory):
    rows("erase", "--whole-tenant", "--all-tenants", "--yes", status=2)
    assert [row["claims"] for row in rows("erase", "--person", "ana", "--all-tenants", "--yes")] == [1, 1, 1]
    assert memory.sql("select count(*) from claims") == [(0,)]


def test_a_new_tenant_begins_with_the_defaults_and_an_old_one_keeps_its_own(rows, database, memory):
    memory.store(turn(1))
    rows("tenant", "--defaults", "--daily-tokens", "5", "--timezone", "Asia/Tokyo")
    chosen = {"daily_tokens": 5, "keep_turns_days": 9, "keep_traces_days": None, "timezone": "Asia/Tokyo"}
    assert rows("tenant", "--defaults", "--keep-turns", "9") == rows("tenant", "--defaults") == [chosen]
    Memory(database, "turns").store(turn(1))
    Memory(database, "claims").remember(claim("2025-01-01", "Leeds"))
    rows("tenant", "--tenant", "set", "--daily-tokens", "none")
    with database.connection() as connection:
        assert tenants.timezone(connection, "not yet") == "Asia/Tokyo"
        assert not tenants.set_defaults(connection, tenants.Defaults(timezone="Mars/Olympus"))
        tenants.register_like(connection, "scratch", "turns")
    assert memory.sql("select id, daily_tokens, keep_turns_days, timezone from tenants order by id") == [
        ("claims", 5, 9, "Asia/Tokyo"),
        ("default", None, None, "UTC"),
        ("scratch", None, None, "UTC"),
        ("set", None, 9, "Asia/Tokyo"),
        ("turns", 5, 9, "Asia/Tokyo"),
    ]


def test_doctor_names_a_failed_night_and_failing_indexing_in_any_tenant(three, database, memory, tmp_path):
    memory.sql("""insert into consolidations (tenant, finished_at, report) values ('a', now(), '{"stopped": "no"}')""")
    with database.connection() as connection:
        chores.note(connection, "a", "embedding", "DiskFull")
    assert wrong(database, home=tmp_path) == {
        "parked": "tenant stuck: 2 turns parked",
        "consolidation": "tenant a: its last night failed: no",
        "indexing": "tenant a: embedding fails: DiskFull",
    }
    assert wrong(database, "default", home=tmp_path) == {}
    with database.connection() as connection:
        counts = metrics.unhealthy_tenants(connection, 600)
    assert (counts["tenants_with_failed_night"], counts["tenants_failing_indexing"]) == (1, 1)
    Memory(database, "a").consolidate()
    assert "consolidation" not in wrong(database, home=tmp_path)


def test_receivers_in_trouble_and_refused_records_are_problems_wherever_one_looks(rows, database, memory, tmp_path):
    with database.transaction() as connection:
        fails, late, _ = (
            webhooks.add(connection, name, "http://127.0.0.1/hush", events.TYPES, None)["id"]
            for name in ("fails", "late", "well")
        )
    for name in ("late", "well"):
        Memory(database, name).remember(claim(lately(), "Leeds"))
    memory.sql("update webhooks set failing_from = now(), reason = 'it answered 500' where tenant = 'fails'")
    memory.sql("update events set at = at - interval '6 minutes' where tenant = 'late'")
    for name in ("new", None):
        accept(database, {"tenant": name, "turns": [turn(1) | {"ts": "soon"}]})
    expected = {
        "fails": {"webhook": f"receiver {fails} is failing: it answered 500"},
        "late": {"webhook": f"receiver {late} is behind"},
        "new": {"refused": "1 record sent through Celery could not be stored"},
    }
    for listed in (rows("tenants", "--unhealthy"), rows("status")[0]["other_tenants"]["unhealthy"]):
        assert {row["tenant"]: row["problems"] for row in listed} == expected
    assert wrong(database, "late", home=tmp_path)["webhooks"] == f"tenant late: receiver {late} is behind"
    assert "webhooks" not in wrong(database, "well", home=tmp_path)
    assert "`factfold refused --tenant new`" in CliRunner().invoke(app, ["status", "--tenant", "new"]).stdout
    for command in ("tenants", "status"):
        assert "1 record sent through Celery named no valid tenant" in CliRunner().invoke(app, [command]).stderr
    with database.connection() as connection:
        counts = metrics.read(connection) | metrics.unhealthy_tenants(connection, 600)
    assert (counts["tenants_failing_webhooks"], counts["refused_records"]) == (2, 2)


@pytest.mark.slow
def test_doctor_needs_a_worker_that_answers_for_each_queue(factfold, database, servers, monkeypatch):
    monkeypatch.setattr("factfold.cli.work_checks.REPLY_SECONDS", (1,))
    own = {"home": factfold.folder / "home", "redis_url": servers.redis_url}
    factfold.run("up")
    assert eventually(lambda: wrong(database, **own) == {})
    with make_app(Settings(**own)) as celery:
        celery.control.cancel_consumer("factfold.extract")
    assert eventually(lambda: "Redis for factfold.extract;" in wrong(database, **own).get("workers", ""))
