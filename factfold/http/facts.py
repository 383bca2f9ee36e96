"""Routes that list facts and turns, explain one, and list the conflict log."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict

from conflict.catalogue import key_name
from conflict.facts import Status
from factfold.http.auth import MayRead, reader_for
from factfold.http.parameters import Channel, Flag, Moment, Paged, Subject, Until
from factfold.http.replies import Problem, reply
from factfold.http.services import Shared
from pipeline.read import explain
from pipeline.read.lookups import facts_with_value, linked_turns
from pipeline.records.fields import Id, OptionalId
from pipeline.review.filters import counted_fields, log_filter
from storage import conflict_log, tenants
from storage.reading import FactPlace, Reader, TurnPlace, place_of_fact, place_of_turn

router = APIRouter(tags=["read"])


class Source(BaseModel):
    channel: str
    id: str


class Fact(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str
    subject: str
    key: str
    value: str
    status: Status
    valid_from: datetime | None
    valid_to: datetime | None
    weight: float
    sources: list[Source]


class Facts(BaseModel):
    facts: list[Fact]
    next_cursor: str | None = None


@router.get("/facts", response_model=Facts)
def list_facts(
    grant: MayRead,
    services: Shared,
    page: Paged,
    subject: Subject = None,
    channel: Channel = None,
    as_of: Moment = None,
    known_at: Moment = None,
    history: Flag = False,
    key: Annotated[OptionalId, Query()] = None,
    value: Annotated[OptionalId, Query(description="Only values that hold these whole words.")] = None,
) -> Response:
    """What holds now or at `as_of`, as it was known at `known_at`. `history` gives every version."""
    with reader_for(services, grant, channel) as reader:
        asked = {"subject": reader.subject_called(subject), "key": key, "as_of": as_of, "known_at": known_at}
        # Values are matched after the query, which therefore cannot count them.
        span = {"after": page.after(FactPlace), "limit": None if value else page.rows_to_read}
        facts = list(facts_with_value(reader, value, history=history, **asked, **span))
        return reply(page.answer("facts", facts, place_of_fact))


@router.get("/keys")
def list_keys(grant: MayRead, services: Shared) -> Response:
    """The keys of the tenant's catalogue."""
    with reader_for(services, grant, None) as reader:
        keys = tenants.catalogue(reader.connection, grant.tenant).keys
    listed = [
        {"key": name, "aliases": list(map(key_name, spec.aliases)), "cardinality": spec.cardinality}
        for name, spec in keys.items()
    ]
    return reply({"keys": listed})


@router.get("/turns")
def list_turns(
    grant: MayRead,
    services: Shared,
    page: Paged,
    channel: Channel = None,
    thread: Annotated[OptionalId, Query(description="Only this thread, with its root.")] = None,
    since: Moment = None,
    until: Until = None,
) -> Response:
    """The turns of one channel, or of every public one, the oldest first."""
    with reader_for(services, grant, channel) as reader:
        span = {"since": since, "until": until, "after": page.after(TurnPlace), "limit": page.rows_to_read}
        return reply(page.answer("turns", list(linked_turns(reader, thread=thread, **span)), place_of_turn))


@router.get("/why", responses={404: {"model": Problem}})
def why(
    grant: MayRead,
    services: Shared,
    fact: Annotated[OptionalId, Query()] = None,
    turn: Annotated[OptionalId, Query()] = None,
    channel: Channel = None,
) -> Response:
    """One fact's whole story, or what became of a turn in each channel that has one with this id."""
    if fact and not turn:
        return explain_fact(grant, services, fact, channel)
    if fact or not turn:
        raise HTTPException(422, "give one of fact and turn")
    with reader_for(services, grant, channel) as reader:
        if not (stories := explain.of_turn(reader, turn)):
            raise HTTPException(404, "no turn has this id")
    return reply({"turns": stories})


@router.get("/facts/{fact}", response_model=Fact, responses={404: {"model": Problem}})
def explain_fact(grant: MayRead, services: Shared, fact: Id, channel: Channel = None) -> Response:
    """One fact with its claims, versions and decisions."""
    with reader_for(services, grant, channel) as reader:
        story = explain.of_fact(reader, fact)
    if story is None:
        raise HTTPException(404, "no fact has this id")
    return reply(story)


@router.get("/conflicts")
def list_conflicts(
    grant: MayRead,
    services: Shared,
    page: Paged,
    subject: Subject = None,
    channel: Channel = None,
    open: Flag = False,
    key: str | None = None,
    outcome: str | None = None,
    rule: str | None = None,
    extractor: str | None = None,
    said_in: str | None = None,
    since: str | None = None,
    until: str | None = None,
    all_audiences: Flag = False,
    count_by: str | None = None,
) -> Response:
    """The conflict log, oldest first, or its counts. `all_audiences` adds every channel that the token was granted."""
    if all_audiences and channel:
        raise HTTPException(422, "give all_audiences or channel, not both; said_in narrows to one channel")
    try:
        fields = [] if count_by is None else counted_fields(count_by)
    except ValueError as error:
        raise HTTPException(422, f"count_by: {error}") from None
    typed = {"subject": subject, "key": key, "outcome": outcome, "rule": rule, "said_in": said_in}
    with reader_for(services, grant, channel) as own:
        reader = Reader.for_all_audiences(own.connection, grant.tenant, grant.channels) if all_audiences else own
        asked, faults = log_filter(
            reader, typed | {"extractor": extractor, "since": since, "until": until}, only_open=open
        )
        if faults:
            raise HTTPException(422, " ".join(f"{name}: {fault}" for name, fault in faults.items()))
        where = reader.connection, reader.tenant, reader.audience
        if fields:
            return reply(page.of_list("conflicts", conflict_log.counts(*where, asked, fields)))
        rest = replace(asked, after=page.after(conflict_log.Place))
        found = list(conflict_log.entries(*where, rest, limit=page.rows_to_read))
        return reply(page.answer("conflicts", found, conflict_log.place_of))
