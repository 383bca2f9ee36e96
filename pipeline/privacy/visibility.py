"""Any record can close a channel, only a request about the channel opens it, and nothing opens a DM."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from pipeline.privacy.deletion import cascading, fold_again
from storage import channels, claims, folds, locks, people, rulings, statements, tenants, tombstones
from storage.channels import HELD_CLOSED, ChannelUpdate
from storage.database import Connection
from storage.tombstones import Tombstones


class StaysPrivate(Exception):
    pass


def begin_write(
    connection: Connection,
    tenant: str,
    updates: Collection[ChannelUpdate],
    persons: Collection[str] = (),
    *,
    exclusive: bool = False,
    registers: bool = True,
) -> Tombstones:
    """Begin a transaction that writes records: take the tenant's lock, and name and close its channels.

    Returns the tombstones of these channels and people.
    """
    exclusive = exclusive or bool(channels.closed_by(connection, tenant, updates))
    with connection.pipeline():
        (locks.lock_exclusive if exclusive else locks.lock_shared)(connection, tenant)
        if registers:
            tenants.register(connection, tenant)
        blocked = tombstones.among(connection, tenant, {"channel": [each.id for each in updates], "person": persons})
    # Asked again, since a channel may have been opened while this waited for the lock.
    if closed := channels.closed_by(connection, tenant, updates):
        locks.lock_exclusive(connection, tenant)
    updates = [
        each if not each.named_at or blocked.allows(each.named_at, each.id) else replace(each, name=None, named_at=None)
        for each in updates
    ]
    channels.update(connection, tenant, updates)
    if closed:
        _withdraw(connection, tenant, closed)
    return blocked


def open_channel(connection: Connection, tenant: str, channel: str, asked_at: datetime | None) -> bool:
    """Make a channel public if the request may, and say whether it is. Needs the tenant's exclusive lock."""
    was_private = channels.private_among(connection, tenant, [channel])
    is_public = channels.make_public(connection, tenant, channel, asked_at)
    if was_private and is_public:
        fold_again(connection, tenant, claims.subjects_in_channels(connection, tenant, [channel]), backfill=True)
        statements.outdate_channels(connection, tenant, [channel])
        people.reword(connection, tenant, people.named_in(connection, tenant, channel))
    return is_public


def overrule(connection: Connection, tenant: str, closed: Mapping[str, bool], excluded: Mapping[str, bool]) -> None:
    """Close, open or exclude channels for an admin. One that they close stays closed, whatever its platform says."""
    if not closed and not excluded:
        return
    updates = {channel: ChannelUpdate(channel) for channel in (*closed, *excluded)}
    for channel, is_closed in closed.items():
        updates[channel].note_visibility(HELD_CLOSED, "private" if is_closed else None)
    begin_write(connection, tenant, updates.values(), exclusive=True)
    for channel, is_closed in closed.items():
        if not is_closed and not open_channel(connection, tenant, channel, None):
            raise StaysPrivate(f"{channel} holds direct messages, which cannot be made public; nothing was changed")
    for channel, is_excluded in excluded.items():
        channels.exclude(connection, tenant, channel, excluded=is_excluded)


def _withdraw(connection: Connection, tenant: str, closed: Collection[str]) -> None:
    """Take from other readers all that came of these channels while they were public."""
    with cascading(connection, tenant) as cascade:
        cascade.delete_derived([{"channel": channel} for channel in closed], elsewhere=True)
        cascade.subjects |= claims.subjects_in_channels(connection, tenant, closed)
        cascade.said_in.add(None)
        for channel in closed:
            rulings.drop_targets_from(connection, tenant, channel)
    statements.outdate_channels(connection, tenant, closed)
    folds.hide_from_other_audiences(connection, tenant, closed)
    for channel in closed:
        people.reword(connection, tenant, people.named_in(connection, tenant, channel))
