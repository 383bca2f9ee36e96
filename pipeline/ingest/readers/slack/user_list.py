"""Reads the titles and time zones in a Slack export's user list."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from pipeline.ingest.readers.export_files import ExportFile
from pipeline.ingest.readers.json_stream import convert_entries
from pipeline.ingest.readers.slack.export import listed_users
from pipeline.ingest.readers.slack.message_files import MessageFile, message_files
from pipeline.ingest.readers.slack.messages import SLACKBOT, User
from pipeline.records.times import claim_time
from pipeline.text.zones import timezone_names


@dataclass(frozen=True, slots=True)
class ListEntry:
    person: str
    key: str
    value: str
    """Empty if the list gives none, or the account is deactivated."""
    at: datetime


def list_entries(files: list[ExportFile]) -> Iterator[ListEntry]:
    """Yield what the list says of each member, dated by the profile's last change or else the export's last message."""
    end_of_export = cache(lambda: max(_message_times(files), default=None))
    # Bad entries were named when the turns were read.
    for user in {each.id: each for each in listed_users(files) if isinstance(each, User)}.values():
        # Someone who was invited and never came has the settings that Slack made up.
        if user.is_bot or user.id == SLACKBOT or user.is_invited_user:
            continue
        if at := _time(user.updated) or end_of_export():
            zone = user.tz if user.tz and user.tz in timezone_names() else ""
            for key, value in (("job_title", user.profile.title.strip()), ("timezone", zone)):
                yield ListEntry(user.id, key, "" if user.deleted else value, at)


def _message_times(files: list[ExportFile]) -> Iterator[datetime]:
    for each in message_files(files):
        if isinstance(each, MessageFile):
            times = convert_entries(each.file, lambda entry: _time(entry.get("ts")), each.array)
            yield from (time for time in times if isinstance(time, datetime))


def _time(value: object) -> datetime | None:
    with suppress(ValueError):
        return claim_time(value) if value else None
    return None
