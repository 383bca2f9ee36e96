"""Keep a tenant's tombstones while its rows are replaced, and find what they block by hashing the new rows."""

from collections.abc import Collection, Iterator
from datetime import datetime

from storage.database import Connection, Row, in_batches
from storage.named_queries import load
from storage.turns import TurnKey, keys_of

SQL = load("carrying")


def set_aside(connection: Connection, tenant: str, *, lifting_its_erasure: bool = False) -> None:
    """Move the tombstones to a table that ends with the transaction. Those of expiry go, as it erases nothing."""
    connection.execute(SQL["create"])
    connection.execute(SQL["set_aside"], {"tenant": tenant, "lifting": lifting_its_erasure})


def put_back(connection: Connection, tenant: str) -> set[str]:
    """Store the tombstones again, and return the kinds of those that the new rows lacked. Only these are carried."""
    kinds = {row["kind"] for row in connection.execute(SQL["put_back"], {"tenant": tenant})}
    connection.execute(SQL["analyze"])
    return kinds


def wholly_erased(connection: Connection, tenant: str, kind: str) -> dict[str, datetime | None]:
    """Find the people, channels or tenant of which a carried tombstone blocks everything, each with its `until`."""
    rows = connection.execute(SQL["wholly_erased"], {"tenant": tenant, "kind": kind})
    return {row["id"]: row["until"] for row in rows}


def backdate(connection: Connection, tenant: str, person: str, until: datetime) -> None:
    """Give the tombstones of an erasure that was just repeated the time of the first."""
    connection.execute(SQL["backdate"], {"tenant": tenant, "person": person, "until": until})


def blocked_turns(connection: Connection, tenant: str, kinds: Collection[str]) -> Iterator[list[TurnKey]]:
    """Stream the turns that carried tombstones of these kinds block, with those that remain only as a source."""
    return map(keys_of, in_batches(connection, SQL["blocked_turns"], {"tenant": tenant, "kinds": list(kinds)}))


def claims(connection: Connection, tenant: str) -> Iterator[list[Row]]:
    return in_batches(connection, SQL["claims"], {"tenant": tenant})


def texts(connection: Connection, tenant: str) -> Iterator[list[Row]]:
    return in_batches(connection, SQL["texts"], {"tenant": tenant})


def remove_refused(connection: Connection, tenant: str) -> None:
    """Remove the refused records that the carried erasures would have taken, with those of no tenant."""
    connection.execute(SQL["remove_refused"], {"tenant": tenant})
