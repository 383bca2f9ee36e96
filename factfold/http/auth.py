"""Check a request's token, tenant, scopes and rate limit, and give it a place in its tenant's share."""

import math
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Annotated
from urllib.parse import unquote_to_bytes

from fastapi import Depends, Header, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers

from factfold.http.parameters import refuse_unknown
from factfold.http.services import Services, Shared
from pipeline.records.fields import is_id
from storage import tokens
from storage.reading import Reader
from storage.tokens import Grant, Scope, Token

TENANT_HEADER = "Factfold-Tenant"
_TENANT_MEANING = "The tenant, percent-encoded. A token for all tenants needs it, and any other may name only its own."

Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _documented(
    request: Request,
    _: Credentials,
    tenant: Annotated[str, Header(alias=TENANT_HEADER, description=_TENANT_MEANING)] = "",
) -> Headers:
    """Return a request's headers. The other parameters put the token and the tenant in the OpenAPI schema."""
    return request.headers


RequestHeaders = Annotated[Headers, Depends(_documented)]


def bearer(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def authorize(services: Services, token: str | None, headers: Headers, scope: Scope | None) -> Grant:
    grant = identify(services, token, headers)
    check(services, grant, scope)
    return grant


def identify(services: Services, token: str | None, headers: Headers) -> Grant:
    """Return what a token grants in the request's tenant, or refuse the request."""
    found = _find(services, token)
    return Grant(_tenant_of(found, headers), found.id, found.name, found.scopes, found.channels)


def _find(services: Services, token: str | None) -> Token:
    """Look a token up, each time, so that a revoked one stops at once."""
    with services.database.connection() as connection:
        found = tokens.find(connection, token) if token else None
    if found is None:
        advice = "send `Authorization: Bearer TOKEN`, with a token from `factfold token create`"
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
    return found


def _tenant_of(token: Token, headers: Headers) -> str:
    """Decide which tenant a request is for. No refusal is a 422, on which a client would give up its records."""
    named = _named_in(headers)
    if token.tenant is None:
        if named is None:
            raise HTTPException(400, f"this token is for all tenants, so name one in the header {TENANT_HEADER}")
        return named
    if named not in (None, token.tenant):
        raise HTTPException(403, "this token is for another tenant; `token create --all-tenants` makes one for all")
    return token.tenant


def _named_in(headers: Headers) -> str | None:
    if not (given := headers.getlist(TENANT_HEADER)):
        return None
    with suppress(UnicodeDecodeError):
        if len(given) == 1 and is_id(name := unquote_to_bytes(given[0].encode("latin-1")).decode()):
            return name
    raise HTTPException(400, f"the header {TENANT_HEADER} takes the name of one tenant, in percent-encoded UTF-8")


def check(services: Services, token: Token, scope: Scope | None) -> None:
    """Refuse a request that its token's scopes or rate limit do not allow."""
    if scope and not token.allows(scope):
        raise HTTPException(403, f"this needs a token with the scope {scope}")
    if wait := services.limiter.seconds_to_wait((token.id, token.tenant)):
        limit = f"a token may make {services.settings.rate_limit:,} requests a minute for one tenant"
        raise HTTPException(429, limit, {"Retry-After": str(max(1, math.ceil(wait)))})


def _needs(scope: Scope) -> Callable[..., AsyncIterator[Grant]]:
    async def granted(request: Request, services: Shared, headers: RequestHeaders) -> AsyncIterator[Grant]:
        grant = await run_in_threadpool(authorize, services, bearer(headers), headers, scope)
        refuse_unknown(request)
        # The body comes first, so that a slow sender holds no place.
        await request.body()
        async with services.shares.place(grant.tenant, writes=scope is not Scope.READ):
            yield grant

    return granted


async def _oversees(request: Request, services: Shared, _: Credentials) -> AsyncIterator[None]:
    """Admit a request that is about every tenant. One that names a tenant expects less, and is refused."""
    check(services, await run_in_threadpool(_find, services, bearer(request.headers)), Scope.ADMIN)
    if TENANT_HEADER in request.headers:
        raise HTTPException(400, f"this route is about every tenant, so leave out the header {TENANT_HEADER}")
    refuse_unknown(request)
    async with services.shares.place(None, writes=request.method != "GET"):
        yield


OVER_ALL_TENANTS = Depends(_oversees, scope="function")
MayAdminister = Annotated[Grant, Depends(_needs(Scope.ADMIN), scope="function")]
MayWrite = Annotated[Grant, Depends(_needs(Scope.WRITE), scope="function")]
MayRead = Annotated[Grant, Depends(_needs(Scope.READ), scope="function")]
MayReview = Annotated[Grant, Depends(_needs(Scope.REVIEW), scope="function")]


async def run_as_writer(services: Services, headers: Headers, write: Callable[[Grant], Response]) -> Response:
    """Authorize and write in one trip to a thread. `MayWrite` takes two, which adds a tenth to storing a turn."""
    token = bearer(headers)
    if (key := hash(token)) not in services.tokens_seen:
        services.tokens_seen[key] = await run_in_threadpool(_find, services, token)
    async with services.shares.place(_tenant_of(services.tokens_seen[key], headers), writes=True):
        return await run_in_threadpool(lambda: write(authorize(services, token, headers, Scope.WRITE)))


@contextmanager
def reader_for(services: Services, grant: Grant, channel: str | None) -> Iterator[Reader]:
    with services.database.connection() as connection:
        yield Reader.for_channel(connection, grant.tenant, channel, grant.channels)
