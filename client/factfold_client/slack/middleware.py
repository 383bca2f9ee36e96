"""Puts the recorder into a Bolt app, beside the author's own listeners."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from slack_bolt import App, BoltRequest, BoltResponse
from slack_bolt.async_app import AsyncApp
from slack_bolt.middleware import Middleware
from slack_bolt.middleware.async_middleware import AsyncMiddleware
from slack_bolt.middleware.authorization import Authorization
from slack_bolt.middleware.authorization.async_authorization import AsyncAuthorization
from slack_bolt.request.async_request import AsyncBoltRequest

from factfold_client.client import Client
from factfold_client.errors import logging_failure
from factfold_client.slack.recorder import EVENTS, Recorder

_ANY_RECORDED_EVENT = re.compile(f"^({'|'.join(EVENTS)})$")


def attach(
    app: App | AsyncApp,
    workspaces: Client | Mapping[str, Client] | Callable[[str], Client | None],
    *,
    lookup_timeout: float = 1,
) -> Recorder:
    """Record each workspace in the tenant named by its id, or in the client that a mapping or a function gives."""
    recorder = Recorder(workspaces, lookup_timeout)
    if isinstance(app, App):
        _insert_after_authorization(app._middleware_list, _Recording(recorder, app))
    else:
        _insert_after_authorization(app._async_middleware_list, _AsyncRecording(recorder, app))
    return recorder


def _insert_after_authorization(chain: list[Any], middleware: Middleware | AsyncMiddleware) -> None:
    """Insert after the signature check, but before the filter of the bot's own messages, unlike `app.use`."""
    authorized = max(index for index, each in enumerate(chain) if isinstance(each, Authorization | AsyncAuthorization))
    chain.insert(authorized + 1, middleware)


class _LastListener:
    """Acknowledges recorded events that the author has no listener for. Slack would otherwise count them as failed."""

    def __init__(self, app: App | AsyncApp, attribute: str, acknowledge: Callable[[], Any]) -> None:
        self._app, self._attribute = app, attribute
        app.event(_ANY_RECORDED_EVENT)(acknowledge)
        self._listener = getattr(app, attribute)[-1]

    def keep_last(self) -> None:
        """Move the listener to the end, since Bolt runs only the first that matches."""
        listeners = getattr(self._app, self._attribute)
        if listeners[-1] is not self._listener:
            # A new list, because another request may be going through the old one.
            setattr(self._app, self._attribute, sorted(listeners, key=lambda each: each is self._listener))


class _Recording(Middleware):
    def __init__(self, recorder: Recorder, app: App) -> None:
        self._recorder = recorder
        self._fallback = _LastListener(app, "_listeners", lambda: None)

    def process(self, *, req: BoltRequest, resp: BoltResponse, next: Callable[[], BoltResponse]) -> BoltResponse:
        self._fallback.keep_last()
        with logging_failure(f"Event {req.body.get('event_id')} was not recorded"):
            if pending := self._recorder.record(req.context, req.body):
                pending.wait()
        return next()


class _AsyncRecording(AsyncMiddleware):
    def __init__(self, recorder: Recorder, app: AsyncApp) -> None:
        async def acknowledge() -> None:
            """Do nothing: Bolt acknowledges any event that has a listener."""

        self._recorder = recorder
        self._fallback = _LastListener(app, "_async_listeners", acknowledge)

    async def async_process(
        self, *, req: AsyncBoltRequest, resp: BoltResponse, next: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        self._fallback.keep_last()
        with logging_failure(f"Event {req.body.get('event_id')} was not recorded"):
            if pending := self._recorder.record(req.context, req.body):
                await pending.wait_async()
        return await next()
