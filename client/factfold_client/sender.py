"""The one background thread, which delivers each tenant's records in order and lets no tenant wait for another."""

import asyncio
import contextvars
import random
import selectors
import socket
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from factfold_client.api import AsyncApi
from factfold_client.delivery import Delivery
from factfold_client.entries import Tenant
from factfold_client.errors import FactfoldError, Problem, Reporter, log, log_failure, logging_failure
from factfold_client.spool import Spool
from factfold_client.turnstile import Turnstile

LINGER_SECONDS = 0.1
FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30
ADOPTION_SECONDS = 30

_HINTS = {
    400: "they may name no tenant. Send those with the token that they were queued under",
    401: "the token is wrong or revoked. To send these with a new one, set FACTFOLD_PREVIOUS_TOKENS to this one",
    403: "the token lacks the write scope or is another tenant's. "
    "To send these with a new one, set FACTFOLD_PREVIOUS_TOKENS to this one",
    404: "check the URL",
}


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        # Not epoll or kqueue, which take a file, and whose state a forked child would share.
        super().__init__(getattr(selectors, "PollSelector", selectors.SelectSelector)())

    async def getaddrinfo(self, host: Any, port: Any, **options: Any) -> Any:
        # asyncio's own needs a pool of threads, which refuses work while the process exits.
        return socket.getaddrinfo(host, port, **options)


class Sender:
    def __init__(self, api: AsyncApi, spool: Spool, report: Reporter) -> None:
        self._api = api
        self._spool = spool
        self._report = report
        self._loop = _Loop()
        self._turnstile = Turnstile()
        self._stopping = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._hurries: dict[Tenant, asyncio.Event] = {}
        """One for each tenant that has records."""
        self._causes: Counter[str] = Counter()
        """How many tenants each cause holds up. It is logged once for them all."""
        spool.watch(lambda tenant: self._soon(partial(self._start, tenant)))
        self._thread = threading.Thread(target=self._run, name="factfold-sender", daemon=True)
        self._thread.start()

    def hurry(self, tenant: Tenant) -> None:
        """Deliver now, since somebody is waiting. It cuts short the lingering or the backoff, but not a Retry-After."""
        self._soon(partial(self._hurry, tenant))

    def hurry_all(self) -> None:
        self._soon(self._hurry_all)

    def stop(self, timeout: float) -> None:
        self._spool.refuse_more()
        self._soon(self._stopping.set)
        self._thread.join(timeout)

    def _soon(self, act: Callable[[], None]) -> None:
        """Act in the sender's thread, unless that has ended, and apart from the caller's context variables."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(act, context=contextvars.Context())

    def _hurry(self, tenant: Tenant) -> None:
        if tenant in self._hurries:
            self._hurries[tenant].set()
            self._turnstile.favour(tenant)

    def _hurry_all(self) -> None:
        for hurry in self._hurries.values():
            hurry.set()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_stopped())

    async def _until_stopped(self) -> None:
        while not await _wait(self._stopping, ADOPTION_SECONDS):
            with logging_failure("Another client's records were not taken over"):
                self._spool.adopt_orphans()
        self._hurry_all()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._spool.release()
        await self._api.close()

    def _start(self, tenant: Tenant) -> None:
        if tenant not in self._hurries and not self._stopping.is_set():
            self._hurries[tenant] = asyncio.Event()
            self._tasks.add(task := self._loop.create_task(self._serve(tenant)))
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, tenant: Tenant) -> None:
        """Deliver a tenant's records until it has none."""
        delivery, hurry = Delivery(self._api, self._spool, self._report, tenant), self._hurries[tenant]
        pause, backoff, cause = LINGER_SECONDS, 0.0, None
        while not self._stopping.is_set() and self._spool.holds(tenant, self._spool.end):
            await _wait(hurry, pause)
            hurry.clear()
            # Later records wait for the next round, so that a busy bot sends batches.
            goal, pause = self._spool.end, LINGER_SECONDS
            try:
                while not self._stopping.is_set() and self._spool.holds(tenant, goal):
                    async with self._turnstile.passage(tenant):
                        if not self._stopping.is_set():
                            await delivery.send_next(goal)
                            self._note_recovery(cause)
                            backoff, cause = 0, None
            except FactfoldError as error:
                cause = self._note_failure(tenant, error, cause)
                backoff = min(2 * backoff or FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS)
                pause = max(0, backoff * random.uniform(0.5, 1) - error.retry_after)
                await _wait(self._stopping, error.retry_after)
            except Exception as error:
                log_failure("Delivery failed, and will be tried again", error)
                await _wait(self._stopping, LONGEST_BACKOFF_SECONDS)
        del self._hurries[tenant]

    def _note_failure(self, tenant: Tenant, error: FactfoldError, last_cause: str | None) -> str:
        cause = f"HTTP {error.status}" if error.status else str(error)
        hint = f": {_HINTS[error.status]}" if error.status in _HINTS else ""
        message = f"Records are kept, and delivery will be tried again. {cause}{hint}"
        problem = Problem("undelivered", message, error.status, detail=str(error), tenant=tenant)
        self._report(problem, repeated=self._causes[cause] > 0)
        self._causes[cause] += 1
        if last_cause:
            self._causes[last_cause] -= 1
        return cause

    def _note_recovery(self, cause: str | None) -> None:
        if cause:
            self._causes[cause] -= 1
            if not self._causes.total():
                log.info("Delivery has resumed")


async def _wait(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
