"""Check a request's token, its scopes and its rate limit, and give it a place in its tenant's share."""

import math
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.concurrency import run_in_threadpool

from factfold.http.parameters import refuse_unknown
from factfold.http.services import Services, Shared
from storage import tokens
from storage.reading import Reader
from storage.tokens import Grant, Scope

BEARER = HTTPBearer(auto_error=False)
Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(BEARER)]


def bearer(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def authorize(services: Services, token: str | None, scope: Scope | None) -> Grant:
    grant = identify(services, token)
    check(services, grant, scope)
    return grant


def identify(services: Services, token: str | None) -> Grant:
    """Return what a token grants, or refuse the request. It is looked up each time, so a revoked one stops at once."""
    with services.database.connection() as connection:
        grant = tokens.find(connection, token) if token else None
    if grant is None:
        advice = "send `Authorization: Bearer TOKEN`, with a token from `factfold token create`"
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
    return grant


def check(services: Services, grant: Grant, scope: Scope | None) -> None:
    """Refuse a request that its token's scopes or rate limit do not allow."""
    if scope and not grant.allows(scope):
        raise HTTPException(403, f"this needs a token with the scope {scope}")
    if wait := services.limiter.seconds_to_wait(grant.id):
        limit = f"a token may make {services.settings.rate_limit:,} requests a minute"
        raise HTTPException(429, limit, {"Retry-After": str(max(1, math.ceil(wait)))})


def _needs(scope: Scope) -> Callable[..., AsyncIterator[Grant]]:
    async def granted(request: Request, services: Shared, credentials: Credentials) -> AsyncIterator[Grant]:
        grant = await run_in_threadpool(authorize, services, credentials.credentials if credentials else None, scope)
        refuse_unknown(request)
        # The body comes first, so that a slow sender holds no place.
        await request.body()
        async with services.shares.place(grant.tenant, writes=scope is not Scope.READ):
            yield grant

    return granted


MayWrite = Annotated[Grant, Depends(_needs(Scope.WRITE), scope="function")]
MayRead = Annotated[Grant, Depends(_needs(Scope.READ), scope="function")]
MayReview = Annotated[Grant, Depends(_needs(Scope.REVIEW), scope="function")]


async def run_as_writer(services: Services, credentials: Credentials, write: Callable[[Grant], Response]) -> Response:
    """Authorize and write in one trip to a thread. `MayWrite` takes two, which adds a tenth to storing a turn."""
    token = credentials.credentials if credentials else None
    if (key := hash(token)) not in services.tenants_seen:
        services.tenants_seen[key] = (await run_in_threadpool(identify, services, token)).tenant
    async with services.shares.place(services.tenants_seen[key], writes=True):
        return await run_in_threadpool(lambda: write(authorize(services, token, Scope.WRITE)))


@contextmanager
def reader_for(services: Services, grant: Grant, channel: str | None) -> Iterator[Reader]:
    with services.database.connection() as connection:
        yield Reader.for_channel(connection, grant.tenant, channel, grant.channels)
