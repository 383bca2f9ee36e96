"""Routes for what was said in a span of time: episodes and digests."""

from dataclasses import asdict
from datetime import datetime

from fastapi import APIRouter, Response

from factfold.http.auth import MayRead, reader_for
from factfold.http.parameters import Channel, Moment, Paged, Start, Until
from factfold.http.replies import reply
from factfold.http.services import Shared
from pipeline.read.digest import digest as digest_of
from pipeline.read.episodes import episodes_in

router = APIRouter(tags=["retrieve"])


@router.get("/episodes")
def episodes(
    grant: MayRead, services: Shared, page: Paged, since: Moment = None, until: Until = None, channel: Channel = None
) -> Response:
    """The summaries of conversations, the latest first."""
    with reader_for(services, grant, channel) as reader:
        found = episodes_in(reader, since, until, after=page.after(tuple[datetime, str]), limit=page.rows_to_read)
        return reply(page.answer("episodes", found, lambda episode: (episode["last_ts"], episode["id"])))


@router.get("/digest")
def digest(
    grant: MayRead,
    services: Shared,
    since: Start,
    until: Until = None,
    channel: Channel = None,
) -> Response:
    """What happened in a span, what was decided, and what is still open."""
    with reader_for(services, grant, channel) as reader:
        return reply(asdict(digest_of(reader, since, until)))
