"""Give each tenant a share of the server's connections and threads, so that none can hold them all."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from fastapi import HTTPException
from psycopg.errors import LockNotAvailable

from storage.waiting_room import WaitingRoom

# Together these must stay well below the connections of `factfold serve`. Reads are counted apart, so that they pass
# waiting writes, but they are counted: a search indexes the newest turns, and so it too can wait for the tenant's lock.
WRITES_AT_ONCE = 3
READS_AT_ONCE = 5
WAITING_AT_ONCE = WRITES_AT_ONCE + READS_AT_ONCE
"""All locked tenants together hold no more connections than one may."""
PATIENCE_SECONDS = 30
BUSY = "this tenant is busy; send the request again"


class Shares:
    def __init__(self) -> None:
        # Weak, since a token for all tenants can name any number of them.
        self._places: WeakValueDictionary[tuple[str | None, bool], asyncio.Semaphore] = WeakValueDictionary()
        self._room = WaitingRoom(WAITING_AT_ONCE)

    @asynccontextmanager
    async def place(self, tenant: str | None, *, writes: bool) -> AsyncIterator[None]:
        """Hold a place in the tenant's share. Requests wait for one in order, with no thread and no connection."""
        places = self._places.setdefault(
            (tenant, writes), asyncio.Semaphore(WRITES_AT_ONCE if writes else READS_AT_ONCE)
        )
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await places.acquire()
        except TimeoutError:
            raise HTTPException(503, BUSY, {"Retry-After": "1"}) from None
        try:
            with self._room.in_use():
                yield
        except LockNotAvailable:
            raise HTTPException(503, BUSY, {"Retry-After": "1"}) from None
        finally:
            places.release()
