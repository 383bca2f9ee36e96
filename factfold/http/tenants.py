"""Routes that list, set up and erase tenants. They need the scope admin, which only a token for all tenants has."""

from dataclasses import asdict, replace
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from factfold.http.auth import OVER_ALL_TENANTS, MayAdminister
from factfold.http.members import Member
from factfold.http.replies import reply
from factfold.http.services import Shared
from pipeline.all_tenants import erase_person_everywhere
from pipeline.privacy.erasure import erase_tenant
from pipeline.records.fields import Id
from storage import retention, tenants

router = APIRouter(tags=["tenants"])

Days = Annotated[int | None, Field(ge=0, lt=10**5, strict=True)]


class Setup(BaseModel):
    """A field that is left out stays as it is, and null removes a limit."""

    model_config = ConfigDict(extra="forbid")

    daily_tokens: Annotated[int | None, Field(ge=0, lt=10**18, strict=True)] = None
    keep_turns_days: Days = None
    keep_traces_days: Days = None
    timezone: Id = ""


@router.get("/tenants", dependencies=[OVER_ALL_TENANTS])
def list_tenants(services: Shared) -> Response:
    """Every tenant, with its backlog, its tokens today, its last night and its problems."""
    with services.database.connection() as connection:
        return reply({"tenants": tenants.overview(connection, silence_seconds=services.settings.silence_seconds)})


@router.post("/tenants/erase-person", dependencies=[OVER_ALL_TENANTS])
def erase_person_from_all(services: Shared, member: Member) -> Response:
    """Erase the person with this id from every tenant, and record nothing more of them there."""
    rows = list(erase_person_everywhere(services.database, member.person))
    if failed := sum(bool(row["error"]) for row in rows):
        detail = f"the person is not yet erased from {failed:,} of {len(rows):,} tenants; send the request again"
        return reply({"detail": detail, "tenants": rows}, 503, {"Retry-After": "1"})
    return reply({"tenants": rows})


@router.post("/tenant")
def set_up(grant: MayAdminister, services: Shared, setup: Setup) -> Response:
    """Create the tenant if it is new, change the settings that are given, and show them all."""
    tenant, days = grant.tenant, setup.model_dump(include={"keep_turns_days", "keep_traces_days"}, exclude_unset=True)
    with services.database.transaction() as connection:
        tenants.register(connection, tenant)
        if setup.timezone and not tenants.set_timezone(connection, tenant, setup.timezone):
            raise HTTPException(422, "timezone: give an IANA name, such as Europe/Lisbon")
        if "daily_tokens" in setup.model_fields_set:
            tenants.set_daily_tokens(connection, tenant, setup.daily_tokens)
        kept = replace(retention.of_tenant(connection, tenant), **days)
        if days:
            retention.store(connection, tenant, kept)
        budget, timezone = tenants.budget(connection, tenant), tenants.timezone(connection, tenant)
    return reply({"tenant": tenant, **asdict(budget), **asdict(kept), "timezone": timezone})


@router.post("/tenant/erase")
def erase(grant: MayAdminister, services: Shared) -> Response:
    """Erase all of the tenant's memory, its settings and its own tokens. What is said from now on is recorded."""
    return reply({"tenant": grant.tenant, **asdict(erase_tenant(services.database, grant.tenant))})
