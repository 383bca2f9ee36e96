"""Routes that say how a token's tenant is faring. A count covers only the audiences that the token may read."""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Query, Response

from factfold.http.auth import MayRead
from factfold.http.replies import reply
from factfold.http.services import Shared
from storage import consolidations, health, providers, tenants

TIMES_AND_OUTCOME = ("started_at", "finished_at", "stopped")

router = APIRouter(tags=["operate"])


@router.get("/status")
def status(grant: MayRead, services: Shared) -> Response:
    """Turns, backlog, claims and facts. Tokens are spent for every audience, so they take a token for all channels."""
    with services.database.connection() as connection:
        row = health.totals_among(connection, grant.tenant, grant.channels)
        budget, outages = tenants.budget(connection, grant.tenant), providers.outages(connection)
    row |= {"paused": [{"failing_from": each.failing_from, "paused_until": each.paused_until} for each in outages]}
    return reply(row | {"budget_spent": budget.is_spent} | (asdict(budget) if grant.channels is None else {}))


@router.get("/reports")
def reports(grant: MayRead, services: Shared, limit: Annotated[int, Query(ge=1, le=10_000)] = 14) -> Response:
    """The latest consolidations. Their counts cover every audience, so they take a token for all channels."""
    with services.database.connection() as connection:
        rows = consolidations.reports(connection, grant.tenant, limit)
    if grant.channels is not None:
        rows = [{name: row.get(name) for name in TIMES_AND_OUTCOME} for row in rows]
    return reply({"reports": rows})
