"""Search memory. The command line, HTTP and MCP all come through here."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from pipeline.models.embedders import Embedder, Vectors
from pipeline.models.hosted_embedder import embed_for
from pipeline.models.reranker import Reranker
from pipeline.models.store import ModelUnavailable
from pipeline.models.token_counter import TokenCounter
from pipeline.read.episodes import check_span
from pipeline.read.search.indexing import embed_some, index_some_turns
from pipeline.read.search.questions import Question, understood
from pipeline.read.search.ranking import WEIGHTS, Hit, Weights, rank
from pipeline.read.search.results import described
from pipeline.read.search.support import support_for
from pipeline.records.limits import FIRST_YEAR, LAST_YEAR
from pipeline.zones import zones_of
from storage import indexing, merges
from storage.database import Connection, Database, Row, now
from storage.passages import KINDS, Kind, SearchFilter
from storage.reading import Reader, UnknownName
from storage.turns import TurnKey

MAX_QUESTION_CHARACTERS = 2000
MAX_RESULTS = 200
RERANKED = 30
EMBEDDED_ON_THE_WAY = 32


@dataclass(frozen=True, kw_only=True)
class Query:
    tenant: str
    text: str
    subject: str | None = None
    channel: str | None = None
    granted: Collection[str] | None = None
    speaker: str | None = None
    asking: str | None = None
    """The id of the turn that holds the question."""
    said_in: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    limit: int = 10
    kinds: Sequence[Kind] = KINDS
    history: bool = False
    known_at: datetime | None = None
    rerank: bool = False
    is_topic: bool = False


class Search(NamedTuple):
    """A question, and the snapshot of memory to look in."""

    scope: SearchFilter
    question: Question
    vector: Vectors | None
    speaker: str | None
    asking: TurnKey | None
    asked_at: datetime
    """In the asker's zone."""
    weights: Weights
    size: int
    """How many passages the scope has, as far as they are counted."""

    def hits(self) -> list[Hit]:
        return rank(self.scope, self.size, self.question, self.vector, self.weights)


@dataclass(frozen=True)
class Searcher:
    database: Database
    embedder: Embedder | None
    reranker: Reranker
    token_counter: TokenCounter
    warn: Callable[[str], object]
    """Told when the embedder fails. The search then goes on by words alone."""
    weights: Weights = WEIGHTS

    def search(self, query: Query) -> list[Row]:
        with self.opened(query) as search:
            rows = _best(search, max(query.limit, RERANKED * query.rerank))
        return (self._reranked(query.text, rows) if query.rerank else rows)[: query.limit]

    @contextmanager
    def opened(self, query: Query) -> Iterator[Search]:
        """Open one snapshot of memory, with the question's vector if the same model embedded the tenant's passages."""
        check_span(query.since, query.until)
        index_some_turns(self.database, query.tenant, only_live=True)
        with self.database.connection() as connection:
            scope = _scope_of(connection, query)
            speaker, asking, asked_at = _asker(scope, query)
            question = understood(scope, query.text, asked_at, speaker, is_topic=query.is_topic)
        vector = self._vector(query.tenant, "" if question.is_broad else question.text)
        # The scope is worked out again, since no connection is held while the embedder works.
        with self.database.snapshot() as connection:
            comparable = (
                vector is not None
                and self.embedder is not None
                and indexing.embedding_model_of(connection, query.tenant) == self.embedder.model
                and indexing.dimensions(connection, query.tenant) == len(vector)
            )
            scope = _scope_of(connection, query).with_dormancy()
            usable = vector if comparable else None
            yield Search(scope, question, usable, speaker, asking, asked_at, self.weights, scope.count())

    def _vector(self, tenant: str, text: str) -> Vectors | None:
        if self.embedder is None or not text.strip():
            return None
        try:
            with self.database.connection() as connection:
                current_model = indexing.embedding_model_of(connection, tenant)
            # What was said a moment ago is found too.
            if current_model in (None, self.embedder.model):
                embed_some(self.database, self.embedder, tenant, EMBEDDED_ON_THE_WAY)
            vector: Vectors = embed_for(self.database, self.embedder, tenant, [text])[0]
        except ModelUnavailable as error:
            self.warn(f"{error}. Searching by words alone.")
            return None
        return vector if vector.any() else None

    def _reranked(self, question: str, rows: list[Row]) -> list[Row]:
        """Fuse the cross-encoder's order with ours, since it knows nothing of decay or of neighbours."""
        relevance = self.reranker.relevance(question, [row["text"] for row in rows])
        its_order = sorted(range(len(rows)), key=lambda index: -relevance[index])
        offset = self.weights.rank_offset
        for place, index in enumerate(its_order, 1):
            rows[index]["score"] = round(1 / (offset + place) + 1 / (offset + index + 1), 6)
        return sorted(rows, key=lambda row: -row["score"])


def _scope_of(connection: Connection, query: Query) -> SearchFilter:
    reader = Reader.for_channel(connection, query.tenant, query.channel, query.granted)
    subject = reader.subject_called(query.subject)
    said_in = query.said_in and reader.channel_called(query.said_in)
    # The reader's own channel may be so new that nothing of it has arrived.
    said_in = said_in or (query.said_in if query.said_in == query.channel else None)
    if query.said_in and not said_in:
        raise UnknownName(f"no channel that you may read here has the name or id {query.said_in}")
    return SearchFilter(
        reader=reader,
        at=query.known_at or now(connection),
        known_at=query.known_at,
        history=query.history,
        kinds=query.kinds,
        people=None if subject is None else merges.ids_of(connection, query.tenant, subject),
        said_in=said_in,
        since=query.since,
        until=query.until,
    )


def _asker(scope: SearchFilter, query: Query) -> tuple[str | None, TurnKey | None, datetime]:
    """Find who asks, in which turn, and the time on their clock. That turn tells all, if it has arrived."""
    reader = scope.reader
    asking = list(reader.turns(query.asking))[-1:] if query.asking else []
    speaker = reader.subject_called(query.speaker) or next((reader.person_with_id(t["author"]) for t in asking), None)
    keys = [(turn["channel"], turn["id"]) for turn in asking]
    asked_in = keys[0] if keys else (reader.channel, query.asking) if reader.channel and query.asking else None
    if speaker and not keys:
        own = replace(scope, kinds=["turn"], people=[speaker], said_in=None, since=None, until=None)
        keys = [(passage.channel or "", passage.ref) for passage in own.latest(1)]
    clock = zones_of(reader.connection, reader.tenant, keys)[next(iter(keys), ("", ""))].clock
    moment: datetime = asking[0]["ts"] if asking else scope.at
    return speaker, asked_in, moment.astimezone(clock) if FIRST_YEAR <= moment.year <= LAST_YEAR else moment


def _best(search: Search, limit: int) -> list[Row]:
    hits = search.hits()
    if not support_for(search.question, hits, search.size):
        return []
    # Decay and kind can still change the order, but not by much.
    found = described(search.scope, hits[: 3 * limit + 20])
    rows = sorted((each.result for each in found), key=lambda row: -row["score"])
    stated = {(each["channel"], each["id"]) for row in rows[:limit] if row["kind"] == "fact" for each in row["sources"]}
    rows = [row for row in rows if row["kind"] != "turn" or (row["sources"][0]["channel"], row["id"]) not in stated]
    relevance = {hit.passage.ref: hit.score for hit in hits if hit.passage.kind == "turn"}
    for row in rows[:limit]:
        row["score"] = round(row["score"], 6)
        if row["kind"] == "episode":
            row["sources"].sort(key=lambda source: -relevance.get(source["id"], 0))
    return rows[:limit]
