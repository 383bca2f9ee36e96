import psycopg
import pytest

from storage import tokens
from storage.tokens import Scope
from tests.memory import Memory, claim, turn


@pytest.fixture
def filled(memory):
    memory.store(turn(1, "hush", channel="D1", channel_name="secret", visibility="dm"), turn(2, "hello"))
    memory.remember(claim("2025-01-01", "Leeds", channel="general"), claim("2025-06-01", "Zanzibar", channel="D1"))
    Memory(memory.database, "other").remember(claim("2025-01-01", "Quito"))
    return memory


def values(answer):
    return [fact["value"] for fact in answer.json()["facts"]]


def test_every_route_needs_a_token_with_its_scope(api):
    paths = api.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    wrong_scope = {"get": api.token("write"), "post": api.token("read")}
    assert len(routes) > 10
    for method, path in routes:
        statuses = [
            api.http.request(method, path, json={}, headers=token and {"Authorization": f"Bearer {token}"}).status_code
            for token in (None, "ff_wrong", wrong_scope[method])
        ]
        assert statuses == [401, 401, 403], path


def test_a_token_is_stored_hashed_and_stops_when_revoked(api, memory):
    token = api.token("read")
    assert api.get("/v1/facts", token).is_success and token not in memory.everything_stored()
    with memory.database.connection() as connection:
        token_id = tokens.find(connection, token).id
        assert not tokens.revoke(connection, "other", token_id)
        assert tokens.revoke(connection, "default", token_id)
    assert api.get("/v1/facts", token).status_code == 401


def test_the_token_names_the_tenant(api, filled):
    token = api.token("read", tenant="other")
    assert values(api.get("/v1/facts", token)) == ["Quito"]
    assert api.get("/v1/facts", token, tenant="default").status_code == 422


@pytest.mark.parametrize("channel", ["D1", "#secret"])
@pytest.mark.parametrize(
    ("grant", "seen"),
    [
        ({}, "Leeds"),
        ({"channels": ["D2"]}, "Leeds"),
        ({"channels": ["D1"]}, "Zanzibar"),
        ({"all_channels": True}, "Zanzibar"),
    ],
)
def test_a_private_channel_needs_a_grant(api, filled, channel, grant, seen):
    token = api.token("read", **grant)
    assert values(api.get("/v1/facts", token, channel=channel)) == [seen]
    assert values(api.get("/v1/facts", token)) == ["Leeds"]
    for answer in (api.get("/v1/conflicts", token, channel=channel), api.get("/v1/member/export", token, person="ana")):
        assert ("Zanzibar" in answer.raise_for_status().text) == (seen == "Zanzibar")


@pytest.mark.parametrize("query", ["as_of=2025-03-01", "as-of=2025-03-01T00:00:00+02:00", "as_of=2025-03-01T00:00Z"])
def test_the_commands_options_are_query_parameters(api, filled, query):
    token = api.token("read", all_channels=True)
    assert values(api.get(f"/v1/facts?channel=D1&{query}", token)) == ["Leeds"]
    assert values(api.get("/v1/facts?channel=D1&history", token)) == ["Leeds", "Zanzibar"]
    assert "as_of" in api.get("/v1/facts?as_of=soon", token).json()["detail"]


def test_past_the_rate_a_token_gets_429_and_others_do_not(api):
    api.services.settings.rate_limit = 2
    token = api.token("read")
    answers = [api.get("/v1/facts", token) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 1 <= int(answers[-1].headers["Retry-After"]) <= 60
    assert api.get("/v1/facts", api.token("read")).is_success


def test_row_level_security_holds_a_sql_login_to_its_tenant_and_channels(filled, database_url):
    def login(*channels):
        with filled.database.connection() as connection:
            issued = tokens.create(connection, "default", [Scope.SQL], channels)
        return psycopg.connect(database_url, user=issued.sql_role, password=issued.token, autocommit=True)

    def everything(reader):
        readable = "select format('%I.%I', table_schema, table_name) from information_schema.table_privileges"
        tables = reader.execute(f"{readable} where grantee = 'factfold_reader'").fetchall()
        return str([reader.execute(f"select * from {table}").fetchall() for (table,) in tables])

    with login() as public, login("D1") as granted:
        for reader in (public, granted):
            assert reader.execute("select value from memory_v1.facts").fetchall() == [("Leeds",)]
            reader.execute("set factfold.channel = 'D1'")
        assert granted.execute("select value from memory_v1.facts").fetchall() == [("Zanzibar",)]
        words = ("Leeds", "hello", "Zanzibar", "hush", "Quito")
        assert [word for word in words if word in everything(public)] == ["Leeds", "hello"]
        assert [word for word in words if word in everything(granted)] == ["Leeds", "hello", "Zanzibar", "hush"]
        for statement in ("delete from facts", "select * from tokens", "select * from traces"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                public.execute(statement)
