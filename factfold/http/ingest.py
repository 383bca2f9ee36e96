"""Routes that take turns, claims, and updates to channels and threads. Each answers only after its commit."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

from fastapi import APIRouter, BackgroundTasks, Response
from starlette.background import BackgroundTask

from factfold.http.auth import MayWrite, RequestHeaders, run_as_writer
from factfold.http.batches import RawBody, documented, parse, receipt
from factfold.http.services import Services, Shared
from pipeline.ingest.channels import end_threads, update_channels
from pipeline.ingest.claims import Remembered, remember_batch
from pipeline.ingest.live import Markup, live_turn
from pipeline.ingest.turns import Stored, is_urgent, store_batch
from pipeline.records.schemas import ChannelRecord, ClaimRecord, DeletedFlag, Deletion, ThreadRecord, TurnRecord
from storage.tokens import Grant

router = APIRouter(tags=["write"])


@router.post(
    "/turns",
    **documented(
        "turns", [TurnRecord, Markup], [Deletion, DeletedFlag], backfill={"type": "boolean", "default": False}
    ),
)
async def store_turns(headers: RequestHeaders, body: RawBody, services: Shared) -> Response:
    """Store turns, edits (a later `edited_ts`) and deletions. The same record twice is stored once."""
    return await run_as_writer(services, headers, partial(_store_turns, services, body))


def _store_turns(services: Services, body: bytes, grant: Grant) -> Response:
    batch = parse(body)
    records, faults = batch.validated("turns", live_turn, grant.tenant)
    live, stored = batch.fields.get("backfill") is not True, Stored()
    if records:
        store_batch(services.database, grant.tenant, records, stored, live=live)
    response = receipt(records, faults, **stored.counts)
    if live and is_urgent(records):
        response.background = BackgroundTask(services.hurry, grant.tenant)
    return response


@router.post("/claims", **documented("claims", [ClaimRecord]))
def remember_claims(grant: MayWrite, body: RawBody, services: Shared) -> Response:
    """Ready-made claims, folded before the answer, with no model call."""
    records, faults = parse(body).validated("claims", ClaimRecord.model_validate, grant.tenant)
    total = Remembered()
    refused = remember_batch(services.database, grant.tenant, records, total, token=grant.id)
    invalid = {each.index for each in faults}
    places = [index for index in range(len(records) + len(invalid)) if index not in invalid]
    faults = sorted([*faults, *(replace(each, index=places[each.index]) for each in refused)], key=attrgetter("index"))
    accepted = list(set(places) - {each.index for each in faults})
    return receipt(
        accepted, faults, stored=total.new, from_deleted_turns=total.from_deleted_turns, left_out=total.left_out
    )


@router.post("/channels", **documented("channels", [ChannelRecord]))
def store_channel_updates(grant: MayWrite, body: RawBody, services: Shared) -> Response:
    """A channel's name or visibility. A deleted channel is erased."""
    records, faults = parse(body).validated("channels", ChannelRecord.model_validate, grant.tenant)
    update_channels(services.database, grant.tenant, records)
    return receipt(records, faults)


@router.post("/threads", **documented("threads", [ThreadRecord]))
def store_thread_ends(grant: MayWrite, body: RawBody, services: Shared, afterwards: BackgroundTasks) -> Response:
    """A thread has ended, and is read now. A deleted thread loses its replies."""
    records, faults = parse(body).validated("threads", ThreadRecord.model_validate, grant.tenant)
    end_threads(services.database, grant.tenant, records)
    afterwards.add_task(services.hurry, grant.tenant)
    return receipt(records, faults)
