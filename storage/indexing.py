"""Keep passages and their vectors up to date. Facts and summaries get their passages as they are written."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg import sql

from conflict.claims import content_id
from storage.database import Connection, one
from storage.named_queries import composed, load

SQL = load("indexing")

WINDOWS_AT_ONCE = 100
TURNS_AT_ONCE = 3000
GRAPH_FROM_VECTORS = 10_000
"""Below this a tenant's vectors are scanned exactly."""
GRAPH_DIMENSIONS = 4000
GRAPH_BUILD_MEMORY = "1GB"


def index_turns(connection: Connection, tenant: str, *, only_live: bool) -> bool:
    """Some of the turns that have no passage. False if there were none. Needs the tenant's lock."""
    scope = {"tenant": tenant, "windows": WINDOWS_AT_ONCE, "turns": TURNS_AT_ONCE, "only_live": only_live}
    return bool(one(connection.execute(SQL["index_turns"], scope))["count"])


def tenants_with_work(connection: Connection, space: str | None) -> list[str]:
    return [row["id"] for row in connection.execute(SQL["tenants_with_work"], {"space": space})]


def space_of(connection: Connection, tenant: str) -> str | None:
    row = connection.execute(SQL["space"], {"tenant": tenant}).fetchone()
    return row["vector_space"] if row else None


def enter_space(connection: Connection, tenant: str, space: str) -> None:
    """Drop the vectors of the model before, and queue every passage. Needs the tenant's lock, alone."""
    drop_graph(connection, tenant)
    connection.execute(SQL["enter_space"], {"tenant": tenant, "space": space})


def unembedded(connection: Connection, tenant: str, limit: int) -> dict[int, str]:
    """The newest first."""
    return {row["id"]: row["text"] for row in connection.execute(SQL["unembedded"], {"tenant": tenant, "limit": limit})}


def unembedded_count(connection: Connection, tenant: str) -> int:
    return int(one(connection.execute(SQL["unembedded_count"], {"tenant": tenant}))["count"])


def add_vectors(connection: Connection, tenant: str, texts: Mapping[int, str], vectors: Sequence[Any] | Any) -> None:
    """Needs the tenant's lock."""
    from pgvector import HalfVector
    from pgvector.psycopg import register_vector

    if connection.adapters.types.get("halfvec") is None:
        register_vector(connection)
    made = {"ids": list(texts), "texts": list(texts.values()), "vectors": [HalfVector(each) for each in vectors]}
    connection.execute(SQL["add_vectors"], {"tenant": tenant} | made)


def dimensions(connection: Connection, tenant: str, *, beyond: int = 0) -> int | None:
    """Of the tenant's vectors; None unless it has more than `beyond`."""
    row = connection.execute(SQL["dimensions"], {"tenant": tenant, "beyond": beyond}).fetchone()
    return row["dimensions"] if row else None


def has_graph(connection: Connection, tenant: str) -> bool:
    state = connection.execute(SQL["graph_state"], {"name": _graph_name(tenant)}).fetchone()
    return bool(state and state["is_ready"])


def ensure_graph(connection: Connection, tenant: str) -> None:
    """An HNSW index for each large tenant, so that none crowds out another. Call it outside a transaction."""
    size = None if has_graph(connection, tenant) else dimensions(connection, tenant, beyond=GRAPH_FROM_VECTORS)
    if size is None or size > GRAPH_DIMENSIONS:
        return
    name = sql.Identifier(_graph_name(tenant))
    with _alone_on_graphs(connection) as is_alone:
        if is_alone and not has_graph(connection, tenant):
            connection.execute(composed(SQL["retire_graph"], name=name))
            connection.execute("select set_config('maintenance_work_mem', %s, false)", [GRAPH_BUILD_MEMORY])
            try:
                connection.execute(
                    composed(SQL["create_graph"], name=name, dimensions=sql.Literal(size), tenant=sql.Literal(tenant))
                )
            finally:
                connection.execute("reset maintenance_work_mem")


def retire_graph(connection: Connection, tenant: str) -> None:
    """Outside a transaction, and without holding up any search. It does nothing while a graph is being built."""
    with _alone_on_graphs(connection) as is_alone:
        if is_alone:
            connection.execute(composed(SQL["retire_graph"], name=sql.Identifier(_graph_name(tenant))))


def drop_graph(connection: Connection, tenant: str) -> None:
    """If it is still there, every tenant's search waits for the commit: call `retire_graph` first."""
    connection.execute(composed(SQL["drop_graph"], name=sql.Identifier(_graph_name(tenant))))


@contextmanager
def _alone_on_graphs(connection: Connection) -> Iterator[bool]:
    """Two concurrent builds on one table deadlock."""
    is_taken = one(connection.execute(SQL["lock_graphs"]))["is_taken"]
    try:
        yield is_taken
    finally:
        if is_taken:
            connection.execute(SQL["unlock_graphs"])


def _graph_name(tenant: str) -> str:
    return f"vectors_{content_id(tenant)}"
