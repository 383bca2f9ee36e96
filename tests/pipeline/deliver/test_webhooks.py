"""Deliveries to receivers on loopback."""

import ssl
import subprocess
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from structlog.testing import capture_logs

from pipeline.deliver import rounds, sending
from pipeline.privacy.erasure import erase_person
from pipeline.transfer import exported
from storage import events, metrics, webhooks
from storage.database import Database
from tests.memory import claim
from tests.receiver import Receiver
from tests.subscriber import Subscriber
from tests.waiting import eventually
from workers.delivery import start_rounds


@pytest.fixture
def subscribe(database):
    def add(types=events.TYPES, channel=None, tls=None):
        receiver = stack.enter_context(closing(Receiver(tls)))
        with database.transaction() as connection:
            made = webhooks.add(connection, "default", receiver.url, types, channel)
        receiver.id, receiver.secret = made["id"], made["secret"]
        return receiver

    with ExitStack() as stack:
        yield add


@pytest.fixture
def deliver(database):
    def run():
        started = start_rounds(database)
        for thread in started:
            thread.join()
        return len(started)

    return run


def news(value, key="likes", **more):
    return claim("", value, key, **more) | {"ts": datetime.now(UTC).isoformat()}


def listed(memory):
    with memory.database.connection() as connection:
        return webhooks.of_tenant(connection, "default")


def test_each_receiver_gets_its_own_events_from_when_it_was_added_signed_and_in_order(memory, subscribe, deliver):
    memory.remember(news("before"))
    everything, endings, inside = subscribe(), subscribe(["fact.ended"]), subscribe(channel="hr")
    assert deliver() == 0
    for record in (news("Köln", "lives_in"), news("Oslo", "lives_in"), news("tea", channel="hr", visibility="private")):
        memory.remember(record)
    assert (deliver(), deliver()) == (3, 0)
    assert everything.values() == ["Köln", "Köln", "Oslo"]
    assert (endings.values(), inside.values()) == (["Köln"], [*everything.values(), "tea"])
    assert everything.events()[0].keys() == {"type", "timestamp", "data"}
    ids = [headers["webhook-id"] for _, headers in everything.requests]
    assert ids == [event["id"] for event in Subscriber(memory).read()[1:]]


def test_https_needs_a_certificate_that_is_trusted(memory, subscribe, deliver, tmp_path, monkeypatch):
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=r"
    subprocess.run([*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    receiver = subscribe(tls=tls)
    memory.remember(news("tea"))
    deliver()
    assert "certificate is not trusted" in listed(memory)[0]["reason"] and not receiver.requests
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    monkeypatch.setattr(sending, "_trust", sending._trust.__wrapped__)
    memory.sql("update webhooks set due_at = now()")
    deliver()
    assert (receiver.values(), listed(memory)[0]["state"]) == (["tea"], "ok")


def test_a_failure_is_shown_backs_off_and_is_sent_again_before_anything_later(memory, subscribe, deliver):
    receiver = subscribe()
    receiver.answer_with(503)
    memory.remember(news("tea"))
    memory.remember(news("jazz"))
    waits = []
    with capture_logs() as logged:
        for _ in range(4):
            assert deliver() == 1
            waits.append(listed(memory)[0]["next_try_at"] - memory.now())
            memory.sql("update webhooks set due_at = now()")
    assert waits[3] > 3 * waits[0]
    assert [(row["state"], row["reason"]) for row in listed(memory)] == [("failing", "it answered 503")]
    with memory.database.connection() as connection:
        assert metrics.unhealthy_tenants(connection, 600)["tenants_failing_webhooks"] == 1
    for hidden in (receiver.secret, receiver.url):
        assert logged and hidden not in str(logged) + "".join(exported(memory.database, "default"))
    receiver.answer_with(200)
    deliver()
    assert receiver.values() == ["tea"] * 5 + ["jazz"]
    assert len({headers["webhook-id"] for _, headers in receiver.requests}) == 2
    assert listed(memory)[0]["state"] == "ok"


def test_retry_after_and_gone_are_obeyed(memory, subscribe, deliver):
    subscribe().answer_with(429, {"Retry-After": "900"})
    subscribe().answer_with(410)
    memory.remember(news("tea"))
    assert (deliver(), deliver()) == (2, 0)
    busy, gone = listed(memory)
    assert busy["next_try_at"] - memory.now() > timedelta(minutes=10)
    assert (gone["state"], gone["next_try_at"]) == ("gone", None)


def test_a_dead_workers_lease_runs_out_also_after_the_clock_steps_back(memory, subscribe, deliver):
    receiver = subscribe()
    for value, due_at in (("tea", "now()"), ("jazz", "now() + interval '1 hour'")):
        memory.remember(news(value))
        with memory.database.connection() as connection:
            held = webhooks.lease(connection, "default", receiver.id)
            assert deliver() == 0
            memory.sql(f"update webhooks set due_at = {due_at}")
            assert deliver() == 1
            assert not webhooks.advance(connection, held, held.progress)
    assert receiver.values() == ["tea", "jazz"]


def test_a_receiver_that_hangs_holds_no_connection_and_delays_no_other(memory, database_url, subscribe):
    slow, quick = [subscribe() for _ in range(3)], subscribe()
    for receiver in slow:
        receiver.answer = lambda _, receiver=receiver: receiver.closing.wait()
    memory.remember(news("tea"), news("jazz"))
    with Database(database_url, connections=1) as single:
        started = start_rounds(single)
        assert eventually(lambda: len(quick.requests) == 2 and all(each.requests for each in slow))
        assert all(row["failures"] == 0 for row in listed(memory))
        for receiver in slow:
            receiver.closing.set()
        for thread in started:
            thread.join()
    assert [row["state"] for row in listed(memory)] == ["failing"] * 3 + ["ok"]


def test_a_trickled_head_meets_the_deadline(memory, subscribe, deliver, monkeypatch):
    def trickle(handler):
        with suppress(OSError):
            handler.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
            while not receiver.closing.wait(0.02):
                handler.wfile.write(b"x")

    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.3)
    receiver = subscribe()
    receiver.answer = trickle
    memory.remember(news("tea"))
    deliver()
    assert listed(memory)[0]["reason"] == "no answer in 0.3 seconds"


def test_no_body_is_awaited_no_redirect_followed_and_no_proxy_used(memory, subscribe, deliver, monkeypatch):
    endless, moved = subscribe(), subscribe()
    endless.answer = lambda handler: (endless.reply(handler, 200, {"Content-Length": 10**12}), endless.closing.wait())
    with closing(Receiver()) as elsewhere:
        moved.answer_with(307, {"Location": elsewhere.url})
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, elsewhere.url.removesuffix("/hook"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        memory.remember(news("tea"))
        deliver()
        assert elsewhere.requests == []
    assert [row["reason"] for row in listed(memory)] == [None, "it answered 307, and no redirect is followed"]
    assert endless.values() == ["tea"]


def test_an_erasure_reaches_what_waits_even_in_the_middle_of_a_round(memory, subscribe, deliver):
    def erase_once(handler):
        receiver.answer_with(200)
        erase_person(memory.database, "default", "ben")
        receiver.answer(handler)

    receiver = subscribe()
    receiver.answer = erase_once
    memory.remember(news("tea"))
    memory.remember(news("Zanzibar", subject="ben"))
    deliver()
    assert receiver.values() == ["tea", "member.forgot", "fact.ended"]


def test_a_backfill_becomes_a_notice_and_holds_back_no_news(memory, subscribe, deliver, monkeypatch):
    monkeypatch.setattr(rounds, "BACKFILL_EVENTS", 3)
    receiver = subscribe()
    for batch in range(3):
        memory.remember(*(claim("2020-01-01", "Berlin", subject=f"p{batch}-{each}") for each in range(10)))
        memory.remember(news(f"news {batch}"))
        deliver()
    assert receiver.values() == ["Berlin"] * 3 + ["news 0", "events.skipped", "news 1", "news 2"]
    assert deliver() == 0
    memory.sql("update webhooks set notice_due_at = now()")
    assert (deliver(), deliver()) == (1, 0)
    first, last = (event["data"] for event in receiver.events() if event["type"] == "events.skipped")
    assert first["reason"] == last["reason"] == "backfill"
    for notice, missed in ((first, 27), (last, 20)):
        reader = Subscriber(memory)
        reader.cursor = UUID(notice["cursor"])
        assert reader.heard().count(("fact.added", "Berlin")) == missed


def test_a_receiver_is_told_that_events_were_lost_and_goes_on(memory, subscribe, deliver):
    receiver = subscribe()
    memory.remember(news("tea"))
    with memory.database.transaction() as connection:
        events.restart(connection, "default")
    memory.remember(news("jazz"))
    deliver()
    assert receiver.values() == ["events.skipped", "jazz"]
    assert receiver.events()[0]["data"]["reason"] == "lost"
