import asyncio
from datetime import timedelta

import pytest
from factfold_client import Client, FactfoldError, Replica
from factfold_client.langgraph import FactfoldStore
from langgraph.config import get_store
from langgraph.graph import START, StateGraph

from conflict.claims import Claim
from pipeline.fold.refold import store_claims
from pipeline.privacy.erasure import erase_person, erase_tenant
from pipeline.privacy.merging import merge
from storage.rows import SourcedClaim
from tests.memory import claim, lately, turn
from tests.pipeline.chats import correction
from tests.server import Api
from tests.waiting import eventually


@pytest.fixture
def reader(api):
    with Client(api.url, api.token("read", "write"), spool=False) as client:
        yield client


@pytest.fixture
def replica(api):
    with Replica(api.url, api.token("read", channels=["D1"]), interval=None) as copy:
        yield copy


def values(replica, subject="ana", **options):
    replica.refresh()
    return [fact["value"] for fact in replica.facts(subject, **options)]


def test_the_client_has_every_read(reader, memory):
    memory.store(*correction(), turn(9, "deploy secrets", channel="D1", visibility="dm"))
    memory.remember(claim(lately(), "Leeds"), claim("2001-01-01", "Acme", "employer"))
    memory.consolidate()
    assert reader.profile("ana") == "ana\n- lives in: Leeds"
    assert {row["id"] for row in reader.search("deploy", channel="D1", kinds=["turn"])} == {"1", "2", "3"}
    block = asyncio.run(reader.aio.context("deploy", 300, subject="ana"))
    again = reader.context("deploy", 300, subject="ana", known_at=block["known_at"])
    assert "Leeds" in block["text"] and again | {"read_id": block["read_id"]} == block
    assert ([fact["value"] for fact in reader.stale()], reader.lessons()) == (["Acme"], [])
    memory.sql("update summaries set review = 'approved'")
    assert "release pipeline" in reader.lessons()[0]["skill"]


def test_a_replica_follows_changes_merges_and_erasure(replica, memory):
    memory.remember(claim(lately(9), "Leeds"), claim(lately(9), "cat", "pet", subject="8035"))
    assert values(replica) == ["Leeds"]
    memory.remember(claim(lately(1), "York"))
    merge(memory.database, "default", "ana", "8035")
    assert values(replica) == values(replica, "8035") == ["York", "cat"]
    assert replica.profile("ana") == memory.profile()
    erase_person(memory.database, "default", "ana")
    assert values(replica) == [] and "York" not in repr(vars(replica))


def test_a_replica_holds_only_the_channels_of_its_token(replica, memory):
    private = [claim(lately(1), town, channel=dm, visibility="dm") for dm, town in (("D1", "Oslo"), ("D2", "Rome"))]
    memory.remember(claim(lately(9), "Leeds", channel="general"), *private)
    assert [values(replica, channel=each) for each in (None, "D1", "D2")] == [["Leeds"], ["Oslo"], ["Leeds"]]
    assert "Rome" not in repr(vars(replica))
    memory.store(turn(1, visibility="private"))
    assert values(replica) == []


def test_the_feed_does_not_skip_a_late_commit(api, memory):
    token = api.token("read")
    memory.remember(claim(lately(), "Hull", subject="cy"))
    late = Claim(id="", subject="ana", key="lives_in", value="Leeds", speaker="ana", said_at=memory.now())
    with memory.database.transaction() as slow:
        store_claims(slow, "default", [SourcedClaim(claim=late.identified("test"))], None)
        memory.remember(claim(lately(), "York", subject="ben"))
        cursor = api.get("/v1/feed", token).json()["cursor"]
    buckets = api.get("/v1/feed", token, cursor=cursor).json()["buckets"]
    assert [entry["subject"] for bucket in buckets for entry in bucket["subjects"]] == ["ana"]


def test_a_copy_that_fails_its_checksum_is_loaded_again(replica, memory):
    memory.remember(claim(lately(9), "Leeds"))
    assert values(replica) == ["Leeds"]
    memory.remember(claim(lately(1), "York"))
    # As after a restore: the change carries a transaction id that the cursor has long passed.
    memory.sql("update changes set xid = '3'")
    assert values(replica) == ["York"]


@pytest.mark.slow
def test_a_replica_serves_while_the_server_is_down_and_knows_the_time(api, memory):
    soon = memory.now() + timedelta(seconds=3)
    memory.remember(claim(lately(9), "Leeds"), claim(lately(1), "York", valid_from=soon.isoformat()))
    with Api(api.services.settings, memory.database) as second:
        replica = Replica(second.url, api.token("read"), interval=0.05)
        memory.remember(claim(lately(), "Hull", subject="ben"))
        assert eventually(lambda: replica.profile("ben"))
    with replica:
        with pytest.raises(FactfoldError):
            replica.refresh()
        assert "Hull" in replica.profile("ben")
        assert eventually(lambda: [fact["value"] for fact in replica.facts("ana")] == ["York"])


def test_an_erased_tenant_empties_its_replicas(replica, memory):
    memory.remember(claim(lately(), "Leeds"))
    assert values(replica) == ["Leeds"]
    erase_tenant(memory.database, "default")
    with pytest.raises(FactfoldError):
        replica.refresh()
    assert replica.profile("ana") == ""


def test_a_graph_keeps_its_memory_in_the_store(reader, memory):
    def node(state):
        get_store().put(("memories", "ana"), "lives_in", {"value": state["town"]})
        return {"town": get_store().get(("memories", "ana"), "lives_in").value["value"].upper()}

    store = FactfoldStore(reader)
    graph = StateGraph(dict).add_node(node).add_edge(START, "node").compile(store=store)
    assert [graph.invoke({"town": town})["town"] for town in ("Leeds", "York")] == ["LEEDS", "YORK"]
    assert memory.statuses() == [("Leeds", "past"), ("York", "current")]

    store.put(("ben", "memories"), "Note-1", {"food": "figs", "count": 2})
    assert asyncio.run(store.aget(("ben", "memories"), "Note-1")).value == {"food": "figs", "count": 2}
    assert [item.key for item in store.search(("memories",), query="York")] == ["lives_in"]
    assert [item.namespace for item in store.search(("memories",), filter={"count": 2})] == [("memories", "ben")]
    assert store.list_namespaces(suffix=("ana",)) == [("memories", "ana")]
    store.delete(("memories", "ana"), "lives_in")
    assert store.get(("memories", "ana"), "lives_in") is None
    with pytest.raises(ValueError, match="namespace"):
        store.get(("ana",), "lives_in")


def test_the_client_asks_by_speaker_time_topic_value_and_thread(reader, memory):
    root, reply = turn(1, "Which Kafka version do we run?"), turn(2, "We run Kafka 3.7 in Frankfurt", author="ben")
    memory.store(root, reply | {"thread": "1"}, turn(5000, "What about Kafka?"))
    memory.remember(claim(lately(), "Leeds"))
    memory.consolidate()
    block = reader.context("What about Kafka?", 300, speaker="ana", asking="5000")
    assert block["found"] and "Leeds" in block["text"] and "Frankfurt" in block["text"]
    (hit,) = reader.search("Frankfurt", said_in="general", since=1735689600, kinds=["turn"], limit=1)
    assert [row["id"] for row in reader.turns(thread=hit["thread"])] == ["1", "2"]
    assert [row["subject"] for row in reader.who("Kafka")] == ["ben"]
    assert [len(reader.facts(key="lives_in", value=value)) for value in ("leeds", "lee")] == [1, 0]
    assert "Frankfurt" in reader.digest("2025-01-01")["text"]
    assert [len(reader.episodes(since=since)) for since in ("2025-01-01", "2025-01-02")] == [1, 0]


@pytest.mark.parametrize(
    ("route", "parameters", "named"),
    [
        ("facts", {"key": "employer", "valeu": "X"}, "valeu"),
        ("profile", {"subject": "Tom Okafor"}, "Tom Okafor"),
        ("search", {"text": "figs", "said-in": "nowhere"}, "nowhere"),
        ("turns", {"since": "2025-02-01", "until": "2025-01-01"}, "until"),
    ],
)
def test_a_misspelt_request_is_an_error_that_names_it(api, route, parameters, named):
    refused = api.get(f"/v1/{route}", api.token("read"), **parameters)
    assert refused.status_code == 422 and named in refused.json()["detail"]
    assert api.get(f"/v1/{route}", "wrong", **parameters).status_code == 401
