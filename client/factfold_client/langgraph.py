"""A LangGraph store on Factfold's facts. Needs the extra `langgraph`."""

import asyncio
import operator
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp

from factfold_client.client import Client
from factfold_client.records import Fact, Visibility
from factfold_client.store_items import fact_key, fact_value, item_key, item_value

ROOT = "memories"
_MOST_RESULTS = 200
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class FactfoldStore(BaseStore):
    """The namespace `("memories", SUBJECT)` holds a subject's facts by key.

    A value is `{"value": TEXT}`; any other dict is kept as JSON. `put` makes a claim, so the old value stays on record.
    """

    def __init__(self, client: Client, *, channel: str | None = None, visibility: Visibility | None = None) -> None:
        self._client = client
        self._channel = channel
        self._visibility = visibility

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the reads, and then the last write to each item, as LangGraph's own stores do."""
        ops = list(ops)
        results = list(map(self._read, ops))
        for put in {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values():
            self._put(put)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    @cached_property
    def _aliases(self) -> set[str]:
        return {alias for key in self._client.catalogue() for alias in key["aliases"]}

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                facts = self._held(_subject(op.namespace), fact_key(op.key, self._aliases))
                latest = max(facts, key=_confirmed_at, default=None)
                return Item(namespace=op.namespace, key=op.key, **_content(latest)) if latest else None
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._namespaces(op)
        return None

    def _held(self, subject: str | None, key: str | None = None) -> list[Fact]:
        return self._client.facts(subject=subject, key=key, channel=self._channel)

    def _put(self, op: PutOp) -> None:
        subject, key = _subject(op.namespace), fact_key(op.key, self._aliases)
        if op.value is None:
            self._client.forget(subject, key, channel=self._channel)
            return
        text = fact_value(dict(op.value), [fact["value"] for fact in self._held(subject, key)])
        now, channel, visibility = datetime.now(UTC), self._channel, self._visibility
        self._client.remember(
            {"subject": subject, "key": key, "value": text, "ts": now, "channel": channel, "visibility": visibility}
        )

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix = op.namespace_prefix
        namespace = (*prefix, ROOT) if len(prefix) == 1 else prefix
        subject = None if prefix in ((), (ROOT,)) else _subject(namespace)
        facts = {fact["id"]: fact for fact in _without_overwritten(self._held(subject))}
        scores: dict[str, float | None] = dict.fromkeys(facts)
        if op.query:
            found = self._client.search(
                op.query, subject=subject, channel=self._channel, kinds=["fact"], limit=_MOST_RESULTS
            )
            scores = {result["id"]: result["score"] for result in found if result["id"] in facts}
        items = [
            SearchItem(
                namespace=namespace if subject else (ROOT, facts[id_]["subject"]),
                key=item_key(facts[id_]["key"]),
                score=score,
                **_content(facts[id_]),
            )
            for id_, score in scores.items()
        ]
        return [item for item in items if _passes(item.value, op.filter or {})][op.offset :][: op.limit]

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        found = set()
        for subject in {fact["subject"] for fact in self._held(None)}:
            orders = ((ROOT, subject), (subject, ROOT))
            fitting = [each for each in orders if all(_fits(each, *match) for match in op.match_conditions or ())]
            found |= {each[: op.max_depth] for each in fitting[:1]}
        return sorted(found)[op.offset :][: op.limit]


def _without_overwritten(facts: list[Fact]) -> list[Fact]:
    """Leave out what a later `put` replaced under a many-valued key. Every value that came from chat stays."""
    latest = {(fact["subject"], fact["key"]): fact for fact in sorted(facts, key=_confirmed_at)}
    return [
        fact
        for fact in facts
        if any(source.get("id") for source in fact["sources"]) or fact is latest[fact["subject"], fact["key"]]
    ]


def _passes(value: Any, wanted: Any) -> bool:
    """Apply a search's filter."""
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_passes, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, other) for name, other in wanted.items())
    return isinstance(value, dict) and all(_passes(value.get(name), other) for name, other in wanted.items())


def _compares(value: Any, name: str, other: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == other) == (name == "$eq")
    if name not in _ORDERINGS:
        raise ValueError(f"A filter has no operator {name}")
    return value is not None and bool(_ORDERINGS[name](float(value), float(other)))


def _fits(namespace: tuple[str, ...], match_type: str, path: tuple[str, ...]) -> bool:
    step = 1 if match_type == "prefix" else -1
    pairs = zip(path[::step], namespace[::step], strict=False)
    return len(path) <= len(namespace) and all(wanted in ("*", part) for wanted, part in pairs)


def _subject(namespace: tuple[str, ...]) -> str:
    if len(namespace) != 2 or ROOT not in namespace:
        raise ValueError(f'A namespace is ("{ROOT}", SUBJECT), in either order')
    return namespace[1 - namespace.index(ROOT)]


def _content(fact: Fact) -> dict[str, Any]:
    created_at = datetime.fromisoformat(fact["valid_from"] or fact["confirmed_at"])
    return {"value": item_value(fact["value"]), "created_at": created_at, "updated_at": _confirmed_at(fact)}


def _confirmed_at(fact: Fact) -> datetime:
    return datetime.fromisoformat(fact["confirmed_at"])
