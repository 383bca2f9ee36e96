"""How the pipeline is faring."""

from functools import partial

from fastapi import APIRouter, Response

from factfold.console.paging import page_of
from factfold.console.visit import Analyst
from storage import health, providers, queue, statements

PAGE_TURNS = 20

router = APIRouter(prefix="/health")


@router.get("")
def overview(visit: Analyst) -> Response:
    with visit.reader() as reader:
        where = reader.connection, reader.tenant
        parked = page_of(visit, PAGE_TURNS, partial(health.parked_turns, *where, reader.audience))
        return visit.page(reader, "health.html", parked=parked, **health.overview(*where))


@router.post("")
def retry(visit: Analyst) -> Response:
    """Put back what is parked, and try a paused model once. Its pause holds for all tenants until it answers."""
    with visit.reader() as reader:
        queue.unpark(reader.connection, reader.tenant)
        statements.unpark(reader.connection, reader.tenant)
        providers.grant_trial(reader.connection)
    return visit.done(visit.link("health", retried=1))
