"""Decide which tenant's request goes next."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from factfold_client.entries import Tenant

PATIENCE_SECONDS = 0.05
MOST_AT_ONCE = 32


class Turnstile:
    """Lets tenants through in turn, so that one connection serves them all. A slow request is overtaken."""

    def __init__(self) -> None:
        self._waiting: dict[Tenant, asyncio.Event] = {}
        self._favoured: set[Tenant] = set()
        self._was_favour = False
        self._newest: asyncio.Event | None = None
        self._running = 0

    def favour(self, tenant: Tenant) -> None:
        """Put a tenant's next request ahead of the others, since a caller waits for it."""
        self._favoured.add(tenant)

    @asynccontextmanager
    async def passage(self, tenant: Tenant) -> AsyncIterator[None]:
        admitted = self._waiting[tenant] = asyncio.Event()
        self._admit()
        await admitted.wait()
        patience = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._step_aside, admitted)
        try:
            yield
        finally:
            patience.cancel()
            self._running -= 1
            self._step_aside(admitted)

    def _step_aside(self, request: asyncio.Event) -> None:
        if self._newest is request:
            self._newest = None
        self._admit()

    def _admit(self) -> None:
        if self._newest or not self._waiting or self._running >= MOST_AT_ONCE:
            return
        # Favours take every other turn at most, so that they starve nobody.
        favoured = [] if self._was_favour else [each for each in self._favoured if each in self._waiting]
        tenant = next(iter(favoured or self._waiting))
        self._favoured.discard(tenant)
        self._was_favour = bool(favoured)
        self._running += 1
        self._newest = self._waiting.pop(tenant)
        self._newest.set()
