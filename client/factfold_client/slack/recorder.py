"""Hands each Slack event to its workspace's client."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import wait
from dataclasses import dataclass, replace
from typing import Generic, TypeVar
from weakref import WeakSet

from slack_bolt.context.base_context import BaseContext

from factfold_client.client import Client, by_tenant
from factfold_client.errors import log, logging_failure
from factfold_client.open_reads import OpenReads
from factfold_client.place import DEFAULT_BUDGET, Place
from factfold_client.records import Context, Json, Visibility
from factfold_client.slack.directory import UNKNOWN, Directory, Lookup, has_guests, result_so_far, workspace_of
from factfold_client.slack.turns import all_words, ids_to_look_up, is_speech, question_in, turn_of

EVENTS = ("message", "channel_deleted", "group_deleted")

_VISIBILITIES: dict[str, Visibility] = {
    "channel": "public",
    "group": "private",
    "im": "dm",
    "mpim": "dm",
    "app_home": "dm",
}
_GUEST_STATUS_SECONDS = 60

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Pending(Generic[T]):
    """Work that is better done after some lookups, and is done in any case."""

    lookups: Collection[Lookup]
    patience: float
    finish: Callable[[], T]

    def wait(self) -> T:
        wait(self.lookups, self.patience)
        return self.finish()

    async def wait_async(self) -> T:
        try:
            if running := [asyncio.wrap_future(each) for each in self.lookups if not each.done()]:
                await asyncio.wait(running, timeout=self.patience)
        finally:
            result = self.finish()
        return result


class Recorder:
    def __init__(
        self, workspaces: Client | Mapping[str, Client] | Callable[[str], Client | None], lookup_timeout: float
    ) -> None:
        # An organisation-wide installation is one tenant, whose workspaces may be closed to each other.
        self._confines_organisations = isinstance(workspaces, Client)
        self._for_workspace = by_tenant(workspaces)
        self._listed: Collection[str] = workspaces if isinstance(workspaces, Mapping) else ()
        self._seen: set[str] = set()
        self._lookup_timeout = lookup_timeout
        self._directory = Directory()
        self._reads = OpenReads()
        self._reported_public: WeakSet[Lookup] = WeakSet()

    def place_of(self, context: BaseContext, payload: Json) -> Place | None:
        """Return the place of a listener's `context` and `payload`, or None where nothing is recorded."""
        return self._place(context, payload).wait()

    async def async_place_of(self, context: BaseContext, payload: Json) -> Place | None:
        return await self._place(context, payload).wait_async()

    def recall(self, context: BaseContext, body: Json, budget: int = DEFAULT_BUDGET) -> Context | None:
        """Return the memory for a reply to a listener's message or mention. Raises FactfoldError.

        It is None where nothing is recorded, and where another organisation would read the reply.
        """
        event = body["event"]
        if body.get("is_ext_shared_channel") or not (place := self.place_of(context, event)):
            return None
        # All who are here read the reply. A DM's id starts with D, and it has no other readers.
        if not (place.for_guest or place.channel.startswith("D")):
            place = replace(place, for_guest=has_guests(context, place.channel))
        lookups = {each: self._directory.look_up(context, each) for each in ids_to_look_up(event, place.channel)}
        wait(lookups.values(), self._lookup_timeout)
        listings = {each: result_so_far(lookup) for each, lookup in lookups.items()}
        block = place.recall(question_in(event, listings, context.bot_user_id), event["user"], event["ts"], budget)
        return self._reads.note(place, event["ts"], block)

    async def async_recall(self, context: BaseContext, body: Json, budget: int = DEFAULT_BUDGET) -> Context | None:
        return await asyncio.to_thread(self.recall, context, body, budget)

    def record(self, context: BaseContext, body: Json) -> Pending[object] | None:
        """Spool an event at once if it needs no lookup, and else return the work that is pending."""
        event = body.get("event") or {}
        if deleted := _deleted_message(event):
            return self._deletion(context, event["channel"], deleted, is_shared=bool(body.get("is_ext_shared_channel")))
        if event.get("type") not in EVENTS or not (memory := self._memory(context)):
            return None
        channel, ts = event["channel"], event.get("ts")
        match event.get("subtype") if event["type"] == "message" else "deleted":
            case "deleted":
                return self._channel_deletion(context, memory, channel)
            case "message_changed" if _is_edit(event):
                # The event's own time tells apart two edits within a second; `edited.ts` may not.
                return self._turn(context, memory, event, event["message"] | {"edited": {"ts": ts}})
            case "channel_convert_to_private" | "channel_convert_to_public" as subtype:
                memory.update_channel(channel, visibility="public" if subtype.endswith("public") else "private", ts=ts)
                self._directory.look_up(context, channel, max_age=0)
            case "channel_name" | "group_name":
                memory.update_channel(channel, visibility=_visibility(event), name=event.get("name"), ts=ts)
                self._directory.look_up(context, channel, max_age=0)
            case "channel_archive" | "group_archive":
                memory.end_thread(channel)
            case _ if is_speech(event) and all_words(event).strip():
                return self._turn(context, memory, event, event)
        return None

    def _memory(self, context: BaseContext) -> Client | None:
        # Where the app is installed. In a shared channel the event's own `team` is the speaker's.
        workspace = workspace_of(context)
        if not workspace:
            return None
        self._seen.add(workspace)
        return self._for_workspace(workspace)

    def _turn(self, context: BaseContext, memory: Client, event: Json, message: Json) -> Pending[object]:
        channel = event["channel"]
        lookups = {each: self._directory.look_up(context, each) for each in ids_to_look_up(message, channel)}

        def enqueue() -> None:
            listings = {each: result_so_far(lookup) for each, lookup in lookups.items()}
            listed = listings[channel].visibility
            if not (visibility := _visibility(event) or listed):
                log.warning("Message %s was not recorded: Slack does not say who can read %s", message["ts"], channel)
                return
            # A turn opens no channel, and the bot may have missed the notice. Once for each lookup is enough.
            is_due = _visibility(event) == listed == "public" and lookups[channel] not in self._reported_public
            if is_due and memory.update_channel(channel, visibility="public", ts=event["ts"]):
                self._reported_public.add(lookups[channel])
            turn = turn_of(message, channel, visibility, listings)
            memory.enqueue(self._reads.attached(turn) if turn["author"] == context.bot_user_id else turn)

        return Pending(lookups.values(), self._lookup_timeout, enqueue)

    def _deletion(self, context: BaseContext, channel: str, message: str, *, is_shared: bool) -> Pending[object]:
        """Delete a message here, and in every workspace that may hold it.

        Slack sends an event of a shared channel once, under any one installation. No other message has these ids.
        """
        if memory := self._memory(context):
            memory.delete(channel, message)
        lookup = self._directory.look_up(context, channel)

        def delete_elsewhere() -> None:
            found = result_so_far(lookup)
            if is_shared or found is UNKNOWN or found.shared_with is not None:
                for workspace in {*self._listed, *self._seen, *(found.shared_with or ())} - {workspace_of(context)}:
                    with logging_failure(f"A deletion did not reach {workspace}"):
                        if other := self._for_workspace(workspace):
                            other.delete(channel, message)

        return Pending([lookup], self._lookup_timeout, delete_elsewhere)

    def _channel_deletion(self, context: BaseContext, memory: Client, channel: str) -> Pending[object]:
        lookup = self._directory.look_up(context, channel, max_age=0)

        def delete() -> None:
            # Erasure cannot be undone, so a channel that Slack still shows is only closed.
            if result_so_far(lookup).visibility:
                memory.update_channel(channel, visibility="private")
            else:
                memory.delete_channel(channel)

        return Pending([lookup], self._lookup_timeout, delete)

    def _place(self, context: BaseContext, payload: Json) -> Pending[Place | None]:
        memory, channel, thread = self._memory(context), context.channel_id, payload.get("thread_ts")
        if not memory or not channel:
            return Pending([], 0, lambda: None)
        stated = "dm" if channel.startswith("D") else _visibility(payload)
        # A command or a mention does not say who can read its channel, and a stale answer could publish a claim.
        room = None if stated else self._directory.look_up(context, channel, max_age=0)
        user = context.user_id
        asker = self._directory.look_up(context, user, max_age=_GUEST_STATUS_SECONDS) if user else None
        is_confined = self._confines_organisations and bool(context.is_enterprise_install)

        def place() -> Place:
            found, for_guest = result_so_far(room), is_confined or not result_so_far(asker).is_full_member
            return Place(memory, channel, stated or found.visibility or "unknown", thread, found.name, for_guest)

        return Pending([each for each in (room, asker) if each], 2 * self._lookup_timeout, place)


def _visibility(event: Json) -> Visibility | None:
    return _VISIBILITIES.get(event.get("channel_type", ""))


def _deleted_message(event: Json) -> str | None:
    match event:
        case {"type": "message", "subtype": "message_deleted", "deleted_ts": ts}:
            return str(ts)
        case {"type": "message", "subtype": "message_changed", "message": {"subtype": "tombstone", "ts": ts}}:
            return str(ts)
    return None


def _is_edit(event: Json) -> bool:
    """Whether a message's words changed. Slack also reports a link preview or a new reply as a change."""
    message, previous = event["message"], event.get("previous_message")
    return is_speech(message) and (all_words(previous) != all_words(message) if previous else "edited" in message)
