import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from celery.exceptions import Reject

from tests.waiting import eventually
from workers import ingest


def test_a_locked_tenant_holds_three_threads_and_its_other_tasks_go_back(monkeypatch):
    unlocked = threading.Event()
    monkeypatch.setattr(ingest, "TURN_SECONDS", 50)
    monkeypatch.setattr(ingest, "runtime", lambda: SimpleNamespace(database=None))
    monkeypatch.setattr(ingest, "accept", lambda _, given: given["tenant"] == "locked" and not unlocked.wait(50))
    with ThreadPoolExecutor(4) as threads:
        try:
            tasks = [threads.submit(ingest.ingest.run, "locked", []) for _ in range(6)]
            threads.submit(ingest.ingest.run, "other", []).result(timeout=10)
            assert eventually(lambda: sum(task.done() for task in tasks) == 3)
        finally:
            unlocked.set()
    assert [error.requeue for task in tasks if isinstance(error := task.exception(), Reject)] == [True] * 3
