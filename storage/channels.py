"""Channels: their names, and who may read them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from storage.database import Connection, Row
from storage.named_queries import as_json, load
from storage.rows import Visibility

SQL = load("channels")

PUBLIC = ""
"""The audience of a whole tenant."""


@dataclass(slots=True)
class ChannelNews:
    """The latest that a batch of records says of one channel."""

    id: str
    name: str | None = None
    named_at: datetime | None = None
    visibility: Visibility | None = None
    visibility_at: datetime | None = None
    guild: str | None = None

    def note(self, at: datetime, name: str | None, visibility: Visibility | None) -> None:
        if name and (self.named_at is None or at >= self.named_at):
            self.name, self.named_at = name, at
        if visibility and (
            self.visibility_at is None
            or (at, visibility != "public") > (self.visibility_at, self.visibility != "public")
        ):
            self.visibility, self.visibility_at = visibility, at


def private_among(connection: Connection, tenant: str, channels: Collection[str]) -> set[str]:
    rows = connection.execute(SQL["private_among"], {"tenant": tenant, "channels": list(channels)})
    return {row["id"] for row in rows}


def may_change_audience(connection: Connection, tenant: str, news: Collection[ChannelNews]) -> bool:
    stated = [each for each in news if each.visibility]
    private = private_among(connection, tenant, [each.id for each in stated]) if stated else set()
    return any((each.visibility != "public") != (each.id in private) for each in stated)


def update(connection: Connection, tenant: str, news: Collection[ChannelNews], *, may_move: bool) -> None:
    """Closing a channel always applies. Opening one takes a record later than the one that closed it.

    Without `may_move` no audience changes, even if another writer changed one since these were compared.
    """
    connection.execute(SQL["update"], {"tenant": tenant, "rows": as_json(list(news)), "may_move": may_move})


def hold_closed(connection: Connection, tenant: str, channel: str, *, held: bool) -> None:
    """While a private channel is held, no record is late enough to open it."""
    connection.execute(SQL["hold_closed"], {"tenant": tenant, "channel": channel, "held": held})


def exclude(connection: Connection, tenant: str, channel: str, *, excluded: bool) -> None:
    connection.execute(SQL["exclude"], {"tenant": tenant, "channel": channel, "excluded": excluded})


def of_tenant(connection: Connection, tenant: str) -> list[Row]:
    return connection.execute(SQL["of_tenant"], {"tenant": tenant}).fetchall()
