"""The client against a server that fails in every way."""

import asyncio
import inspect
import json
import logging
import threading
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx2
import pytest
from factfold_client import Client, FactfoldError, Place, StillQueued
from factfold_client.commands import UNAVAILABLE, MemberCommands

from tests.client.chat import numbers, on_disk, turn
from tests.client.loopback import Answer, Loopback
from tests.waiting import eventually

DOWN = Answer({"detail": "down"}, 503)


def test_turns_are_delivered_in_the_background_with_the_token(server, client):
    assert client.enqueue(turn(1, ts=datetime(2025, 1, 1, tzinfo=UTC), thread=None))
    assert eventually(server.records)
    assert server.records() == [turn(1, ts="2025-01-01T00:00:00+00:00")]
    assert server.requests[0].headers["Authorization"] == "Bearer token"


def test_a_backlog_goes_in_batches_and_in_order_across_routes(server, client):
    server.always(DOWN)
    for number in range(1200):
        client.enqueue(turn(number))
    client.update_channel("C1", visibility="private")
    client.delete("C1", "7")
    client.end_thread("C1")
    server.recover()
    assert client.flush(60)
    assert server.ids() == [*numbers(1200), "7"]
    assert [route for route, _ in server.stored[-4:]] == ["turns", "channels", "turns", "threads"]
    assert max(len(call["turns"]) for call in server.calls("/turns")) == 500


def test_enqueue_returns_while_the_server_hangs(server, client):
    released = threading.Event()
    server.respond = lambda request: released.wait() and server.as_usual(request)
    client.enqueue(turn(0))
    assert eventually(lambda: server.requests)
    assert all(client.enqueue(turn(number)) for number in range(1, 50))
    assert not client.flush(0)
    released.set()
    assert client.flush(60)
    assert server.ids() == numbers(50)


def test_many_threads_lose_nothing_and_keep_their_own_order(server, client):
    def write(channel):
        for number in range(300):
            client.enqueue(turn(number, "x" * 2000, channel=channel))

    threads = [threading.Thread(target=write, args=(channel,)) for channel in "ABCD"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert client.flush(60)
    for channel in "ABCD":
        assert [record["id"] for record in server.records() if record["channel"] == channel] == numbers(300)


@pytest.mark.parametrize(
    "answer",
    [
        *(Answer({"detail": "no"}, status) for status in (400, 401, 403, 404, 429, 500, 503)),
        Answer("", 307, {"Location": "/elsewhere"}),
        Answer("<html>Sign in to this network</html>"),
        Answer({"hello": "another service"}),
        None,
    ],
    ids=lambda answer: str(answer and answer.status),
)
def test_records_are_kept_through_a_failure_which_is_logged_once(server, client, problems, caplog, answer):
    server.always(answer)
    client.enqueue(turn(1))
    client.flush(0)
    assert eventually(lambda: len(problems) >= 2)
    server.recover()
    assert client.flush(60)
    assert server.ids() == ["1"]
    assert {(problem.kind, problem.status) for problem in problems} == {("undelivered", answer and answer.status)}
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_retry_after_holds_even_for_a_flush(server, client, problems):
    server.always(Answer({"detail": "slow down"}, 429, {"Retry-After": "3000"}))
    client.enqueue(turn(1))
    assert eventually(lambda: problems)
    server.recover()
    assert not client.flush(0.2)
    assert len(server.requests) == 1


def test_retry_after_may_be_a_date_or_nonsense(server, client):
    in_a_while = format_datetime(datetime.now(UTC) + timedelta(minutes=30), usegmt=True)
    waits = []
    for header in (in_a_while, "soon", "nan", "-5", "1e9"):
        server.always(Answer({}, 429, {"Retry-After": header}))
        with pytest.raises(FactfoldError) as raised:
            client.facts()
        waits.append(raised.value.retry_after)
    assert waits == [pytest.approx(1800, abs=300), 0, 0, 0, 3600]


@pytest.mark.parametrize("refusal", [Answer("Too large", 413), Answer({"detail": "not JSON", "errors": []}, 422)])
def test_a_batch_is_halved_until_the_record_at_fault_is_alone(server, client, problems, refusal):
    server.respond = lambda request: refusal if b"poison" in request.body else server.as_usual(request)
    for number in range(20):
        client.enqueue(turn(number, "poison" if number == 13 else "fine"))
    assert client.flush(60)
    assert server.ids() == numbers(13) + numbers(14, 20)
    assert [(problem.kind, problem.record["id"]) for problem in problems] == [("refused", "13")]


@pytest.mark.parametrize("text", ["my secret", "it's my secret", 'it\'s my "secret"; such as\nsecret'])
def test_a_refusal_keeps_ids_field_and_cause_but_no_text(server, client, problems, caplog, spool_root, text):
    fault = {"index": 0, "field": "ts", "message": f'{text!r} is not a time, such as "noon"'}
    server.always(Answer({"detail": text, "received": 1, "accepted": 0, "errors": [fault]}, 422))
    client.enqueue(turn(1, text, ts=text, author_name="secret", content=text))
    assert client.flush(60)
    refused = json.loads((client.spool_path / "refused.jsonl").read_text())
    assert refused["record"] == {"channel": "C1", "id": "1"}
    assert refused["cause"] == problems[0].detail == 'ts: … is not a time, such as "noon"'
    assert "channel='C1' id='1' (HTTP 422, field 'ts')" in caplog.text
    assert "secret" not in caplog.text + repr(problems) + on_disk(spool_root).decode()


def test_a_refused_record_still_closes_its_channel(server, client):
    server.respond = lambda request: Answer("", 413) if b"poison" in request.body else server.as_usual(request)
    client.enqueue(turn(1, "poison", visibility="dm"))
    client.enqueue(turn(2))
    assert client.flush(60)
    assert [(route, each.get("visibility")) for route, each in server.stored] == [("channels", "dm"), ("turns", None)]


def test_a_failing_callback_neither_stops_delivery_nor_logs_text(server, connect, caplog):
    client = connect(on_problem=lambda problem: int(problem.record["text"]))
    server.respond = lambda request: Answer("", 413) if b"secret" in request.body else server.as_usual(request)
    client.enqueue(turn(1, "my secret"))
    client.enqueue(turn(2))
    assert client.flush(60)
    assert server.ids() == ["2"]
    assert "on_problem failed: ValueError" in caplog.text and "secret" not in caplog.text


def test_no_log_holds_a_question_or_the_token(server, connect, caplog):
    caplog.set_level(logging.DEBUG)
    server.always(Answer({"text": "", "results": []}))
    client = connect("ff_secret")
    client.search("secret")
    client.context("secret", 100)
    httpx2.get(f"{server.url}/the-bots-own")
    assert "secret" not in caplog.text and "the-bots-own" in caplog.text


def test_a_bad_url_is_refused_without_its_password():
    url = "http://ana:hunter2/x@localhost"
    with pytest.raises(ValueError, match="must look like") as raised:
        Client(url, "token")
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def test_there_is_nothing_to_forget_of_a_stranger_and_delivery_goes_on(server, client, problems):
    stranger = Answer({"detail": "nobody has the id or name U9", "known": False}, 422)
    server.respond = lambda request: stranger if "member" in request.path else server.as_usual(request)
    assert client.forget("U9", "pet") == 0
    client.enqueue(turn(1))
    assert client.flush(60)
    assert (server.ids(), len(server.requests), problems) == (["1"], 2, [])


@pytest.mark.parametrize("body", [{"detail": "Not Found"}, "404 page not found"])
def test_a_wrong_url_does_not_cost_a_request_to_forget(server, connect, problems, body):
    server.always(Answer(body, 404))
    client = connect(timeout=0)
    with pytest.raises(StillQueued):
        client.forget("U1", "pet")
    assert eventually(lambda: problems)
    server.recover()
    assert client.flush(60)
    assert server.records("member/forget") == [{"person": "U1", "key": "pet"}]


def test_forgetting_waits_behind_earlier_turns_and_survives_an_outage(server, connect):
    server.always(DOWN)
    client = connect(timeout=0.01)
    client.enqueue(turn(1))
    for request in (client.forget_everything, client.opt_out):
        with pytest.raises(StillQueued):
            request("U1")
    client.close(0)
    server.recover()
    assert connect().forget("U1", "pet") == 1
    assert server.stored == [
        ("turns", turn(1)),
        ("member/forget", {"person": "U1", "everything": True}),
        ("member/opt-out", {"person": "U1"}),
        ("member/forget", {"person": "U1", "key": "pet"}),
    ]


def test_members_are_told_of_an_outage(server, connect):
    server.always(DOWN)
    member = MemberCommands(Place(connect(timeout=0.05), "C1", "public"), "U1")
    assert member.show() == UNAVAILABLE
    assert "Your request is saved" in member.opt_out()


def test_a_caller_who_waits_gets_the_refusal_and_nothing_is_set_aside(server, client, spool_root):
    server.always(Answer({"errors": [{"index": 0, "field": "value", "message": "is too long"}]}, 422))
    with pytest.raises(FactfoldError, match="value: is too long"):
        client.remember({"subject": "U1", "key": "pet", "value": "a secret", "ts": "2025-01-01"})
    assert b"secret" not in on_disk(spool_root)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_loopback_server_is_never_reached_through_a_proxy(server, connect, monkeypatch, host):
    with Loopback() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        client = connect(url=server.url.replace("127.0.0.1", host))
        client.enqueue(turn(1))
        assert client.flush(60)
        assert (server.ids(), proxy.requests) == (["1"], [])
        connect("other", "http://factfold.invalid").export("U1")
        assert len(proxy.requests) == 1


def test_settings_come_from_the_environment(server, monkeypatch):
    with pytest.raises(ValueError, match="FACTFOLD_TOKEN"):
        Client()
    with pytest.raises(ValueError, match="must look like"):
        Client("localhost:8642", "token")
    monkeypatch.setenv("FACTFOLD_URL", server.url + "/")
    monkeypatch.setenv("FACTFOLD_TOKEN", "from-the-shell\n")
    with Client() as client:
        client.enqueue(turn(1))
    assert server.ids() == ["1"]
    assert server.requests[0].headers["Authorization"] == "Bearer from-the-shell"
    with pytest.raises(RuntimeError, match="closed"):
        client.enqueue(turn(2))


def test_a_record_that_is_not_json_is_the_callers_error(client):
    with pytest.raises(TypeError, match="cannot hold a set"):
        client.enqueue(turn(1, names={"a"}))
    assert client.pending_bytes == 0


def test_waiting_in_asyncio_leaves_the_loop_free(server, client):
    released = threading.Event()
    server.respond = lambda request: released.wait() and server.as_usual(request)

    async def main():
        async with client:
            forgetting = asyncio.create_task(client.aio.forget("U1", "pet"))
            while not server.requests:
                await asyncio.sleep(0.005)
            client.enqueue(turn(1))
            released.set()
            return await forgetting

    assert asyncio.run(main()) == 1
    assert server.ids() == ["1"]


def test_every_method_that_waits_is_also_a_coroutine(client):
    def public(thing):
        return {name for name, _ in inspect.getmembers(type(thing), inspect.isfunction) if not name.startswith("_")}

    never_wait = {"enqueue", "delete", "end_thread", "delete_thread", "update_channel", "delete_channel"}
    assert public(client.aio) == public(client) - never_wait - {"for_tenant"}
