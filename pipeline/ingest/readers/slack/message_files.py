"""Finds the files of a Slack export that hold messages, and the channel of each."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import PurePosixPath

from pipeline.ingest.readers.export_entry import ExportEntry
from pipeline.ingest.readers.export_files import ExportFile
from pipeline.ingest.readers.json_stream import UnreadableFile, convert_entries, members
from pipeline.ingest.readers.slack.messages import Channel
from pipeline.records.errors import BadRecord, InputError
from pipeline.text.cleaning import clean
from storage.rows import Visibility

CHANNEL_LISTS: dict[str, Visibility] = {
    "channels.json": "public",
    "groups.json": "private",
    "mpims.json": "dm",
    "dms.json": "dm",
}
USER_LISTS = ("org_users.json", "users.json")
_NOT_MESSAGES = {*CHANNEL_LISTS, *USER_LISTS, "canvas_in_the_conversation.json"}
_SAYING = {"text", "blocks", "attachments"}
_DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d.*\.json")
# slackdump saves what members uploaded as FILE_ID-NAME, in the folder of the channel.
_UPLOAD = re.compile(r"F[A-Z0-9]{6,}-")

ListedChannels = dict[tuple[PurePosixPath, str], Channel]
"""Channels by the folder of their list, and the name that the channel's own folder or file may have."""


class _ListEntry(ExportEntry):
    id: str
    name: str | None = None
    is_private: bool = False
    is_group: bool = False
    is_im: bool = False
    is_mpim: bool = False


@dataclass(frozen=True, slots=True)
class MessageFile:
    file: ExportFile
    place: PurePosixPath
    """A path that ends in the channel's name or id."""
    array: str | None = None
    """The key that the messages are under, if the file is not an array of them."""


def listed_channels(files: list[ExportFile]) -> ListedChannels:
    channels: ListedChannels = {}
    for file in files:
        if (visibility := CHANNEL_LISTS.get(file.path.name)) is None:
            continue
        for entry in convert_entries(file, _ListEntry.model_validate):
            if isinstance(entry, BadRecord):
                # Turns stored under a made-up channel id would be stored twice after the repair.
                raise InputError(f"{entry}. Without this list the channels' ids and audiences are unknown")
            is_hidden = (entry.is_private or entry.is_group) and visibility == "public"
            is_direct = entry.is_im or entry.is_mpim
            channel = Channel(entry.id, entry.name, "dm" if is_direct else "private" if is_hidden else visibility)
            for folder_name in filter(None, (entry.id, entry.name)):
                _note(channels, file.path.parent, unicodedata.normalize("NFC", clean(folder_name).strip()), channel)
    return channels


def message_files(files: list[ExportFile]) -> Iterator[MessageFile | BadRecord]:
    """Find Slack's day files and, by their content, the files in which other tools keep a whole channel."""
    roots = {file.path.parent for file in files if file.path.name in (*CHANNEL_LISTS, *USER_LISTS)}
    for file in files:
        name, folder = file.path.name, file.path.parent
        if _DAY_FILE.fullmatch(name) and folder.name:
            yield MessageFile(file, folder)
        elif {folder, folder.parent} & roots and name not in _NOT_MESSAGES and not _UPLOAD.match(name):
            try:
                if found := _by_content(file, folder / file.path.stem if folder in roots else folder):
                    yield found
            except UnreadableFile as error:
                yield error.bad_record


def channels_at(places: set[PurePosixPath], in_lists: ListedChannels) -> dict[PurePosixPath, Channel | None]:
    """Find each place's channel by its name, or else by that name in another width or case, as file systems keep it."""
    exact = {place: _nearest(place, place.name, in_lists) for place in places}
    taken = set(exact.values())
    others: ListedChannels = {}
    for (folder, name), channel in in_lists.items():
        if channel not in taken:
            _note(others, folder, _folded(name), channel)
    return {place: channel or _nearest(place, _folded(place.name), others) for place, channel in exact.items()}


def _by_content(file: ExportFile, place: PurePosixPath) -> MessageFile | None:
    with closing(members(file, "messages")) as top_level:
        for key, value in top_level:
            if key == "channel_id" and isinstance(value, str) and value.isalnum() and place.parent == file.path.parent:
                place = place.with_name(value)
            elif key in (None, "messages") and isinstance(value, dict) and "ts" in value and value.keys() & _SAYING:
                return MessageFile(file, place, key)
    return None


def _note(channels: ListedChannels, folder: PurePosixPath, name: str, channel: Channel) -> None:
    # Of two channels with one name, the narrower audience is the safe guess.
    if (folder, name) not in channels or channel.visibility != "public":
        channels[folder, name] = channel


def _nearest(place: PurePosixPath, name: str, in_lists: ListedChannels) -> Channel | None:
    """Look in the nearest list: in Enterprise Grid every workspace has its own #general."""
    return next((in_lists[above, name] for above in place.parents if (above, name) in in_lists), None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
