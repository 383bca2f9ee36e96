"""The console, as an application to mount."""

from collections.abc import AsyncIterator, Awaitable, Callable

import psycopg
from fastapi import Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from factfold.console import sign_in
from factfold.console.pages import ask, charts, conflict, health, log, people, review, tuning, turn
from factfold.console.rendering import rendered
from factfold.console.visit import Analyst
from factfold.http.services import Services
from storage.reading import Ambiguous, UnknownName

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def build_console(services: Services) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.services = services
    app.mount("/static", StaticFiles(packages=[("factfold.console", "static")]))
    app.include_router(sign_in.router)
    for module in (log, charts, conflict, review, people, turn, ask, health, tuning):
        app.include_router(module.router, dependencies=[Depends(_within_share, scope="function")])

    @app.middleware("http")
    async def guarded(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        response = sign_in.from_link(request) or await respond(request)
        response.headers.update(HEADERS)
        if request.url.scheme == "https":
            cookies = response.headers.getlist("set-cookie")
            del response.headers["set-cookie"]
            for cookie in cookies:
                response.headers.append("set-cookie", f"{cookie}; Secure")
        return response

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if error.status_code == 401:
            return sign_in.form(request)
        return rendered("problem.html", error.status_code, message=error.detail)

    @app.exception_handler(Ambiguous)
    @app.exception_handler(UnknownName)
    async def unclear_name(_: Request, error: Ambiguous | UnknownName) -> Response:
        return rendered("problem.html", 422, message=str(error))

    @app.exception_handler(psycopg.OperationalError)
    async def away(*_: object) -> Response:
        return rendered("problem.html", 503, message="Postgres does not answer. `factfold doctor` says why.")

    return app


async def _within_share(visit: Analyst) -> AsyncIterator[None]:
    async with visit.services.shares.place(visit.grant.tenant, writes=visit.request.method == "POST"):
        yield
