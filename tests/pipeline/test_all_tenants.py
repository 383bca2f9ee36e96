import pytest

from pipeline import all_tenants
from pipeline.all_tenants import erase_person_everywhere
from storage import locks, metrics, tenants, tokens
from tests.memory import Memory, claim, turn


def overview(database, **options):
    with database.connection() as connection:
        return {row["tenant"]: row for row in tenants.overview(connection, **options)}


def problems(database, **options):
    return {name: set(row["problems"]) for name, row in overview(database, **options).items() if not row["healthy"]}


def sweep(database):
    with database.connection() as connection:
        metrics.note_sweep(connection)


def test_the_overview_says_why_each_tenant_is_unhealthy(database, memory):
    names = ("waits", "parked", "stuck", "uncut", "moves", "spent", "failed", "died", "late", "mended", "thrifty")
    for name in names:
        Memory(database, name).store(turn(1), turn(100))
    for name in ("parked", "stuck", "moves", "spent"):
        Memory(database, name).cut()
    Memory(database, "eval-0123456789abcdef-1").store(turn(1))
    Memory(database, "claims").remember(claim("2025-01-01", "Leeds"))
    with database.connection() as connection:
        tokens.create(connection, "token", [tokens.Scope.READ], None)
    memory.sql("""
        update windows set due_at = now() - interval '1 hour';
        update windows set state = 'parked' where tenant = 'parked';
        update windows set state = 'done', done_at = now()
        where id = (select min(id) from windows where tenant = 'moves');
        update turns set received_at = now() - interval '1 hour' where tenant = 'uncut';
        update turns set received_at = now() - interval '9 minutes' where tenant = 'waits';
        update tenants set daily_tokens = 0 where id = 'spent';
        update tenants set created_at = now() - interval '31 hours' where id in ('late', 'mended');
        insert into consolidations (tenant, started_at, finished_at, lease_until, report) values
            ('failed', now(), now(), null, '{"stopped": "the key was refused"}'),
            ('thrifty', now(), now(), null, '{"stopped": "the daily token budget is spent"}'),
            ('died', now(), null, now() - interval '1 second', null),
            ('mended', now() - interval '1 hour', now(), null, '{"stopped": "the key was refused"}'),
            ('mended', now(), now(), null, '{"stopped": null}')
    """)
    assert problems(database)["waits"] == {"stalled"}
    sweep(database)
    assert problems(database) == {
        "parked": {"parked"},
        "stuck": {"stalled"},
        "uncut": {"stalled"},
        "spent": {"budget"},
        "failed": {"night_failed"},
        "died": {"night_failed"},
        "late": {"night_overdue"},
    }
    assert "uncut" not in problems(database, silence_seconds=3600)
    rows = overview(database)
    assert rows.keys() == {*names, "claims", "token"} and overview(database, only="moves") == {"moves": rows["moves"]}
    assert [(rows[name]["pending"], rows[name]["parked"]) for name in ("waits", "moves", "parked")] == [
        (2, 0),
        (1, 0),
        (0, 2),
    ]


def test_the_metric_counts_the_tenants_whose_night_is_overdue(database, memory):
    for name in ("timely", "running", "late", "thrifty", "failing"):
        Memory(database, name).remember(claim("2025-01-01", "Leeds"))
    memory.sql("""
        update tenants set created_at = now() - interval '40 hours';
        insert into consolidations (tenant, started_at, finished_at, lease_until, report) values
            ('timely', now() - interval '29 hours', now(), null, '{"stopped": null}'),
            ('running', now(), null, now() + interval '1 minute', null),
            ('late', now() - interval '31 hours', now() - interval '31 hours', null, '{"stopped": null}'),
            ('thrifty', now(), now(), null, '{"stopped": "the daily token budget is spent"}'),
            ('failing', now(), now(), null, '{"stopped": "the key was refused"}')
    """)
    overdue = {"night_overdue"}
    assert problems(database) == {"late": overdue, "thrifty": overdue, "failing": overdue | {"night_failed"}}
    with database.connection() as connection:
        assert metrics.unhealthy_tenants(connection, 600)["tenants_not_consolidated"] == 3


def test_a_person_is_erased_from_every_tenant_by_id_and_never_by_name(database):
    one, namesake, later = (Memory(database, name) for name in ("one", "namesake", "later"))
    one.store(turn(1, author="U1", author_name="Ana"), turn(2, author="U2"))
    namesake.store(turn(1, author="U9", author_name="U1"), turn(2, author="U8", author_name="Ana"))
    later.store(turn(1, author="U2"))
    assert not any(row["known"] for row in erase_person_everywhere(database, "Ana"))
    erased = {row["tenant"]: (row["turns"], row["known"]) for row in erase_person_everywhere(database, "U1")}
    assert erased == {"one": (1, True), "namesake": (0, False), "later": (0, False)}
    assert [each.totals()["turns"] for each in (one, namesake, later)] == [1, 2, 1]
    assert later.store(turn(5, author="U1")).left_out == 1


@pytest.mark.parametrize("is_released", [False, True])
def test_a_locked_or_failing_tenant_stops_no_other(database, memory, monkeypatch, is_released):
    monkeypatch.setattr(all_tenants, "LAST_PATIENCE_SECONDS", 0.3)
    for name in "abc":
        Memory(database, name).store(turn(1))
    memory.sql("alter table tombstones add constraint broken check (tenant <> 'b')")
    rows = erase_person_everywhere(database, "ana")
    with database.transaction() as holder:
        locks.lock_exclusive(holder, "a")
        failed, done = next(rows), next(rows)
        last = None if is_released else next(rows)
    assert (failed["tenant"], done["tenant"], done["turns"]) == ("b", "c", 1) and "broken" in failed["error"]
    assert (last or next(rows))["error"] == (None if is_released else "it is locked by other work")
    assert memory.sql("select tenant from turns order by 1") == [("a",), ("b",)][is_released:]
