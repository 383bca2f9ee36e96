"""Apply what records say of their channels, and re-fold what a change of visibility touches."""

from collections.abc import Collection

from pipeline.folding import refold
from storage import channels, claims, folds, locks, tenants, traces, turns, windows
from storage.channels import ChannelNews
from storage.claims import SubjectKey
from storage.database import Connection


def open_tenant(connection: Connection, tenant: str, news: Collection[ChannelNews], *, alone: bool = False) -> None:
    """Begin a transaction that writes records: take the tenant's lock and bring its channels up to date."""
    moves_audience = channels.may_change_audience(connection, tenant, news)
    (locks.own_tenant if alone or moves_audience else locks.share_tenant)(connection, tenant)
    tenants.register(connection, tenant)
    if not moves_audience:
        channels.update(connection, tenant, news, may_move=False)
        return
    ids = [each.id for each in news]
    private_before = channels.private_among(connection, tenant, ids)
    channels.update(connection, tenant, news, may_move=True)
    private_after = channels.private_among(connection, tenant, ids)
    closed = private_after - private_before
    disturbed = claims.keys_in_channels(connection, tenant, private_before ^ private_after)
    refold(connection, tenant, disturbed=disturbed | _withdraw_as_context(connection, tenant, closed))
    if closed:
        folds.hide_from_other_audiences(connection, tenant, closed)


def _withdraw_as_context(connection: Connection, tenant: str, closed: Collection[str]) -> set[SubjectKey]:
    """While it was public, a channel's turns may have been shown to the model beside those of others."""
    for channel in closed:
        traces.forget_elsewhere(connection, tenant, channel)
    gone = claims.delete_borrowing_from(connection, tenant, closed)
    sources = [(claim.channel, claim.turn_id) for claim in gone if claim.channel and claim.turn_id]
    windows.reopen(connection, tenant, turns.windows_of(connection, tenant, sources))
    return {(claim.subject, claim.key) for claim in gone}
