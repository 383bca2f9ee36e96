"""Routes for retrieval services: search, context, who knows what, profiles, lessons and the change feed."""

from dataclasses import asdict
from typing import Annotated

import psycopg
from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import Field

from factfold.http.auth import MayRead, reader_for
from factfold.http.parameters import Channel, Flag, Moment, Paged, Question, SaidIn, Subject, Until
from factfold.http.replies import reply
from factfold.http.services import Shared
from pipeline.read.context import MAX_BUDGET, build_context
from pipeline.read.experts import who_knows
from pipeline.read.feed import BUCKETS, read_feed
from pipeline.read.profiles import profile_of, worth_asking
from pipeline.read.search import searcher
from pipeline.read.skills import as_skill, skill_name
from pipeline.records.fields import Id, OptionalId
from storage import summaries
from storage.passages import KINDS, Kind

router = APIRouter(tags=["retrieve"])

Limit = Annotated[int, Query(ge=1, le=searcher.MAX_RESULTS)]


@router.get("/search")
def search(
    grant: MayRead,
    services: Shared,
    text: Question,
    subject: Subject = None,
    channel: Channel = None,
    said_in: SaidIn = None,
    since: Moment = None,
    until: Until = None,
    limit: Limit = 10,
    kind: Annotated[list[Kind] | None, Query()] = None,
    history: Flag = False,
    known_at: Moment = None,
    rerank: Flag = False,
) -> Response:
    """Facts, episodes, lessons and turns, the best first. `history` adds what is past or dormant."""
    asked = searcher.Query(
        tenant=grant.tenant,
        granted=grant.channels,
        text=text,
        subject=subject,
        channel=channel,
        said_in=said_in,
        since=since,
        until=until,
        limit=limit,
        kinds=kind or KINDS,
        history=history,
        known_at=known_at,
        rerank=rerank,
    )
    return reply({"results": services.searcher.search(asked)})


@router.get("/context")
def context(
    grant: MayRead,
    services: Shared,
    text: Question,
    budget: Annotated[int, Query(ge=0, le=MAX_BUDGET)],
    speaker: Annotated[OptionalId, Query(description="Who is being answered. Their profile leads.")] = None,
    asking: Annotated[OptionalId, Query(description="The id of the turn being answered, to leave out.")] = None,
    subject: Subject = None,
    channel: Channel = None,
    said_in: SaidIn = None,
    since: Moment = None,
    until: Until = None,
    known_at: Moment = None,
) -> Response:
    """A block for a prompt, within `budget` tokens. Send its `known_at` back to be told the same again."""
    asked = searcher.Query(
        tenant=grant.tenant,
        granted=grant.channels,
        text=text,
        speaker=speaker,
        asking=asking,
        subject=subject,
        channel=channel,
        said_in=said_in,
        since=since,
        until=until,
        known_at=known_at,
    )
    return reply(asdict(build_context(services.searcher, asked, budget)))


@router.get("/who")
def who(grant: MayRead, services: Shared, topic: Question, channel: Channel = None, limit: Limit = 10) -> Response:
    """The members who know about a topic, the best first."""
    asked = searcher.Query(tenant=grant.tenant, granted=grant.channels, text=topic, channel=channel, limit=limit)
    return reply({"members": who_knows(services.searcher, asked)})


@router.get("/profile")
def profile(
    grant: MayRead, services: Shared, subject: Annotated[Id, Query()], channel: Channel = None, known_at: Moment = None
) -> Response:
    """What a bot keeps in every prompt. Its text is empty if nothing is known."""
    with reader_for(services, grant, channel) as reader:
        return reply(asdict(profile_of(reader, reader.subject_called(subject) or subject, known_at)))


@router.get("/lessons")
def lessons(grant: MayRead, services: Shared, page: Paged, channel: Channel = None) -> Response:
    """The approved lessons, each with its Markdown skill."""
    with reader_for(services, grant, channel) as reader:
        approved = [row for row in summaries.of_kind(reader, "lesson") if row["review"] == "approved"]
    return reply(page.of_list("lessons", [row | {"name": skill_name(row), "skill": as_skill(row)} for row in approved]))


@router.get("/stale")
def stale(grant: MayRead, services: Shared, page: Paged, subject: Subject = None, channel: Channel = None) -> Response:
    """Facts that matter and are worth asking about again."""
    with reader_for(services, grant, channel) as reader:
        return reply(page.of_list("facts", worth_asking(reader, reader.subject_called(subject))))


@router.get("/feed")
def feed(
    grant: MayRead,
    services: Shared,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]+:[0-9]+:[0-9,]*$")] = None,
    also: Annotated[list[Annotated[int, Field(ge=0, lt=BUCKETS)]] | None, Query()] = None,
) -> Response:
    """The buckets of subjects that have changed since `cursor`; without one, all of them."""
    try:
        return reply(read_feed(services.database, grant.tenant, grant.channels, cursor, also or ()))
    except psycopg.DataError:
        raise HTTPException(422, "cursor: not one that this route gave") from None
