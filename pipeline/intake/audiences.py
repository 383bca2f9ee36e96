"""Apply what records say of their channels, and re-fold what a change of visibility touches."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from pipeline.facts.folding import refold
from pipeline.privacy.deletion import source_turns
from storage import bars, channels, claims, folds, locks, tenants, traces, turns, windows
from storage.bars import Bars
from storage.channels import ChannelNews
from storage.claims import SubjectKey
from storage.database import Connection, now


def open_tenant(
    connection: Connection,
    tenant: str,
    news: Collection[ChannelNews],
    people: Collection[str] = (),
    *,
    alone: bool = False,
) -> Bars:
    """Begin a transaction that writes records: take the tenant's lock and bring its channels up to date.

    Returns the bars on these channels and people.
    """
    moves_audience = channels.may_change_audience(connection, tenant, news)
    (locks.own_tenant if alone or moves_audience else locks.share_tenant)(connection, tenant)
    tenants.register(connection, tenant)
    barred = bars.among(connection, tenant, channels=[each.id for each in news], people=people)
    news = [
        each if not each.named_at or barred.admit(each.named_at, each.id) else replace(each, name=None, named_at=None)
        for each in news
    ]
    if moves_audience:
        _move_audiences(connection, tenant, news)
    else:
        channels.update(connection, tenant, news, may_move=False)
    return barred


def overrule(connection: Connection, tenant: str, closed: Mapping[str, bool], excluded: Mapping[str, bool]) -> None:
    """An admin's word on channels. One that they close stays closed, whatever its platform goes on saying."""
    if not closed and not excluded:
        return
    locks.own_tenant(connection, tenant)
    news = {channel: ChannelNews(channel) for channel in (*closed, *excluded)}
    for channel, is_closed in closed.items():
        news[channel].note(now(connection), None, "private" if is_closed else "public")
        channels.hold_closed(connection, tenant, channel, held=False)
    open_tenant(connection, tenant, news.values(), alone=True)
    for channel, is_closed in closed.items():
        channels.hold_closed(connection, tenant, channel, held=is_closed)
    for channel, is_excluded in excluded.items():
        channels.exclude(connection, tenant, channel, excluded=is_excluded)


def _move_audiences(connection: Connection, tenant: str, news: Collection[ChannelNews]) -> None:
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
    windows.reopen(connection, tenant, turns.windows_of(connection, tenant, source_turns(gone)))
    return {(claim.subject, claim.key) for claim in gone}
