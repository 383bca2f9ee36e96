"""Routes that rule on a conflict or a fact, and read the audit trail, for an analyst's own tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from factfold.http.auth import MayRead, MayReview, reader_for
from factfold.http.parameters import Channel
from factfold.http.replies import Problem, reply
from factfold.http.services import Shared
from pipeline.records.fields import Id, OptionalId
from pipeline.review.amendments import Amendment, amend
from pipeline.review.overturns import overturns, proposed_changes, with_proposals
from pipeline.review.rulings import BadRuling, Choice, NoSuchEntry, RuledMeanwhile, Signature, rule
from pipeline.review.trail import CURSOR, trail_page

REFUSALS: dict[int | str, dict[str, Any]] = {404: {"model": Problem}, 409: {"model": Problem}}
MOST_ROWS = 10_000

router = APIRouter(tags=["review"])


class Signed(BaseModel):
    model_config = ConfigDict(extra="forbid")

    actor: str
    reason: str
    pin: bool = False
    value: str = ""
    channel: OptionalId = None
    version: str | None = Field(None, description="The `version` that you read. If it has changed, the answer is 409.")


class Ruling(Signed):
    action: Choice


class FactRuling(Signed):
    action: Amendment


@router.post("/conflicts/{decision}/ruling", responses=REFUSALS)
def rule_on_conflict(grant: MayReview, services: Shared, decision: Id, asked: Ruling) -> Response:
    """Answers with the entry as it then stands, or 409 if it has changed or another actor's ruling is in force."""
    with reader_for(services, grant, asked.channel) as reader:
        where = services.database, grant.tenant, reader.audience, decision
    with _refusing():
        by = Signature.checked(asked.actor, asked.reason, grant.id)
        return reply(rule(*where, asked.action, by, pin=asked.pin, value=asked.value, seen=asked.version))


@router.post("/facts/{fact}/ruling", responses=REFUSALS)
def rule_on_fact(grant: MayReview, services: Shared, fact: Id, asked: FactRuling) -> Response:
    """Answers with the fact as it then stands, or 409 if it has changed or another actor's amendment is in force."""
    with reader_for(services, grant, asked.channel) as reader:
        where = services.database, grant.tenant, reader.audience, fact
    with _refusing():
        by = Signature.checked(asked.actor, asked.reason, grant.id)
        return reply(amend(*where, asked.action, by, pin=asked.pin, value=asked.value, seen=asked.version))


@router.get("/rulings")
def list_rulings(
    grant: MayRead,
    services: Shared,
    channel: Channel = None,
    limit: Annotated[int | None, Query(ge=1, le=MOST_ROWS, description="Without it, every row.")] = None,
    cursor: Annotated[str | None, Query(pattern=CURSOR, description="The `next_cursor` of the page before.")] = None,
) -> Response:
    """The audit trail, the latest first. `next_cursor` is null on the last page."""
    with reader_for(services, grant, channel) as reader:
        rows, following = trail_page(reader, limit, cursor)
    return reply({"rulings": rows, "next_cursor": following})


@router.get("/overturns")
def list_overturns(grant: MayRead, services: Shared, channel: Channel = None) -> Response:
    """How often analysts overturn each rule, and the settings that would agree with them."""
    with reader_for(services, grant, channel) as reader:
        return reply({"overturns": with_proposals(overturns(reader), list(proposed_changes(reader)))})


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (NoSuchEntry, RuledMeanwhile, BadRuling) as error:
        raise HTTPException({NoSuchEntry: 404, RuledMeanwhile: 409, BadRuling: 422}[type(error)], str(error)) from None
