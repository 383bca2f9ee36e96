"""Keep passages and their vectors up to date. Facts and summaries get their passages as they are written."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from psycopg import sql

from conflict.claims import content_id
from storage.connection import WatchedConnection
from storage.database import Connection, one
from storage.named_queries import composed, load

SQL = load("indexing")

TURNS_AT_ONCE = 600
"""Enough to fill a call to the embedder, however few turns each window has."""
PASSAGE_CHARACTERS = 2000
GRAPH_FROM_VECTORS = 10_000
"""Below this a tenant's vectors are scanned exactly."""
GRAPH_DIMENSIONS = 4000
GRAPH_BUILD_MEMORY = "1GB"


def index_turns(connection: Connection, tenant: str, *, only_live: bool) -> bool:
    """Add passages for some of the turns that have none. False if there were none. Needs the tenant's lock."""
    scope = {"tenant": tenant, "turns": TURNS_AT_ONCE, "only_live": only_live, "characters": PASSAGE_CHARACTERS}
    return bool(one(connection.execute(SQL["index_turns"], scope))["count"])


def tenants_with_work(connection: Connection, *, embeds: bool) -> list[str]:
    return [row["id"] for row in connection.execute(SQL["tenants_with_work"], {"embeds": embeds})]


def is_backfill_being_read(connection: Connection, tenant: str) -> bool:
    return connection.execute(SQL["backfill_being_read"], {"tenant": tenant}).rowcount > 0


def embedding_model_of(connection: Connection, tenant: str) -> str | None:
    row = connection.execute(SQL["embedding_model"], {"tenant": tenant}).fetchone()
    return row["vector_space"] if row else None


def switch_model(connection: Connection, tenant: str, model: str) -> None:
    """Drop the last embedding model's vectors, and queue every passage. Needs the tenant's exclusive lock."""
    drop_hnsw_index(connection, tenant)
    connection.execute(SQL["switch_model"], {"tenant": tenant, "model": model})


def unembedded(connection: Connection, tenant: str, limit: int) -> dict[int, str]:
    """Return the texts of passages that wait for a vector, the newest first."""
    return {row["id"]: row["text"] for row in connection.execute(SQL["unembedded"], {"tenant": tenant, "limit": limit})}


def unembedded_count(connection: Connection, tenant: str) -> int:
    return int(one(connection.execute(SQL["unembedded_count"], {"tenant": tenant}))["count"])


def add_vectors(connection: Connection, tenant: str, texts: Mapping[int, str], vectors: Sequence[Any] | Any) -> None:
    """Store the vectors of those passages whose text is unchanged. Needs the tenant's lock."""
    from pgvector import HalfVector
    from pgvector.psycopg import register_vector

    if connection.adapters.types.get("halfvec") is None:
        register_vector(connection)
    made = {"ids": list(texts), "texts": list(texts.values()), "vectors": [HalfVector(each) for each in vectors]}
    connection.execute(SQL["add_vectors"], {"tenant": tenant} | made)


def dimensions(connection: Connection, tenant: str, *, beyond: int = 0) -> int | None:
    """Return the size of the tenant's vectors, or None unless it has more than `beyond` of them."""
    row = connection.execute(SQL["dimensions"], {"tenant": tenant, "beyond": beyond}).fetchone()
    return row["dimensions"] if row else None


def has_hnsw_index(connection: Connection, tenant: str) -> bool:
    state = connection.execute(SQL["hnsw_state"], {"name": _hnsw_name(tenant)}).fetchone()
    return bool(state and state["is_ready"])


def ensure_hnsw_index(connection: WatchedConnection, tenant: str) -> None:
    """Build a large tenant its own HNSW index, so that none crowds out another. Call it outside a transaction."""
    size = None if has_hnsw_index(connection, tenant) else dimensions(connection, tenant, beyond=GRAPH_FROM_VECTORS)
    if size is None or size > GRAPH_DIMENSIONS:
        return
    name = sql.Identifier(_hnsw_name(tenant))
    # Two builds on one table deadlock. If two do begin at the same moment, Postgres ends one, and it is tried again.
    if _is_building(connection):
        return
    connection.execute(composed(SQL["retire_hnsw_index"], name=name))
    # Behind a pooler, a setting would stay with some other client's session.
    with _setting(connection, "maintenance_work_mem", GRAPH_BUILD_MEMORY) if connection.backend else nullcontext():
        connection.execute(
            composed(SQL["create_hnsw"], name=name, dimensions=sql.Literal(size), tenant=sql.Literal(tenant))
        )


def retire_hnsw_index(connection: Connection, tenant: str) -> None:
    """Drop the HNSW index without blocking searches, unless one is being built. Call it outside a transaction."""
    if not _is_building(connection):
        connection.execute(composed(SQL["retire_hnsw_index"], name=sql.Identifier(_hnsw_name(tenant))))


def drop_hnsw_index(connection: Connection, tenant: str) -> None:
    """Drop the HNSW index in a transaction. That blocks every tenant's search, so call `retire_hnsw_index` first."""
    connection.execute(composed(SQL["drop_hnsw_index"], name=sql.Identifier(_hnsw_name(tenant))))


def _is_building(connection: Connection) -> bool:
    return bool(one(connection.execute(SQL["is_building"]))["is_building"])


@contextmanager
def _setting(connection: Connection, name: str, value: str) -> Iterator[None]:
    before = one(connection.execute("select current_setting(%s) as value", [name]))["value"]
    connection.execute("select set_config(%s, %s, false)", [name, value])
    try:
        yield
    finally:
        connection.execute("select set_config(%s, %s, false)", [name, before])


def _hnsw_name(tenant: str) -> str:
    return f"vectors_{content_id(tenant)}"
