"""The route of the feed of events. Receivers of webhooks have none, since only the operator adds one."""

from typing import Annotated, Literal
from uuid import UUID

from fastapi import APIRouter, HTTPException, Query, Response

from factfold.http.auth import MayRead
from factfold.http.parameters import Channel
from factfold.http.replies import Problem, reply
from factfold.http.services import Shared
from pipeline.read.events import PAGE, read_events
from storage.events import KEPT, CursorGone

router = APIRouter(tags=["retrieve"])

Cursor = Annotated[str | None, Query(description="The `cursor` of the last answer, or `latest` to start from now.")]
GONE = (
    f"cursor: the events after it are more than {KEPT.days} days old, or it is from before a restore or the tenant's "
    "erasure, or from another installation, tenant or channel; take cursor=latest, read the facts afresh, and go "
    "on from there"
)


@router.get("/events", responses={410: {"model": Problem, "description": "The cursor cannot be followed."}})
def events(
    grant: MayRead,
    services: Shared,
    cursor: Cursor = None,
    channel: Channel = None,
    limit: Annotated[int, Query(ge=1, le=10 * PAGE)] = PAGE,
) -> Response:
    """What has changed since `cursor`, in the order of the commits; without one, all that is kept."""
    try:
        return reply(read_events(services.database, grant.tenant, channel, grant.channels, _start(cursor), limit))
    except CursorGone:
        raise HTTPException(410, GONE) from None


def _start(cursor: str | None) -> UUID | Literal["latest"] | None:
    if cursor == "latest":
        return "latest"
    try:
        return UUID(cursor) if cursor else None
    except ValueError:
        raise HTTPException(422, "cursor: not one that this route gave") from None
