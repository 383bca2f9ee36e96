"""What keeps the server safe whatever the route: tenants' shares, stalled bodies and proxies."""

import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from factfold.cli.services import SERVER_CONNECTIONS
from factfold.console.sign_in import form_proof
from factfold.http import shares, stalls
from storage import locks
from storage.database import Database
from tests.factfold.http.test_mcp import call
from tests.memory import Memory, turn
from tests.server import Api
from tests.waiting import eventually
from workers.settings import Settings

WAITING = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'"


@pytest.fixture
def api(servers, database_url):
    """The server with as many connections as `factfold serve` gives it."""
    with (
        Database(database_url, connections=SERVER_CONNECTIONS) as database,
        Api(Settings(redis_url=servers.redis_url), database) as served,
    ):
        yield served


def test_a_locked_tenant_leaves_room_for_the_others(api, memory):
    locked, other = api.token("read", "write"), api.token("read", "write", tenant="other")
    memory.store(turn(0), live=True)
    with ThreadPoolExecutor(70) as senders, memory.database.transaction() as connection:
        locks.lock_exclusive(connection, "default")
        waiting = [senders.submit(api.post, "/v1/turns", locked, turns=[turn(number)]) for number in range(1, 51)]
        assert eventually(lambda: memory.sql(WAITING) >= [(shares.WRITES_AT_ONCE,)])
        assert api.get("/v1/facts", locked).is_success
        waiting += [senders.submit(api.get, "/v1/search", locked, text="build") for _ in range(20)]
        time.sleep(1)
        assert api.post("/v1/turns", other, turns=[turn(1)]).is_success and api.get("/v1/facts", other).is_success
        assert api.http.get("/readyz").is_success
        assert memory.sql(WAITING) <= [(shares.WRITES_AT_ONCE + shares.READS_AT_ONCE,)]
    assert {each.result().status_code for each in waiting} == {200}
    assert (memory.totals()["turns"], Memory(memory.database, "other").totals()["turns"]) == (51, 1)


def test_any_number_of_locked_tenants_leave_room_for_the_others(api, memory):
    bot, locked = api.token("read", "write", tenant=None), [f"locked-{number}" for number in range(30)]
    deletion = {"channel": "C1", "id": "9", "deleted": True}

    def post(tenant, record):
        return api.request("post", "/v1/turns", bot, tenant, json={"turns": [record]})

    with ThreadPoolExecutor(60) as senders, memory.database.transaction() as connection:
        for tenant in locked:
            locks.lock_exclusive(connection, tenant)
        sent = {senders.submit(post, each, record): each for each in locked for record in (turn(1), deletion)}
        assert eventually(lambda: sum(not each.done() for each in sent) == shares.WAITING_AT_ONCE)
        refused = [each.result() for each in sent if each.done()]
        assert {(each.status_code, each.headers["Retry-After"]) for each in refused} == {(503, "1")}
        assert all("busy" in each.text for each in refused)
        assert post("other", turn(1)).is_success and api.request("get", "/v1/facts", bot, "other").is_success
        assert api.http.get("/readyz").is_success
    assert sum(each.result().is_success for each in sent) == shares.WAITING_AT_ONCE


def test_every_way_in_gives_way_to_a_later_wait_for_a_lock(api, memory):
    api.services.shares._room.seats = 1
    token = api.token("write", "review")
    memory.store(turn(0), live=True)
    with ThreadPoolExecutor() as senders, memory.database.transaction() as connection:
        locks.lock_exclusive(connection, "default")
        search = senders.submit(api.get, "/v1/search", token, text="build")
        assert eventually(lambda: memory.sql(WAITING) == [(1,)])
        tool = senders.submit(call, api, token, "remember", subject="ana", key="pet", value="cat")
        assert search.result().status_code == 503
        last = senders.submit(api.post, "/v1/member/opt-out", token, person="ana")
        assert "busy" in tool.result().content[0].text
    assert last.result().is_success


def test_every_way_in_shares_the_tenants_places_and_gives_up_in_the_end(api, memory, monkeypatch):
    monkeypatch.setattr(shares, "PATIENCE_SECONDS", 0.1)
    token = api.token("write", "review")
    with ThreadPoolExecutor() as senders, memory.database.transaction() as connection:
        locks.lock_exclusive(connection, "default")
        for number in range(shares.WRITES_AT_ONCE):
            senders.submit(api.post, "/v1/turns", token, turns=[turn(number)])
        assert eventually(lambda: memory.sql(WAITING) == [(shares.WRITES_AT_ONCE,)])
        refused = api.post("/v1/member/opt-out", token, person="ana")
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "busy" in call(api, token, "remember", subject="ana", key="pet", value="cat").content[0].text
        assert not call(api, token, "facts").is_error
        form = {"data": {"proof": form_proof(token)}, "headers": {"Authorization": f"Bearer {token}"}}
        assert api.http.post("/console/health", **form).status_code == 503
    assert api.post("/v1/turns", token, turns=[turn(9)]).is_success


@pytest.mark.parametrize("trickle", [b"", b" "])
@pytest.mark.parametrize("path", ["/v1/turns", "/v1/member/forget", "/mcp", "/console/sign-in"])
def test_a_body_that_stalls_or_trickles_is_refused(api, monkeypatch, caplog, path, trickle):
    monkeypatch.setattr(stalls, "STALL_SECONDS", 0.3)
    kind = "x-www-form-urlencoded" if "console" in path else "json"
    headers = f"Authorization: Bearer {api.token('write')}\r\nContent-Type: application/{kind}\r\nContent-Length: 200"
    with closing(socket.create_connection(("127.0.0.1", api.http.base_url.port), timeout=30)) as sender:
        sender.sendall(f"POST {path} HTTP/1.1\r\nHost: here\r\nAccept: */*\r\n{headers}\r\n\r\n{{".encode())
        while trickle and not select.select([sender], [], [], 0.1)[0]:
            sender.sendall(trickle)
        assert sender.recv(12) == b"HTTP/1.1 408"
    assert api.http.get("/healthz").is_success
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_behind_a_proxy_at_another_address_cookies_and_redirects_follow_its_scheme(api, scheme):
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        pytest.skip("this system has only one loopback address")
    token, headers = api.token("review"), {"Host": "memory.example", "X-Forwarded-Proto": scheme}
    transport = httpx2.HTTPTransport(local_address="127.0.0.2")
    with httpx2.Client(base_url=api.url, headers=headers, transport=transport) as proxy:
        assert proxy.get("/console").headers["Location"] == f"{scheme}://memory.example/console/"
        signed = {"Authorization": f"Bearer {token}"}
        for answer in (
            proxy.get("/console/", params={"token": token}),
            proxy.post("/console/sign-in", data={"token": token}),
            proxy.post("/console/health", data={"proof": form_proof(token), "actor": "kim"}, headers=signed),
        ):
            assert answer.headers["Set-Cookie"].endswith("; Secure") == (scheme == "https")
