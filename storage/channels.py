"""Channels: their names, and who may read them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from storage.database import Connection, Row
from storage.named_queries import as_json, load
from storage.rows import Visibility

SQL = load("channels")

PUBLIC = ""
"""The audience of a whole tenant."""
HELD_CLOSED = datetime(9999, 1, 1, tzinfo=UTC)
"""The time of an admin's closing, which no record is later than."""


def may_see(reader: str, audience: str) -> bool:
    """Say whether a reader, given as their own audience, may see what belongs to an audience. SQL has the same rule."""
    return audience in (PUBLIC, reader)


@dataclass(slots=True)
class ChannelUpdate:
    """What a batch of records says of one channel: its latest name, and whether any of them closes it."""

    id: str
    name: str | None = None
    named_at: datetime | None = None
    visibility: Visibility = "public"
    visibility_at: datetime | None = None
    guild: str | None = None

    def note_name(self, at: datetime, name: str | None) -> None:
        if name and (self.named_at is None or at >= self.named_at):
            self.name, self.named_at = name, at

    def note_visibility(self, at: datetime, visibility: Visibility | None) -> None:
        if visibility and visibility != "public":
            self.visibility = "dm" if self.visibility == "dm" else visibility
            self.visibility_at = max(at, self.visibility_at or at)


def private_among(connection: Connection, tenant: str, channels: Collection[str]) -> set[str]:
    rows = connection.execute(SQL["private_among"], {"tenant": tenant, "channels": list(channels)}, prepare=True)
    return {row["id"] for row in rows}


def audiences_of(connection: Connection, tenant: str, channels: Collection[str | None]) -> set[str]:
    """Find the audiences of what was said in these channels. None stands for no channel, which is public."""
    named = {channel for channel in channels if channel}
    private = private_among(connection, tenant, named) if named else set()
    return {channel if channel and channel in private else PUBLIC for channel in channels}


def closed_by(connection: Connection, tenant: str, updates: Collection[ChannelUpdate]) -> set[str]:
    """Find the channels that are public, or new, and that these updates would close."""
    closing = {each.id for each in updates if each.visibility != "public"}
    return closing - private_among(connection, tenant, closing) if closing else set()


def update(connection: Connection, tenant: str, updates: Collection[ChannelUpdate]) -> None:
    """Store names, and close channels. It never opens one."""
    connection.execute(SQL["update"], {"tenant": tenant, "rows": as_json(list(updates))}, prepare=True)


def make_public(connection: Connection, tenant: str, channel: str, asked_at: datetime | None) -> bool:
    """Open a channel unless it is a DM or a later record has closed it, and say whether it is public now.

    An admin's request has no time, and overrules every record.
    """
    scope = {"tenant": tenant, "channel": channel, "asked_at": asked_at}
    return connection.execute(SQL["make_public"], scope).rowcount > 0


def excluded_among(connection: Connection, tenant: str, channels: Collection[str]) -> set[str]:
    rows = connection.execute(SQL["excluded_among"], {"tenant": tenant, "channels": list(channels)})
    return {row["id"] for row in rows}


def exclude(connection: Connection, tenant: str, channel: str, *, excluded: bool) -> None:
    connection.execute(SQL["exclude"], {"tenant": tenant, "channel": channel, "excluded": excluded})


def of_tenant(connection: Connection, tenant: str) -> list[Row]:
    return connection.execute(SQL["of_tenant"], {"tenant": tenant}).fetchall()
