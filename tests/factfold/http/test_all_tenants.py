"""A token for all tenants, and the routes that manage them."""

import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from factfold.http import rate_limit, shares
from pipeline import all_tenants
from pipeline.privacy.redaction.redactor import redact
from storage import locks, tokens
from tests.memory import Memory, claim, turn
from tests.waiting import eventually

OVER_ALL = {"/v1/tenants", "/v1/tenants/erase-person"}
SAMPLES = {"budget": 500, "since": "2025-01-01"}
TURN = {"id": "1", "channel": "C1", "author": "ana", "ts": "2025-01-01T00:00:00Z", "text": "hello"}


@pytest.fixture
def bot(api):
    return api.token("write", "review", tenant=None, all_channels=True)


@pytest.fixture
def admin(api):
    return api.token("admin", tenant=None)


@pytest.fixture
def routes(api):
    """Each route of the schema, with values for the parameters that it requires."""
    found = [
        (
            method,
            re.sub(r"{\w+}", "1", path),
            {
                each["name"]: SAMPLES.get(each["name"], "ana")
                for each in operation.get("parameters", ())
                if each["required"] and each["in"] == "query"
            },
        )
        for path, operations in api.http.get("/openapi.json").json()["paths"].items()
        if path.startswith("/v1")
        for method, operation in operations.items()
    ]
    assert len(found) > 25
    return found


def names(api, admin):
    return [row["tenant"] for row in api.get("/v1/tenants", admin).json()["tenants"]]


def test_every_route_needs_a_tenant_named_and_keeps_a_tenants_token_to_its_own(api, routes, memory):
    everything, own = api.token("write", "review", "admin", tenant=None), api.token("write", "review", tenant="acme")
    before = memory.everything_stored()
    for method, path, query in [*routes, ("post", "/mcp", {})]:
        # A route about every tenant is the other way round: it refuses a name.
        wrong = api.request(method, path, everything, "acme" if path in OVER_ALL else None, params=query, json={})
        assert wrong.status_code == 400 and "Factfold-Tenant" in wrong.json()["detail"], path
        assert api.request(method, path, own, "default", params=query, json={}).status_code == 403, path
    assert memory.everything_stored() == before


def test_every_read_is_of_the_named_tenant_and_creates_nothing(api, routes, bot, memory):
    for tenant in ("default", "acme"):
        Memory(memory.database, tenant).store(turn(1, f"ana is in {tenant}ville"))
        Memory(memory.database, tenant).remember(claim("2025-01-01", f"{tenant}ville"))
    reads = [(path, query) for method, path, query in routes if method == "get" and path not in OVER_ALL]
    before = memory.everything_stored()
    for path, query in reads:
        answer = api.request("get", path, bot, "nobody", params=query)
        assert answer.status_code in (200, 404, 422) and "ville" not in answer.text, path
    assert memory.everything_stored() == before
    told = "".join(api.request("get", path, bot, "acme", params=query).text for path, query in reads)
    assert "acmeville" in told and "defaultville" not in told


def test_mcp_is_of_the_named_tenant(api, bot, memory):
    Memory(memory.database, "acme").remember(claim("2025-01-01", "Quito"))
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "facts", "arguments": {}}}
    told = [api.request("post", "/mcp", bot, each, json=call).raise_for_status().text for each in ("acme", "default")]
    assert ["Quito" in each for each in told] == [True, False]


@pytest.mark.parametrize("name", ["", "%20", "%00", "%ff", "x" * 300])
def test_a_bad_name_is_refused_and_never_taken_for_default(api, bot, memory, name):
    assert api.request("post", "/v1/turns", bot, name, json={"turns": [TURN]}).status_code == 400
    assert memory.sql("select id from tenants") == []


def test_a_write_creates_its_tenant_and_a_deletion_does_not(api, bot, admin):
    def stored(tenant, record):
        return (
            api.request("post", "/v1/turns", bot, tenant, json={"turns": [record]}).raise_for_status().json()["stored"]
        )

    assert (stored("caf%C3%A9", TURN), stored("other", {"id": "1", "channel": "C1", "deleted": True})) == (1, 0)
    assert names(api, admin) == ["café"]
    assert stored("other", TURN) == 0


def test_the_rate_limit_counts_for_each_tenant_and_forgets_them(api, bot, monkeypatch):
    api.services.settings.rate_limit = 2
    assert [api.request("get", "/v1/facts", bot, each).status_code for each in "aaab"] == [200, 200, 429, 200]
    monkeypatch.setattr(rate_limit, "WINDOW_SECONDS", 0)
    limiter = rate_limit.RateLimiter(1)
    assert [limiter.seconds_to_wait(each) for each in "aabc"] == [0] * 4 and list(limiter._windows) == ["c"]


def test_a_locked_tenant_takes_only_its_own_share(api, bot, database_url):
    def post(tenant):
        return api.request("post", "/v1/turns", bot, tenant, json={"turns": [TURN]}).status_code

    waiters = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'"
    with ThreadPoolExecutor(6) as threads, psycopg.connect(database_url, autocommit=True) as watcher:
        with psycopg.connect(database_url) as connection:
            locks.lock_exclusive(connection, "locked")
            waiting = [threads.submit(post, "locked") for _ in range(6)]
            assert eventually(lambda: watcher.execute(waiters).fetchone() == (shares.WRITES_AT_ONCE,))
            assert post("free") == 200
        assert [each.result() for each in waiting] == [200] * 6


def test_only_the_scope_admin_manages_tenants_and_it_reads_nothing(api, routes, bot, admin):
    for method, path, query in routes:
        token = bot if path.startswith("/v1/tenant") else admin
        tenant = None if path in OVER_ALL else "acme"
        assert api.request(method, path, token, tenant, params=query, json={}).status_code == 403, path


def test_a_tenant_is_set_up_and_erased_and_the_token_outlasts_it(api, bot, admin):
    def set_up(**settings):
        return api.request("post", "/v1/tenant", admin, "acme", json=settings)

    for bad in ({"timezone": "Mars"}, {"timezone": None}, {"daily_tokens": -1}, {"keep_turns_days": False}, {"x": 1}):
        assert set_up(**bad).status_code == 422
    assert names(api, admin) == []
    set_up(daily_tokens=5, keep_turns_days=30, keep_traces_days=7, timezone="Europe/Lisbon").raise_for_status()
    shown = set_up(keep_traces_days=None).json()
    fields = ("daily_tokens", "keep_turns_days", "keep_traces_days", "timezone")
    assert [shown[each] for each in fields] == [5, 30, None, "Europe/Lisbon"]
    own = api.token("read", tenant="acme")
    for tenant in ("acme", "default"):
        api.request("post", "/v1/turns", bot, tenant, json={"turns": [TURN]}).raise_for_status()
    assert api.request("post", "/v1/tenant/erase", admin, "acme").json() == {"tenant": "acme", "turns": 1, "claims": 0}
    assert names(api, admin) == ["default"] and api.get("/v1/turns", own).status_code == 401
    assert [len(api.request("get", "/v1/turns", bot, each).json()["turns"]) for each in ("acme", "default")] == [0, 1]


def test_a_person_is_erased_from_all_and_a_locked_tenant_is_named(api, admin, memory, monkeypatch):
    monkeypatch.setattr(all_tenants, "LAST_PATIENCE_SECONDS", 0)
    memories = [Memory(memory.database, each) for each in "ab"]
    for each in memories:
        each.remember(claim("2025-01-01", "Quito"), claim("2025-01-01", "Oslo", subject="ben"))
    with memory.database.transaction() as connection:
        locks.lock_exclusive(connection, "a")
        answer = api.post("/v1/tenants/erase-person", admin, person="ana")
    assert answer.status_code == 503
    assert [row["tenant"] for row in answer.json()["tenants"] if row["error"]] == ["a"]
    assert memories[1].values() == ["Oslo"]
    assert api.post("/v1/tenants/erase-person", admin, person="ana").is_success
    assert memories[0].values() == ["Oslo"]


@pytest.mark.parametrize(("tenant", "scope"), [(None, "sql"), ("acme", "admin")])
def test_the_database_refuses_a_login_for_all_and_an_admin_of_one(database, tenant, scope):
    with database.connection() as connection, pytest.raises(psycopg.errors.CheckViolation):
        tokens.create(connection, tenant, [tokens.Scope(scope)], None)


def test_it_is_redacted_from_chat_and_kept_out_of_cookies(api, bot):
    assert bot[-20:] not in redact(f"try {bot} please")
    answer = api.http.post("/console/sign-in", data={"token": bot})
    assert answer.status_code == 403 and "set-cookie" not in answer.headers
