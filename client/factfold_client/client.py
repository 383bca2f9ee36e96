"""The client: writes go through the spool, reads straight to the server."""

import asyncio
import copy
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, Self, TypeVar, cast
from weakref import WeakValueDictionary

from platformdirs import user_state_path

from factfold_client.api import ALL_TENANTS_PREFIX, Parameter, credentials, tenant_name
from factfold_client.entries import Receipt, Route, Tenant
from factfold_client.errors import FactfoldError, Problem, Reporter, StillQueued
from factfold_client.link import Link
from factfold_client.records import (
    Claim,
    Context,
    Digest,
    Fact,
    Json,
    Kind,
    Member,
    Result,
    StoredTurn,
    Time,
    Turn,
    Visibility,
)

_LONGEST_QUESTION = 2000


class Client:
    """One tenant's memory, or through `for_tenant` that of many. Safe to share between threads and event loops.

    `enqueue`, `delete`, `end_thread`, `delete_thread`, `update_channel` and `delete_channel` never wait, and return
    False only if the spool is full, which it never is for a deletion or a closing. The other methods wait, and `aio`
    has them as coroutines.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        spool: str | os.PathLike[str] | Literal[False] | None = None,
        max_spool_bytes: int = 2**30,
        previous_tokens: Sequence[str] | None = None,
        timeout: float = 10,
        on_problem: Callable[[Problem], object] | None = None,
    ) -> None:
        # A client that is given another tenant's token must not inherit this one's records.
        if token is None and previous_tokens is None:
            previous_tokens = os.environ.get("FACTFOLD_PREVIOUS_TOKENS", "").replace(",", " ").split()
        url, token = credentials(url, token)
        root = spool or os.environ.get("FACTFOLD_SPOOL") or user_state_path("factfold-client")
        folder = None if spool is False else Path(root).expanduser().absolute()
        self._link = Link(url, token, previous_tokens or (), folder, max_spool_bytes, timeout, Reporter(on_problem))
        self._tenant: Tenant = None
        self._named: WeakValueDictionary[str, Client] = WeakValueDictionary()
        self.aio = AsyncMethods(self)

    @property
    def serves_all_tenants(self) -> bool:
        """Whether the token is for all tenants and none is named yet, so that calls must go through `for_tenant`."""
        return self._tenant is None and self._link.token.startswith(ALL_TENANTS_PREFIX)

    def for_tenant(self, tenant: str | int) -> "Client":
        """Return this client with a tenant named. It shares the thread, the spool and the connections."""
        name = tenant_name(tenant)
        if known := self._named.get(name):
            return known
        named = copy.copy(self)
        named._tenant, named.aio = name, AsyncMethods(named)
        return self._named.setdefault(name, named)

    def enqueue(self, turn: Turn) -> bool:
        """Record a message, or with `edited_ts` its revision."""
        return self._append("turns", cast(Json, turn))

    def delete(self, channel: str, ids: str | Iterable[str]) -> bool:
        """Delete messages, and undo what they caused."""
        records = [
            {"channel": channel, "id": each, "deleted": True} for each in ([ids] if isinstance(ids, str) else ids)
        ]
        kept = [self._append("turns", record) for record in records]
        return all(kept)

    def end_thread(self, channel: str, thread: str | None = None) -> bool:
        """Have a thread, or else the channel's conversation, read now and not after a silence."""
        return self._append("threads", {"channel": channel, "thread": thread})

    def delete_thread(self, channel: str, thread: str) -> bool:
        """Delete a thread's replies."""
        return self._append("threads", {"channel": channel, "thread": thread, "deleted": True})

    def update_channel(
        self, channel: str, *, visibility: Visibility | None = None, name: str | None = None, ts: Time | None = None
    ) -> bool:
        """Rename, close or open a channel. A turn or a claim can close one too, but only this opens one."""
        record = {"channel": channel, "ts": ts or datetime.now(UTC), "visibility": visibility, "channel_name": name}
        return self._append("channels", record)

    def delete_channel(self, channel: str) -> bool:
        """Erase a channel's turns, and all that came of them."""
        return self._append("channels", {"channel": channel, "deleted": True})

    def remember(self, claim: Claim) -> bool:
        """Store and fold a ready-made claim. False if it was there already, or its person or channel is left out."""
        return bool(self._queue_and_wait("claims", dict(claim))["stored"])

    def forget(self, person: str, key: str, value: str | None = None, *, channel: str | None = None) -> int:
        return self._forget(person, key=key, value=value, channel=channel)

    def forget_fact(self, person: str, fact: str, *, channel: str | None = None) -> int:
        return self._forget(person, fact=fact, channel=channel)

    def forget_everything(self, person: str) -> int:
        return self._forget(person, everything=True)

    def opt_out(self, person: str) -> None:
        """Erase a person, and record nothing more of them."""
        self._queue_and_wait("member/opt-out", {"person": person})

    def opt_in(self, person: str) -> None:
        self._queue_and_wait("member/opt-in", {"person": person})

    def facts(
        self,
        *,
        subject: str | None = None,
        channel: str | None = None,
        as_of: Time | None = None,
        known_at: Time | None = None,
        history: bool = False,
        key: str | None = None,
        value: str | None = None,
    ) -> list[Fact]:
        """List the facts in public memory, and in that of the `channel` that the reader speaks in."""
        what: Json = {"subject": subject, "key": key, "value": value}
        when: Json = {"as_of": as_of, "known_at": known_at, "history": history}
        return cast(list[Fact], self._get("/v1/facts", channel=channel, **what, **when)["facts"])

    def catalogue(self) -> list[Json]:
        """List the tenant's keys, each with its `aliases` and `cardinality`."""
        return cast(list[Json], self._get("/v1/keys")["keys"])

    def conflicts(self, *, subject: str | None = None, channel: str | None = None, open: bool = False) -> list[Json]:
        answer = self._get("/v1/conflicts", subject=subject, channel=channel, open=open)
        return cast(list[Json], answer["conflicts"])

    def search(
        self,
        text: str,
        *,
        subject: str | None = None,
        channel: str | None = None,
        limit: int = 10,
        kinds: Sequence[Kind] | None = None,
        history: bool = False,
        known_at: Time | None = None,
        rerank: bool = False,
        since: Time | None = None,
        until: Time | None = None,
        said_in: str | None = None,
    ) -> list[Result]:
        """Search memory, and return the best results first."""
        where: Json = {"subject": subject, "channel": channel, "said_in": said_in, "kind": kinds and list(kinds)}
        when: Json = {"since": since, "until": until, "known_at": known_at, "history": history}
        answer = self._get("/v1/search", text=text, limit=limit, rerank=rerank, **where, **when)
        return cast(list[Result], answer["results"])

    def context(
        self,
        text: str,
        budget: int,
        *,
        subject: str | None = None,
        channel: str | None = None,
        speaker: str | None = None,
        asking: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        said_in: str | None = None,
        known_at: Time | None = None,
    ) -> Context:
        """A block for a prompt that answers `text`, within `budget` tokens.

        `speaker` is the person who is answered, and `asking` the id of their turn. `channel` is the audience, and
        `said_in` keeps the block to what was said in one channel.
        """
        who: Json = {"subject": subject, "speaker": speaker, "asking": asking, "channel": channel, "said_in": said_in}
        when: Json = {"since": since, "until": until, "known_at": known_at}
        answer = self._get("/v1/context", text=text[:_LONGEST_QUESTION], budget=budget, **who, **when)
        return cast(Context, answer)

    def turns(
        self,
        *,
        channel: str | None = None,
        thread: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
    ) -> list[StoredTurn]:
        """List the turns of a channel or one of its threads, or those of every public channel."""
        answer = self._get("/v1/turns", channel=channel, thread=thread, since=since, until=until)
        return cast(list[StoredTurn], answer["turns"])

    def who(self, topic: str, *, channel: str | None = None, limit: int | None = None) -> list[Member]:
        """List the members who know about a topic, best first."""
        return cast(list[Member], self._get("/v1/who", topic=topic, channel=channel, limit=limit)["members"])

    def digest(self, since: Time, *, until: Time | None = None, channel: str | None = None) -> Digest:
        """Say what happened, was decided and is still open in a span of time."""
        return cast(Digest, self._get("/v1/digest", since=since, until=until, channel=channel))

    def episodes(
        self, *, since: Time | None = None, until: Time | None = None, channel: str | None = None
    ) -> list[Json]:
        """List the summaries of conversations."""
        answer = self._get("/v1/episodes", since=since, until=until, channel=channel)
        return cast(list[Json], answer["episodes"])

    def profile(self, subject: str, *, channel: str | None = None) -> str:
        return str(self._get("/v1/profile", subject=subject, channel=channel)["text"])

    def lessons(self, *, channel: str | None = None) -> list[Json]:
        """List the approved lessons, each with its Markdown `skill`."""
        return cast(list[Json], self._get("/v1/lessons", channel=channel)["lessons"])

    def stale(self, *, subject: str | None = None, channel: str | None = None) -> list[Fact]:
        """Facts that are worth asking about again."""
        return cast(list[Fact], self._get("/v1/stale", subject=subject, channel=channel)["facts"])

    def events(self, cursor: str | None = None, *, channel: str | None = None, limit: int | None = None) -> Json:
        """Read the `events` after a cursor, with the next `cursor` and whether there are `more`."""
        return self._get("/v1/events", cursor=cursor, channel=channel, limit=limit)

    def export(self, person: str) -> Json:
        """What the server holds of a person."""
        return self._get("/v1/member/export", person=person)

    @property
    def pending_bytes(self) -> int:
        return self._link.here.spool.pending_bytes(None if self._tenant is None else [self._tenant])

    @property
    def spool_path(self) -> Path | None:
        folder = self._link.here.spool.folder
        return folder.path if folder else None

    def flush(self, timeout: float | None = 10) -> bool:
        """Wait for what is queued so far, and return whether all of it was stored or refused in time."""
        if self._tenant is None:
            return self._link.flush(timeout)
        self._link.here.sender.hurry(self._tenant)
        return self._link.here.spool.wait_until_settled(timeout, [self._tenant])

    def close(self, timeout: float = 5) -> bool:
        """Flush and stop. What is left stays in the spool for the next client with this token.

        With a tenant named it only flushes that tenant, since the others go on.
        """
        return self._link.close(timeout) if self._tenant is None else self.flush(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aio.close()

    def _forget(self, person: str, **what: object) -> int:
        return int(self._queue_and_wait("member/forget", {"person": person, **what})["forgotten"])

    def _queue_and_wait(self, route: Route, record: Json) -> Json:
        """Send a request through the spool and wait, so that it neither overtakes a turn nor is lost in an outage."""
        receipt = Receipt()
        if not self._append(route, record, receipt):
            raise FactfoldError("The spool is full")
        self._link.here.sender.hurry(self._tenant)
        try:
            return receipt.result(self._link.timeout)
        except TimeoutError:
            if receipt.cancel():
                raise StillQueued("The server has not answered yet. The request is queued") from None
            return receipt.result()

    def _append(self, route: Route, record: Json, receipt: Receipt | None = None) -> bool:
        return self._link.here.spool.append(self._addressee(), route, record, receipt)

    def _get(self, path: str, **parameters: Parameter) -> Json:
        return self._link.here.api.get(self._addressee(), path, **parameters)

    def _addressee(self) -> Tenant:
        if self.serves_all_tenants:
            raise ValueError("This token is for all tenants, so name one: client.for_tenant(NAME)")
        return self._tenant


Id = TypeVar("Id", str, int)


def by_tenant(clients: Client | Mapping[Id, Client] | Callable[[Id], Client | None]) -> Callable[[Id], Client | None]:
    """Return the function by which an adapter finds the client of each server or workspace."""
    if isinstance(clients, Mapping):
        if any(each.serves_all_tenants for each in clients.values()):
            raise ValueError("This token is for all tenants, so pass the client itself, or map ids to for_tenant(NAME)")
        return clients.get
    if not isinstance(clients, Client):
        return clients
    if not clients.serves_all_tenants:
        raise ValueError("Pass a mapping of ids to clients, or use a token from `factfold token create --all-tenants`")
    return clients.for_tenant


P = ParamSpec("P")
R = TypeVar("R")


def _in_thread(
    method: Callable[Concatenate[Client, P], R],
) -> Callable[Concatenate["AsyncMethods", P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: "AsyncMethods", /, *arguments: P.args, **options: P.kwargs) -> R:
        work = partial(method, self._client, *arguments, **options)
        threads = None if self._client._link.is_closed else self._client._link.here.threads
        return await asyncio.get_running_loop().run_in_executor(threads, work)

    return call


class AsyncMethods:
    """The methods of `Client` that wait, as coroutines with the same signatures."""

    def __init__(self, client: Client) -> None:
        self._client = client

    remember = _in_thread(Client.remember)
    forget = _in_thread(Client.forget)
    forget_fact = _in_thread(Client.forget_fact)
    forget_everything = _in_thread(Client.forget_everything)
    opt_out = _in_thread(Client.opt_out)
    opt_in = _in_thread(Client.opt_in)
    facts = _in_thread(Client.facts)
    catalogue = _in_thread(Client.catalogue)
    conflicts = _in_thread(Client.conflicts)
    search = _in_thread(Client.search)
    context = _in_thread(Client.context)
    turns = _in_thread(Client.turns)
    who = _in_thread(Client.who)
    digest = _in_thread(Client.digest)
    episodes = _in_thread(Client.episodes)
    profile = _in_thread(Client.profile)
    lessons = _in_thread(Client.lessons)
    stale = _in_thread(Client.stale)
    events = _in_thread(Client.events)
    export = _in_thread(Client.export)
    flush = _in_thread(Client.flush)
    close = _in_thread(Client.close)
