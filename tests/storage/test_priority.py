"""Other threads' queries wait for a live turn's, within limits."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from storage import connection as connection_module
from storage import priority as module
from storage.database import now

FOR_EVER = 600


@pytest.fixture
def priority(monkeypatch):
    for limit in ("LONGEST_SECONDS", "STALLED_SECONDS"):
        monkeypatch.setattr(module, limit, FOR_EVER)
    monkeypatch.setattr(connection_module, "priority", fresh := module.Priority())
    return fresh


@pytest.fixture
def query_elsewhere(database):
    with database.connection() as connection, ThreadPoolExecutor(1) as other:
        yield lambda: other.submit(now, connection)


def test_others_wait_until_the_live_turn_steps_aside(priority, query_elsewhere):
    with priority.going_first():
        asked = query_elsewhere()
        assert not wait([asked], timeout=0.1).done
        with priority.stepping_aside():
            assert asked.result(timeout=30)


@pytest.mark.parametrize("limit", ["LONGEST_SECONDS", "STALLED_SECONDS"])
def test_a_live_turn_that_takes_long_lets_the_others_go_on(priority, query_elsewhere, monkeypatch, limit):
    monkeypatch.setattr(module, limit, 0.01)
    with priority.going_first():
        assert query_elsewhere().result(timeout=30)


def test_a_stream_of_live_turns_does_not_starve_the_others(priority, query_elsewhere, monkeypatch):
    with priority.going_first():
        monkeypatch.setattr(module, "REST", 10**12)
    with priority.going_first():
        assert query_elsewhere().result(timeout=30)
