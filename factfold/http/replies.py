"""JSON replies, and the status and sentence for each failure."""

from collections.abc import Mapping
from typing import Any

import psycopg
import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from pydantic_core import to_json

from pipeline.models.store import ModelUnavailable
from pipeline.read.episodes import EmptySpan
from pipeline.text.cleaning import clean
from storage.reading import Ambiguous, UnknownName

log = structlog.get_logger()


class Problem(BaseModel):
    detail: str


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The body cannot be read, or the header Factfold-Tenant is missing or malformed.",
        401: "No token, or a wrong one.",
        403: "The token lacks the scope, or is for another tenant.",
        408: "The body stalled.",
        422: "A parameter or field is wrong.",
        429: "Too many requests; see Retry-After.",
        503: "Postgres is away, or the tenant is busy. Send the request again.",
    }.items()
}


def reply(body: Mapping[str, object], status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(body), status, headers, media_type="application/json")


def describe_failures(app: FastAPI) -> None:
    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        # Without the input, which the default handler would echo.
        causes = (
            f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        return reply({"detail": clean("; ".join(causes))}, 422)

    @app.exception_handler(Ambiguous)
    @app.exception_handler(UnknownName)
    @app.exception_handler(EmptySpan)
    async def unanswerable(_: Request, error: Ambiguous | UnknownName | EmptySpan) -> Response:
        return reply({"detail": str(error)}, 422)

    @app.exception_handler(ModelUnavailable)
    async def no_model(_: Request, error: ModelUnavailable) -> Response:
        log.warning("a local model is unavailable", reason=str(error))
        return reply({"detail": "the reranker could not be loaded; the server's log says why"}, 503)

    @app.exception_handler(psycopg.OperationalError)
    async def away(_: Request, error: psycopg.OperationalError) -> Response:
        log.warning("Postgres did not take the request", error=type(error).__name__)
        return reply({"detail": "Postgres did not take the request; send it again"}, 503, {"Retry-After": "1"})
