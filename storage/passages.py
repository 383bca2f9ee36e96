"""Look passages up. Every query filters by tenant, audience and subject before it ranks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal, Self

from psycopg import sql

from storage import indexing
from storage.database import Connection, Row, one
from storage.named_queries import composed, fragments, load
from storage.reading import Reader
from storage.summaries import replaced_facts
from storage.turns import TurnKey, keyed

SQL = load("passages")

Kind = Literal["fact", "episode", "lesson", "turn"]
KINDS: tuple[Kind, ...] = ("fact", "episode", "lesson", "turn")

COUNTED_UP_TO = indexing.GRAPH_FROM_VECTORS
GRAPH_BREADTH = 600
NEIGHBOUR_GAP = timedelta(hours=1)
REPLY_REACH = 12


@dataclass(frozen=True, slots=True)
class Passage:
    id: int
    kind: Kind
    ref: str
    """The id of the fact, summary or turn."""
    channel: str | None
    people: list[str]
    at: datetime


@dataclass(frozen=True, kw_only=True)
class SearchFilter:
    reader: Reader
    at: datetime
    known_at: datetime | None = None
    slept_at: datetime | None = None
    history: bool = False
    """Whether to include past versions of facts, and what is dormant."""
    kinds: Sequence[Kind] = KINDS
    people: Sequence[str] | None = None
    said_in: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def within(self, start: datetime, end: datetime) -> Self:
        return replace(self, since=max(start, self.since or start), until=min(end, self.until or end))

    def with_dormancy(self) -> Self:
        return replace(self, slept_at=one(self._run("slept_at"))["slept_at"])

    def terms(self, text: str) -> list[str]:
        return list(one(self._run("terms", text=text))["terms"])

    def count(self) -> int:
        """Count the passages that pass the filter, up to COUNTED_UP_TO."""
        return int(one(self._run("count", limit=COUNTED_UP_TO))["count"])

    def holding(self, terms: Collection[str], limit: int, *, is_narrow: bool = False) -> dict[str, dict[int, int]]:
        """Find the passages with each term, each with its number of terms. A wide filter gives up to `limit`."""
        rows = self._run("holding_in_few" if is_narrow else "holding", terms=list(terms), limit=limit)
        return {row["term"]: dict(zip(row["ids"], row["sizes"], strict=True)) for row in rows}

    def standing_among(self, ids: Collection[int]) -> dict[int, Passage]:
        return {row["id"]: Passage(**row) for row in self._run("standing_among", ids=list(ids))}

    def nearest(self, vector: Sequence[float] | Any, limit: int, *, exactly: bool) -> dict[int, float]:
        """Find the passages nearest to a vector, each with its cosine similarity. Call it in a transaction."""
        asked = {"vector": f"[{','.join(f'{each:.5f}' for each in vector)}]", "limit": limit}
        if exactly:
            rows = self._run("nearest_exactly", **asked)
        else:
            self._run("use_hnsw_index", breadth=str(max(GRAPH_BREADTH, limit)))
            rows = self._run("nearest_by_hnsw", len(vector), hnsw_tenant=self.reader.tenant, **asked)
            self._run("allow_sorting")
        return {row["id"]: row["similarity"] for row in sorted(rows, key=lambda row: (-row["similarity"], row["id"]))}

    def neighbours(self, ids: Collection[int], reach: int) -> list[tuple[int, int, int]]:
        """Pair each turn with those around it in its conversation, as (turn, neighbour, steps after it)."""
        rows = self._run("neighbours", ids=list(ids), reach=reach, reply_reach=REPLY_REACH, gap=NEIGHBOUR_GAP)
        return [(row["centre"], row["id"], row["step"]) for row in rows]

    def latest(self, limit: int) -> list[Passage]:
        """List the latest passages, up to `limit` of each kind."""
        return [Passage(**row) for row in self._run("latest", limit=limit)]

    def turns(self, keys: Collection[TurnKey]) -> dict[TurnKey, Row]:
        """Load turns. One that is not `outdated` as a whole lists its facts that no longer hold, as `replaced`."""
        rows = self._run("turns", **keyed(self.reader.tenant, keys), gap=NEIGHBOUR_GAP)
        turns = {(row["channel"], row["id"]): row | {"replaced": []} for row in rows}
        standing = [key for key, turn in turns.items() if not turn["outdated"]]
        for fact in replaced_facts(self.reader, standing, self.at, self.known_at):
            turns[fact["channel"], fact["turn_id"]]["replaced"].append(fact)
        return turns

    def _run(self, query: str, dimensions: int = 0, /, **parameters: object) -> Any:
        scope = {name: value for name, value in vars(self).items() if name != "reader"}
        listed = {"kinds": list(self.kinds), "people": None if self.people is None else list(self.people)}
        asked = {"tenant": self.reader.tenant, "audience": self.reader.audience}
        return self.reader.connection.execute(_query(query, dimensions), scope | listed | asked | parameters)


def vectors_of_turns(connection: Connection, tenant: str, turns: Collection[TurnKey]) -> dict[TurnKey, list[float]]:
    rows = connection.execute(SQL["vectors_of_turns"], keyed(tenant, turns))
    return {(row["channel"], row["id"]): row["embedding"] for row in rows}


@cache
def _query(name: str, dimensions: int) -> bytes:
    return composed(SQL[name], **fragments(SQL, "in_scope", "stands"), dimensions=sql.Literal(dimensions)).as_bytes()
