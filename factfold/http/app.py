"""The application, and the server that runs it."""

from importlib.metadata import version
from urllib.parse import parse_qsl, urlencode

import uvicorn
from fastapi import FastAPI
from fastapi.responses import RedirectResponse
from mcp.server.transport_security import TransportSecuritySettings
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from factfold.console.app import build_console
from factfold.console.rendering import ROOT
from factfold.http import episodes, events, facts, ingest, members, retrieval, rulings, status, tenants
from factfold.http.batches import BadEnvelope, refuse_envelope
from factfold.http.mcp_server import WithToken, build_server
from factfold.http.monitoring import Monitor, Timed
from factfold.http.replies import PROBLEMS, describe_failures
from factfold.http.services import Services
from factfold.http.stalls import RefuseStalls
from pipeline.records.limits import MAX_BODY_BYTES

SHUTDOWN_SECONDS = 20


def build_app(services: Services) -> FastAPI:
    tools = build_server(services)
    # Any Host is served: a page that rebinds its name to this machine still has no token.
    any_host = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    mcp = tools.streamable_http_app(stateless_http=True, json_response=True, transport_security=any_host)
    app = FastAPI(
        title="Factfold",
        version=version("factfold"),
        summary="Chat turns in; versioned facts out.",
        lifespan=lambda _: tools.session_manager.run(),
    )
    app.state.services = services
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(RefuseStalls)
    app.add_middleware(_EitherSpelling)
    monitor = Monitor(services.database, services.settings)
    app.add_middleware(Timed, requests=monitor.requests)
    app.add_exception_handler(BadEnvelope, refuse_envelope)
    describe_failures(app)
    for module in (ingest, facts, retrieval, episodes, events, rulings, members, status, tenants):
        app.include_router(module.router, prefix="/v1", responses=PROBLEMS)
    app.include_router(monitor.router)
    app.router.routes.append(Route("/mcp", WithToken(mcp, services)))
    app.mount(ROOT, build_console(services))

    @app.get("/", include_in_schema=False)
    async def front_page() -> RedirectResponse:
        return RedirectResponse(f"{ROOT}/")

    return app


def server_for(services: Services, host: str, port: int) -> uvicorn.Server:
    # No access log: a query string can hold chat text.
    return uvicorn.Server(
        uvicorn.Config(
            build_app(services),
            host,
            port,
            log_config=None,
            access_log=False,
            server_header=False,
            # A proxy may be anywhere. Only the scheme that it reports is used, and only in the answer to that request.
            forwarded_allow_ips="*",
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
    )


class _EitherSpelling:
    """Reads the parameter `as-of` as `as_of`, and others alike. Ignoring it would answer for the wrong time."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if b"-" in scope.get("query_string", b""):
            pairs = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
            scope["query_string"] = urlencode([(name.replace("-", "_"), value) for name, value in pairs]).encode()
        await self._app(scope, receive, send)
