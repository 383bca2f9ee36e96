"""Find and remove what belongs to a person, a channel or a tenant."""

from collections.abc import Collection

from psycopg import sql

from conflict.claims import Claim
from storage import indexing, locks, tokens
from storage.database import Connection
from storage.named_queries import composed, load
from storage.turns import TurnKey

SQL = load("erasure")

SHORTEST_RECITED = 2


def turns_by(connection: Connection, tenant: str, people: Collection[str]) -> list[TurnKey]:
    rows = connection.execute(SQL["turns_by"], {"tenant": tenant, "people": list(people)})
    return [(row["channel"], row["id"]) for row in rows]


def recitals(connection: Connection, tenant: str, people: Collection[str], claims: Collection[Claim]) -> list[TurnKey]:
    """The turns in which a bot said these claims about these people back. Ask while their turns and names are there."""
    values = {claim.value for claim in claims if claim.subject in people and len(claim.value) >= SHORTEST_RECITED}
    rows = connection.execute(SQL["recitals"], {"tenant": tenant, "people": list(people), "values": list(values)})
    return [(row["channel"], row["id"]) for row in rows]


def turns_in(connection: Connection, tenant: str, channel: str, thread: str | None = None) -> list[TurnKey]:
    rows = connection.execute(SQL["turns_in"], {"tenant": tenant, "channel": channel, "thread": thread})
    return [(row["channel"], row["id"]) for row in rows]


def remove_people(connection: Connection, tenant: str, people: Collection[str]) -> None:
    """All but their turns and claims."""
    connection.execute(SQL["remove_people"], {"tenant": tenant, "people": list(people)})


def remove_channel(connection: Connection, tenant: str, channel: str) -> None:
    """Once its turns and claims are gone: its name, and the names of those who were known from it alone."""
    connection.execute(SQL["remove_channel"], {"tenant": tenant, "channel": channel})


def remove_tenant(connection: Connection, tenant: str) -> None:
    """All but its tombstones. Call it in a transaction."""
    locks.own_tenant(connection, tenant)
    for token in tokens.of_tenant(connection, tenant):
        tokens.revoke(connection, tenant, token["id"])
    indexing.drop_graph(connection, tenant)
    for table in connection.execute(SQL["tables_with_tenants"]).fetchall():
        connection.execute(composed(SQL["empty_table"], table=sql.Identifier(table["name"])), {"tenant": tenant})
    connection.execute(SQL["unregister"], {"tenant": tenant})


def bury_future_turns(connection: Connection, tenant: str) -> None:
    """A bar that ends now would let them in again."""
    connection.execute(SQL["bury_future_turns"], {"tenant": tenant})
