"""Bring a tenant's search index up to date, a step at a time. No connection is held while the embedder works."""

from collections.abc import Iterator

from pipeline.local_models.files import ModelUnavailable
from pipeline.search.embedders import Embedder
from storage import indexing, locks
from storage.database import Database

PASSAGES_AT_ONCE = 512


def catch_up(database: Database, embedder: Embedder | None, tenant: str) -> Iterator[tuple[int, int]]:
    """Index and embed all that waits. Yields how many passages are embedded, and of how many."""
    index_all_turns(database, tenant)
    if embedder is None:
        return
    done = 0
    with database.connection() as connection:
        waiting = indexing.unembedded_count(connection, tenant)
        if waiting > indexing.GRAPH_FROM_VECTORS and not indexing.dimensions(connection, tenant, beyond=2 * waiting):
            indexing.retire_graph(connection, tenant)
    while count := embed_some(database, embedder, tenant):
        done += count
        yield done, max(done, waiting)
    finish(database, tenant)


def index_all_turns(database: Database, tenant: str) -> None:
    while index_some_turns(database, tenant):
        pass


def index_some_turns(database: Database, tenant: str, *, only_live: bool = False) -> bool:
    """False if nothing was left. With `only_live`, a backfill waits until it has been cut."""
    with database.transaction() as connection:
        locks.share_tenant(connection, tenant)
        return indexing.index_turns(connection, tenant, only_live=only_live)


def embed_some(database: Database, embedder: Embedder, tenant: str, limit: int = PASSAGES_AT_ONCE) -> int:
    """Returns how many passages were embedded. Another model than the tenant's last starts them all again."""
    with database.connection() as connection:
        space = indexing.space_of(connection, tenant)
    if space != embedder.space:
        _enter_space(database, embedder, tenant)
    with database.connection() as connection:
        texts = indexing.unembedded(connection, tenant, limit)
    if not texts:
        return 0
    vectors = embedder.embed(list(texts.values()))
    with database.transaction() as connection:
        locks.share_tenant(connection, tenant)
        if indexing.dimensions(connection, tenant) not in (None, vectors.shape[1]):
            raise ModelUnavailable(f"{embedder.space} now gives vectors of another size; give the new model a new name")
        if indexing.space_of(connection, tenant) == embedder.space:
            indexing.add_vectors(connection, tenant, texts, vectors)
    return len(texts)


def _enter_space(database: Database, embedder: Embedder, tenant: str) -> None:
    # First, so that a misspelt setting costs no vectors.
    embedder.embed(["ready"])
    with database.connection() as connection:
        indexing.retire_graph(connection, tenant)
    with database.transaction() as connection:
        locks.own_tenant(connection, tenant)
        if indexing.space_of(connection, tenant) != embedder.space:
            indexing.enter_space(connection, tenant, embedder.space)


def finish(database: Database, tenant: str) -> None:
    """Once everything is embedded: building the graph whole is far quicker than growing it."""
    with database.connection() as connection:
        indexing.ensure_graph(connection, tenant)
