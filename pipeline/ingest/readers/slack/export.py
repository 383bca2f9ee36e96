"""Reads the turns of a Slack export, as Slack or slackdump writes it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.export_files import ExportFile
from pipeline.ingest.readers.json_stream import convert_entries
from pipeline.ingest.readers.slack.message_files import (
    CHANNEL_LISTS,
    USER_LISTS,
    MessageFile,
    channels_at,
    listed_channels,
    message_files,
)
from pipeline.ingest.readers.slack.messages import Channel, MessageReader, User
from pipeline.records.errors import BadRecord, Notice
from pipeline.records.schemas import Deletion, TurnRecord, describe


def is_slack_export(files: list[ExportFile]) -> bool:
    return any(file.path.name in CHANNEL_LISTS or file.path.name in USER_LISTS for file in files)


def slack_turns(files: list[ExportFile], audiences: Audiences) -> Iterator[TurnRecord | Deletion | BadRecord | Notice]:
    in_lists, found = listed_channels(files), list(message_files(files))
    readable = [each for each in found if isinstance(each, MessageFile)]
    by_place = channels_at({each.place for each in readable}, in_lists)
    unlisted = {place.name for place, channel in by_place.items() if channel is None}
    named = {(channel.id, channel.name) for channel in in_lists.values()} | {(name, name) for name in unlisted}
    closed = yield from audiences.closed_among(named, unsaid=unlisted)
    yield from (each for each in found if isinstance(each, BadRecord))

    users: dict[str, User] = {}
    for user in listed_users(files):
        if isinstance(user, BadRecord):
            yield user
        else:
            users[user.id] = user

    # A private channel's name is hidden from those outside it, so a link to one does not reveal it.
    public = (channel for channel in in_lists.values() if channel.visibility == "public")
    reader = MessageReader(users, {each.id: each.name for each in public if each.name and each.id not in closed})
    for each in readable:
        channel = by_place[each.place] or Channel(each.place.name, each.place.name, "public")
        if channel.visibility == "public":
            channel = replace(channel, visibility=closed.get(channel.id, "public"))
        for thread in convert_entries(each.file, partial(_with_replies, reader, channel, each.file), each.array):
            yield from [thread] if isinstance(thread, BadRecord) else filter(None, thread)


def listed_users(files: list[ExportFile]) -> Iterator[User | BadRecord]:
    for file in files:
        if file.path.name in USER_LISTS:
            yield from convert_entries(file, User.model_validate)


def _with_replies(
    reader: MessageReader, channel: Channel, file: ExportFile, entry: dict[str, Any]
) -> list[TurnRecord | Deletion | BadRecord | None]:
    """Read an entry, and the replies that slackdump keeps inside it."""
    records: list[TurnRecord | Deletion | BadRecord | None] = [reader.read(channel, entry)]
    replies = entry.get("slackdump_thread_replies")
    for number, reply in enumerate(replies if isinstance(replies, list) else (), 1):
        try:
            if not isinstance(reply, dict):
                raise ValueError("is not a JSON object")
            records.append(reader.read(channel, reply))
        except ValueError as error:
            cause = describe(error) if isinstance(error, ValidationError) else str(error)
            records.append(BadRecord(file.label, None, f"reply {number} to {str(entry.get('ts'))[:60]!r}: {cause}"))
    return records
