"""Reads whatever a user brings, as a stream of records. docs/reference/records.md describes the formats."""

import codecs
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple

from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.discord.export import discord_turns, place_of
from pipeline.ingest.readers.export_files import ExportFile, folder_files, single_file, zip_files
from pipeline.ingest.readers.json_stream import UnreadableFile
from pipeline.ingest.readers.slack.export import is_slack_export, slack_turns
from pipeline.records.errors import BadRecord, InputError, Notice, refuse_utf16
from pipeline.records.json_lines import numbered_records, read_records
from pipeline.records.limits import KIB
from pipeline.records.schemas import ClaimRecord, Deletion, TurnRecord, turn_or_deletion
from pipeline.text.cleaning import clean

TurnItems = Iterator[TurnRecord | Deletion | BadRecord | Notice]

_STDIN = Path("-")
_HEAD_BYTES = 64 * KIB
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_LINE_WITH_A_RECORD = re.compile(rb'^[ \t]*\{[ \t]*"', re.MULTILINE)
_DISCORD_OPENING = re.compile(rb'\s*\{\s*"guild"\s*:\s*\{')


class FileClaim(NamedTuple):
    """A claim with its place, by which it is named if it is refused when it is stored."""

    record: ClaimRecord
    file: str
    line: int


def read_turns(path: Path, audiences: Audiences | None = None) -> TurnItems:
    """Read JSON Lines (`-` is standard input), a Slack export or DiscordChatExporter JSON.

    An InputError comes before the first record.
    """
    audiences = audiences or Audiences()
    with _refusing_unreadable(path):
        if path == _STDIN or not (path.is_file() or path.is_dir()):
            yield from _json_lines_turns(path, audiences)
        elif path.is_dir():
            yield from _export_turns(folder_files(path), audiences, path)
        elif (head := _head(path)).startswith(_ZIP_SIGNATURES):
            with zipfile.ZipFile(path) as archive:
                yield from _export_turns(zip_files(archive, path), audiences, path)
        elif _is_discord_file(path, head):
            yield from discord_turns([single_file(path)], audiences, str(path))
        else:
            _require_json_lines(path, head, "JSON Lines, a Slack export (ZIP or folder) or DiscordChatExporter JSON")
            yield from _json_lines_turns(path, audiences)


def read_claims(path: Path) -> Iterator[FileClaim | BadRecord]:
    """Read ready-made claims from JSON Lines (`-` is standard input)."""
    with _refusing_unreadable(path), _open(path) as stream:
        if path != _STDIN and path.is_file():
            _require_json_lines(path, _head(path), "JSON Lines")
        for each in numbered_records(stream, _label(path), ClaimRecord.model_validate):
            yield each if isinstance(each, BadRecord) else FileClaim(each[1], _label(path), each[0])


@contextmanager
def _refusing_unreadable(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is a damaged or incomplete ZIP file ({error}); download it again") from None


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if path == _STDIN else path.open("rb")


def _label(path: Path) -> str:
    return "standard input" if path == _STDIN else clean(str(path))


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    refuse_utf16(head, str(path))
    return head.removeprefix(codecs.BOM_UTF8)


def _is_discord_file(path: Path, head: bytes) -> bool:
    try:
        return place_of(single_file(path)) is not None
    except UnreadableFile:
        # Turns may carry a "guild" of their own, but a damaged export deserves its own message.
        return path.suffix.lower() not in _JSON_LINES_SUFFIXES and _DISCORD_OPENING.match(head) is not None


def _require_json_lines(path: Path, head: bytes, expected: str) -> None:
    """Refuse another format with one message, where reading it would give one for every line."""
    head = head.strip()
    if path.suffix.lower() in _JSON_LINES_SUFFIXES or not head:
        return
    if head.startswith(b"["):
        raise InputError(f"{path} is a JSON array, not {expected}. jq -c '.[]' turns an array into JSON Lines")
    if head.partition(b"\n")[0].strip() == b"{":
        raise InputError(f"{path} is indented JSON, not {expected}. jq -c . puts each record on one line")
    if not _LINE_WITH_A_RECORD.search(head):
        raise InputError(f"{path} is not {expected}")


def _export_turns(files: list[ExportFile], audiences: Audiences, path: Path) -> TurnItems:
    return slack_turns(files, audiences) if is_slack_export(files) else discord_turns(files, audiences, str(path))


def _json_lines_turns(path: Path, audiences: Audiences) -> TurnItems:
    label = _label(path)
    with ExitStack() as stack:
        stream = stack.enter_context(_open(path))
        if not (audiences.private or audiences.public):
            yield from read_records(stream, label, turn_or_deletion)
            return
        # The names are checked in a first pass, and a pipe can be read only once.
        if not stream.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            stream = copy
        start = stream.tell()
        turns = (item for item in read_records(stream, label, turn_or_deletion) if not isinstance(item, BadRecord))
        channels = {(turn.channel, turn.channel_name if isinstance(turn, TurnRecord) else None) for turn in turns}
        closed = yield from audiences.closed_among(channels)
        stream.seek(start)
        for item in read_records(stream, label, turn_or_deletion):
            if isinstance(item, TurnRecord) and item.channel in closed and item.visibility != "dm":
                item.visibility = "private"
            yield item
