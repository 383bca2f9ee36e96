"""The store is held to LangGraph's own."""

import json
import random

import pytest
from factfold_client import Client
from factfold_client.langgraph import FactfoldStore
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from tests.memory import turn

KEYS = ["lives_in", "city", "location", "likes", "Note-1", "note_1", "note 1", "_x", "50%", "größe", "住所", "city%"]
VALUES = [
    *({"value": text} for text in ("Leeds", "LEEDS", "leeds.", " Leeds", "York", "", '{"a": 1}', "Leeds #2")),
    *({"food": food, "count": count} for food in ("figs", "Figs") for count in (1, 2)),
    {"value": 1},
    {"value": True},
    {"about": {"tags": ["a", "b"]}},
    {},
]


@pytest.fixture
def store(api):
    with Client(api.url, api.token("read", "write"), spool=False) as client:
        yield FactfoldStore(client)


def shown(items):
    return sorted(json.dumps([item.namespace, item.key, item.value]) for item in items if item)


@pytest.mark.parametrize("namespace", [("memories", "U2"), ("U2", "memories")])
def test_any_puts_and_deletes_read_as_in_memory(store, namespace):
    seeded, model = random.Random(namespace[0]), InMemoryStore()
    named = [("city", 0), ("location", 4), ("lives_in", 0), ("lives_in", 1), ("likes", 0), ("likes", 4), ("likes", 1)]
    steps = [(key, VALUES[index]) for key, index in named]
    steps += [(seeded.choice(KEYS), seeded.choice([*VALUES, None, None])) for _ in range(40)]
    for key, value in steps:
        # The read in a batch comes before its write.
        ours, theirs = (each.batch([PutOp(namespace, key, value), GetOp(namespace, key)]) for each in (store, model))
        assert shown(ours) == shown(theirs), (key, value)
        assert shown(store.search(namespace[:1], limit=99)) == shown(model.search(namespace[:1], limit=99)), (
            key,
            value,
        )
    assert store.list_namespaces(prefix=namespace[:1]) == model.list_namespaces(prefix=namespace[:1]) == [namespace]
    assert (store.get(("memories", "nobody"), "city"), store.search(("nobody",))) == (None, [])


def test_filters_choose_as_in_memory(store):
    model = InMemoryStore()
    for each in (store, model):
        for count, tags in enumerate((["a"], ["a", "b"], [])):
            each.put(("memories", "U2"), f"item_{count}", {"count": count, "about": {"tags": tags}})
    for wanted, found in [
        ({"count": {"$gte": 1, "$lt": 2}}, 1),
        ({"count": {"$ne": 1}}, 2),
        ({"about": {"tags": ["a", "b"]}}, 1),
        ({"colour": None}, 3),
    ]:
        ours, theirs = (shown(each.search(("memories",), filter=wanted)) for each in (store, model))
        assert ours == theirs and len(ours) == found


def test_a_put_hides_no_value_that_a_member_gave(store, memory, drain):
    memory.store(turn(1, "allergy = nuts"), turn(2, "allergy = kiwi"))
    drain()
    store.put(("memories", "ana"), "allergy", {"value": "soy"})
    assert {item.value["value"] for item in store.search(("ana",))} == {"nuts", "kiwi", "soy"}
