"""A step back of Postgres's clock, which to Postgres is the same as every stored time moving ahead."""

from datetime import timedelta

import pytest

from pipeline.extract.leases import recover_expired
from pipeline.window.assign import close_due_windows
from pipeline.window.breaks import BreakPolicy
from storage import clock, providers, queue
from tests.memory import turn

TIMES = {
    "windows": ("due_at", "lease_until"),
    "turns": ("received_at",),
    "providers": ("paused_until",),
    "heartbeats": ("at",),
}


@pytest.mark.parametrize("has_swept", [True, False])
def test_no_work_waits_for_the_clock_to_catch_up(memory, processor, has_swept):
    memory.store(turn(1, "pet = cat"), turn(2, "team = red", minute=900))
    memory.cut()
    memory.store(turn(3, "city = Oslo", minute=1800))
    with memory.database.connection() as connection:
        queue.lease_next(connection, timedelta(minutes=1))
    memory.sql("insert into providers (id, paused_until, failing_from, reason) values ('provider', now(), now(), '')")
    if has_swept:
        clock.follow_step(memory.database, timedelta(minutes=1))
    for table, columns in TIMES.items():
        memory.sql(f"update {table} set " + ", ".join(f"{each} = {each} + interval '2 hours'" for each in columns))
    assert not processor.process_next()

    clock.follow_step(memory.database, timedelta(0))
    recover_expired(memory.database)
    close_due_windows(memory.database, "default", BreakPolicy(silence=timedelta(microseconds=1)))
    with memory.database.connection() as connection:
        assert not providers.is_paused(connection, "provider")
    while processor.process_next():
        pass
    assert sorted(memory.values()) == ["Oslo", "cat", "red"]
