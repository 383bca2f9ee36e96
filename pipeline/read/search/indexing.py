"""Bring a tenant's search index up to date, a step at a time. No connection is held while the embedder works."""

from collections.abc import Iterator

from pipeline.models.embedders import Embedder
from pipeline.models.hosted_embedder import embed_for
from pipeline.models.store import ModelUnavailable
from storage import chores, indexing, locks
from storage.database import Connection, Database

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
            indexing.retire_hnsw_index(connection, tenant)
    while count := embed_some(database, embedder, tenant):
        done += count
        yield done, max(done, waiting)
    finish(database, tenant)
    with database.connection() as connection:
        for chore in ("indexing", "embedding"):
            chores.note(connection, tenant, chore, None)


def index_all_turns(database: Database, tenant: str) -> None:
    while index_some_turns(database, tenant):
        pass


def index_some_turns(database: Database, tenant: str, *, only_live: bool = False) -> bool:
    """Index a batch of turns, and return False if none was left. With `only_live`, a backfill waits until it is cut."""
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        return indexing.index_turns(connection, tenant, only_live=only_live)


def embed_some(database: Database, embedder: Embedder, tenant: str, limit: int = PASSAGES_AT_ONCE) -> int:
    """Embed a batch of passages, and return how many. It refuses another model than that of the tenant's vectors."""
    with database.connection() as connection:
        current_model = indexing.embedding_model_of(connection, tenant)
    if current_model is None:
        switch_model(database, embedder, tenant, replacing=False)
    elif current_model != embedder.model:
        raise ModelUnavailable(
            f"the vectors are those of {current_model}; set FACTFOLD_EMBEDDER back, or run `factfold index`"
        )
    with database.connection() as connection:
        texts = indexing.unembedded(connection, tenant, min(limit, embedder.texts_at_once))
    if not texts:
        return 0
    vectors = embed_for(database, embedder, tenant, list(texts.values()))
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        if indexing.dimensions(connection, tenant) not in (None, vectors.shape[1]):
            raise ModelUnavailable(f"{embedder.model} now gives vectors of another size; give the new model a new name")
        if indexing.embedding_model_of(connection, tenant) == embedder.model:
            indexing.add_vectors(connection, tenant, texts, vectors)
    return len(texts)


def switch_model(database: Database, embedder: Embedder, tenant: str, *, replacing: bool = True) -> None:
    """Make this the tenant's embedding model. Only if `replacing` are another model's vectors dropped for it."""

    def is_due(connection: Connection) -> bool:
        current_model = indexing.embedding_model_of(connection, tenant)
        return current_model is None or (replacing and current_model != embedder.model)

    with database.connection() as connection:
        if not is_due(connection):
            return
    # First, so that a misspelt setting costs no vectors.
    embed_for(database, embedder, tenant, ["ready"])
    if replacing:
        with database.connection() as connection:
            indexing.retire_hnsw_index(connection, tenant)
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        if is_due(connection):
            indexing.switch_model(connection, tenant, embedder.model)


def finish(database: Database, tenant: str) -> None:
    """Build the HNSW index once everything is embedded, which is far quicker than growing it."""
    with database.connection() as connection:
        indexing.ensure_hnsw_index(connection, tenant)
