from storage import queue
from tests.memory import Memory, turn


def dm(number):
    """Each has an audience of its own, and so a call."""
    return {"channel": f"D{number}", "visibility": "dm"}


def test_a_spent_budget_defers_one_tenant_until_the_next_day(memory, drain, limit, scripted):
    other = Memory(memory.database, "other")
    for each in (memory, other):
        each.store(*(turn(number, f"likes = tea {number}", minute=60 * number, **dm(number)) for number in range(3)))
        each.cut()
    limit(200)
    drain()
    assert (memory.totals()["pending"], other.totals()["pending"]) == (1, 0)
    assert memory.sql("select attempts from windows where state = 'ready'") == [(0,)]
    with memory.database.connection() as connection:
        assert (queue.deferred(connection, ["default", "other"]), queue.ready_count(connection, 10)) == (1, 0)

    memory.sql("update traces set recorded_at = recorded_at - interval '1 day'")
    drain()
    assert memory.totals()["pending"] == 0
    assert len(scripted.requests) == 6
