"""What the routes of one server process share."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import structlog
from celery import Celery
from fastapi import Depends, Request
from kombu.exceptions import OperationalError

from factfold.http.rate_limit import RateLimiter
from factfold.http.shares import Shares
from pipeline.read.search.searcher import Searcher
from storage.database import Database
from storage.tokens import Token
from workers.celery import make_app
from workers.factories import build_searcher
from workers.settings import Settings

log = structlog.get_logger()


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    shares: Shares = field(default_factory=Shares)
    tokens_seen: dict[int, Token] = field(default_factory=dict)
    """Each token that has sent turns, by its hash. It chooses a share, and grants nothing."""

    @cached_property
    def limiter(self) -> RateLimiter:
        return RateLimiter(self.settings.rate_limit)

    @cached_property
    def celery(self) -> Celery:
        return make_app(self.settings)

    @cached_property
    def searcher(self) -> Searcher:
        return build_searcher(self.settings, self.database, lambda reason: log.warning("a model failed", reason=reason))

    def hurry(self, tenant: str) -> None:
        try:
            self.celery.send_task("factfold.hurry", [tenant], retry=False, ignore_result=True)
        except OperationalError:
            log.warning("Redis is away; the next sweep will wake the workers")


async def _of_app(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Shared = Annotated[Services, Depends(_of_app)]
