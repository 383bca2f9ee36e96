"""Routes that take turns, claims and news of channels and threads. Each answers only after its commit."""

import asyncio

from fastapi import APIRouter, BackgroundTasks, Depends, HTTPException, Request, Response
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from factfold.http.access import BEARER, MayWrite, bearer, check, identify
from factfold.http.batches import BadEnvelope, RawBody, documented, parse, receipt
from factfold.http.services import Services, Shared
from pipeline.intake.conversations import end_threads, update_channels
from pipeline.intake.ingest import Stored, is_urgent, store_batch, store_plain
from pipeline.intake.remember import Remembered, remember_batch
from pipeline.records import ChannelRecord, ClaimRecord, DeletedFlag, Deletion, ThreadRecord, TurnRecord
from pipeline.sources.live import Markup, live_turn
from storage.tokens import Grant, Scope

router = APIRouter(tags=["write"])


@router.post(
    "/turns",
    dependencies=[Depends(BEARER)],
    **documented(
        "turns", [TurnRecord, Markup], [Deletion, DeletedFlag], backfill={"type": "boolean", "default": False}
    ),
)
async def store_turns(request: Request) -> Response:
    """Turns, edits (a later `edited_ts`) and deletions. The same record twice is stored once."""
    services: Services = request.app.state.services
    token = bearer(request.headers)
    grant = services.writers.get(token) or await run_in_threadpool(identify, services, token)
    check(services, grant, Scope.WRITE)
    services.writers[token] = grant
    return await asyncio.get_running_loop().run_in_executor(
        services.threads, _store_turns, services, token, grant, await request.body()
    )


def _store_turns(services: Services, token: str, grant: Grant, body: bytes) -> Response:
    try:
        batch = parse(body)
        records, faults = batch.sifted("turns", live_turn, grant.tenant)
    except (BadEnvelope, HTTPException):
        identify(services, token)
        raise
    live = batch.fields.get("backfill") is not True
    stored = store_plain(services.database, grant.tenant, grant.id, records) if live else None
    if stored is None:
        identify(services, token)
        stored = Stored()
        if records:
            store_batch(services.database, grant.tenant, records, stored, live=live)
    response = receipt(records, faults, **stored.counts)
    if live and is_urgent(records):
        response.background = BackgroundTask(services.hurry, grant.tenant)
    return response


@router.post("/claims", **documented("claims", [ClaimRecord]))
def store_claims(grant: MayWrite, body: RawBody, services: Shared) -> Response:
    """Ready-made claims, folded before the answer, with no model call."""
    records, faults = parse(body).sifted("claims", ClaimRecord.model_validate, grant.tenant)
    total = Remembered()
    remember_batch(services.database, grant.tenant, records, total)
    return receipt(records, faults, stored=total.new, from_deleted_turns=total.from_deleted_turns)


@router.post("/channels", **documented("channels", [ChannelRecord]))
def store_channel_news(grant: MayWrite, body: RawBody, services: Shared) -> Response:
    """A channel's name or visibility. A deleted channel is erased."""
    records, faults = parse(body).sifted("channels", ChannelRecord.model_validate, grant.tenant)
    update_channels(services.database, grant.tenant, records)
    return receipt(records, faults)


@router.post("/threads", **documented("threads", [ThreadRecord]))
def store_thread_ends(grant: MayWrite, body: RawBody, services: Shared, afterwards: BackgroundTasks) -> Response:
    """A thread has ended, and is read now. A deleted thread loses its replies."""
    records, faults = parse(body).sifted("threads", ThreadRecord.model_validate, grant.tenant)
    end_threads(services.database, grant.tenant, records)
    afterwards.add_task(services.hurry, grant.tenant)
    return receipt(records, faults)
