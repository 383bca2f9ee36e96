"""Find and remove what belongs to a person, a channel or a tenant."""

from collections.abc import Collection, Iterator
from datetime import datetime

from psycopg import sql

from storage import indexing, locks, tokens
from storage.database import Connection, Row, in_batches
from storage.named_queries import composed, load
from storage.turns import TurnKey, keys_of

SQL = load("erasure")


def turns_by(connection: Connection, tenant: str, people: Collection[str]) -> Iterator[list[TurnKey]]:
    return map(keys_of, in_batches(connection, SQL["turns_by"], {"tenant": tenant, "people": list(people)}))


def turns_in(connection: Connection, tenant: str, channel: str, thread: str | None = None) -> Iterator[list[TurnKey]]:
    scope = {"tenant": tenant, "channel": channel, "thread": thread}
    return map(keys_of, in_batches(connection, SQL["turns_in"], scope))


def turns_with_bots(
    connection: Connection, tenant: str, people: Collection[str], channel: str | None
) -> Iterator[list[Row]]:
    """Stream these people's turns and every bot's, by channel and time, each with any of theirs that it answers."""
    return in_batches(
        connection, SQL["turns_with_bots"], {"tenant": tenant, "people": list(people), "channel": channel}
    )


def turns_that_may_name(
    connection: Connection, tenant: str, people: Collection[str], words: Collection[str]
) -> Iterator[list[Row]]:
    """Stream the turns that mention these people, or have or had one of these words, even as part of another."""
    scope = {"tenant": tenant, "people": list(people), "words": list(words)}
    return in_batches(connection, SQL["turns_that_may_name"], scope)


def texts_since_erasure(connection: Connection, tenant: str, people: Collection[str]) -> Iterator[list[Row]]:
    """Stream the turns, summaries and quotes that have come since these people's names were erased, if they were."""
    return in_batches(connection, SQL["texts_since_erasure"], {"tenant": tenant, "people": list(people)})


def copies_that_may_name(connection: Connection, tenant: str, words: Collection[str]) -> Iterator[list[Row]]:
    """Stream the summaries and quotes that have one of these words, even as part of another."""
    return in_batches(connection, SQL["copies_that_may_name"], {"tenant": tenant, "words": list(words)})


def remove_copies(connection: Connection, tenant: str, copies: Collection[Row]) -> list[tuple[str, datetime]]:
    """Delete these summaries, and take these quotes from their claims. Returns each claim's subject and time."""
    summaries, claims = ([row["id"] for row in copies if row["is_summary"] == kind] for kind in (True, False))
    unquoted = connection.execute(SQL["remove_copies"], {"tenant": tenant, "summaries": summaries, "claims": claims})
    return [(row["subject"], row["said_at"]) for row in unquoted]


def remove_people(connection: Connection, tenant: str, people: Collection[str]) -> None:
    """Delete what is stored under these people's ids. Call it once their turns and claims are gone."""
    connection.execute(SQL["remove_people"], {"tenant": tenant, "people": list(people)})


def remove_channel(connection: Connection, tenant: str, channel: str) -> None:
    """Delete a channel's name, and the names used in it. Call it once its turns and claims are gone."""
    connection.execute(SQL["remove_channel"], {"tenant": tenant, "channel": channel})


def remove_tenant(connection: Connection, tenant: str) -> None:
    """Delete all of a tenant's rows except its tombstones. Call it in a transaction."""
    locks.lock_exclusive(connection, tenant)
    for token in tokens.of_tenant(connection, tenant):
        tokens.revoke(connection, tenant, token["id"])
    indexing.drop_hnsw_index(connection, tenant)
    for table in connection.execute(SQL["tables_with_tenants"]).fetchall():
        connection.execute(composed(SQL["empty_table"], table=sql.Identifier(table["name"])), {"tenant": tenant})
    connection.execute(SQL["unregister"], {"tenant": tenant})


def block_future_records(connection: Connection, tenant: str) -> None:
    """Add a tombstone for each turn and claim dated in the future, as the tenant's own blocks only earlier ones."""
    connection.execute(SQL["block_future_records"], {"tenant": tenant})
