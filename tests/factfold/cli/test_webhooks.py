"""The `webhook` commands, with a real worker and across a restore."""

from contextlib import closing

import pytest

from pipeline.deliver.sending import is_deliverable
from storage import events, webhooks
from storage.database import Database
from tests.memory import Memory, claim
from tests.receiver import Receiver
from tests.subscriber import Subscriber
from tests.waiting import eventually


@pytest.mark.parametrize("url", ["", "bot/hook", "ftp://127.0.0.1", "http://", "http://127.0.0.1:99999", "http://a b"])
def test_what_is_no_web_address_is_refused(url):
    assert not is_deliverable(url)


@pytest.mark.slow
def test_a_worker_delivers_to_one_receiver_and_shows_that_another_fails(factfold, memory):
    with closing(Receiver()) as good, closing(Receiver()) as bad:
        bad.answer_with(500)
        factfold.run("webhook", "add", good.url, "--event", "fact.changed", status=2)
        (failing,) = factfold.rows("webhook", "add", f"{bad.url}?key=hush")
        good.secret = factfold.rows("webhook", "add", good.url, "--event", "fact.added")[0]["secret"]
        memory.remember(claim("2025-01-01", "Berlin"), claim("2025-02-01", "Lisbon"))
        factfold.run("up")
        assert eventually(lambda: len(good.requests) >= 2 and memory.sql("select 1 from webhooks where failures > 0"))
        assert good.values() == ["Berlin", "Lisbon"]
        listed = factfold.rows("webhook", "list")
        assert [(row["state"], row["reason"]) for row in listed] == [("failing", "it answered 500"), ("ok", None)]
        assert "webhooks" in factfold.run("doctor", status=1).stdout
        assert factfold.rows("status")[0]["problems"] == {
            "webhook": f"receiver {failing['id']} is failing: it answered 500"
        }
        factfold.run("webhook", "remove", failing["id"])
        assert memory.sql("select url from webhooks") == [(good.url,)]
    logs = "".join(path.read_text() for path in (factfold.folder / "home/logs").iterdir())
    assert "a webhook was not delivered" in logs
    for hidden in ("hush", failing["secret"], good.secret):
        assert hidden not in logs + str(listed)


@pytest.mark.slow
def test_a_restore_ends_every_cursor_and_brings_back_no_removed_receiver(factfold, database_url, tmp_path):
    with closing(Receiver()) as receiver, Database(database_url) as database, database.connection() as connection:
        kept, removed = (webhooks.add(connection, "default", receiver.url, events.TYPES, None)["id"] for _ in range(2))
        subscriber = Subscriber(Memory(database))
        subscriber.memory.remember(claim("2025-01-01", "Berlin"))
        subscriber.read()
        factfold.run("backup", tmp_path / "backup")
        webhooks.remove(connection, "default", removed)
    factfold.run("restore", "--replace", tmp_path / "backup")
    with Database(database_url) as database:
        subscriber.memory = Memory(database)
        assert subscriber.memory.sql("select id from webhooks_behind") == [(kept,)]
        with pytest.raises(events.CursorGone):
            subscriber.read()
