"""Reads whatever a user brings, as a stream of records. docs/reference/records.md describes the formats."""

import codecs
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from pipeline.ingest.readers import mem0, message_log
from pipeline.ingest.readers.audiences import Audiences
from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.discord.export import discord_turns, place_of
from pipeline.ingest.readers.entries import Entry, JsonFile
from pipeline.ingest.readers.export_files import ExportFile, folder_files, single_file, zip_files
from pipeline.ingest.readers.json_stream import UnreadableFile
from pipeline.ingest.readers.selection import Selection
from pipeline.ingest.readers.slack.export import is_slack_export, slack_turns
from pipeline.ingest.readers.spreadsheet.rows import table_in
from pipeline.ingest.readers.spreadsheet.turns import COLUMNS, Sheet
from pipeline.records.errors import BadRecord, InputError, Notice, refuse_utf16
from pipeline.records.limits import KIB
from pipeline.records.schemas import ClaimRecord, Deletion, TurnRecord, turn_or_deletion

TurnItems = Iterator[TurnRecord | Deletion | BadRecord | Notice]

_STDIN = Path("-")
_HEAD_BYTES = 64 * KIB
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_JSON_OPENING = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[\]{]|\Z)')
_LINE_WITH_A_RECORD = re.compile(rb'^[ \t]*\{[ \t]*"', re.MULTILINE)
_DISCORD_OPENING = re.compile(rb'\s*\{\s*"guild"\s*:\s*\{')
_TURN_FORMATS = (
    "JSON Lines, CSV with a header (id, channel, author, ts, text), a message log, a Slack export (ZIP or folder) or "
    "DiscordChatExporter JSON"
)


class FileClaim(NamedTuple):
    """A claim with its place, by which it is named if it is refused when it is stored."""

    entry: Entry
    record: ClaimRecord


def read_turns(
    path: Path,
    audiences: Audiences | None = None,
    defaults: Defaults | None = None,
    selection: Selection | None = None,
) -> TurnItems:
    """Read turns in any format (`-` is standard input). With a selection, input that gives no turns is refused.

    An InputError comes before the first record.
    """
    defaults = defaults or Defaults()
    with _refusing_unreadable(path), _rereadable(path) as file:
        read = partial(_turns, path, file, audiences or Audiences(), defaults)
        yield from selection.of(read, file.label) if selection else read()
    yield from defaults.notices()


def read_claims(path: Path, defaults: Defaults | None = None) -> Iterator[FileClaim | BadRecord | Notice]:
    """Read ready-made claims, or mem0's memories (`-` is standard input). Input that gives none is refused."""
    defaults, is_empty = defaults or Defaults(), True
    with _refusing_unreadable(path), _rereadable(path) as file:
        for item in _claims(file, defaults):
            is_empty = is_empty and isinstance(item, Notice)
            yield item
        if is_empty:
            raise InputError(f"{file.label} holds no claims")
    yield from defaults.notices()


def _turns(path: Path, file: ExportFile, audiences: Audiences, defaults: Defaults) -> TurnItems:
    if path.is_dir():
        yield from _export_turns(folder_files(path), audiences, path)
    elif path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise InputError(f'{file.label} is a workbook; save its sheet as "CSV UTF-8"')
    elif (head := _head(file)).startswith(_ZIP_SIGNATURES):
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            yield from _export_turns(zip_files(archive, path), audiences, path)
    elif not _JSON_OPENING.match(head) and (table := table_in(file, COLUMNS)):
        yield from _with_audiences(Sheet(table, defaults).turns, audiences)
    elif _is_discord_file(file, head):
        yield from discord_turns([file], audiences, file.label)
    else:
        source = _json_file(file, (message_log.MESSAGES,), _TURN_FORMATS)
        if message_log.is_log(first := source.first()):
            yield from message_log.log_turns(source, audiences, defaults, _saved_at(file))
        elif source.array and first:
            raise InputError(f"{file.label} is not {_TURN_FORMATS}")
        else:
            yield from _with_audiences(partial(_turn_records, source), audiences)


def _claims(file: ExportFile, defaults: Defaults) -> Iterator[FileClaim | BadRecord | Notice]:
    source = _json_file(file, mem0.LISTS, "JSON Lines, or JSON from mem0's get_all")
    if source.array or mem0.is_mem0(source.first()):
        for item in mem0.mem0_claims(source, defaults):
            yield FileClaim(*item) if isinstance(item, tuple) else item
        return
    for entry in source.entries():
        if isinstance(entry, BadRecord):
            yield entry
        else:
            claim = entry.converted(ClaimRecord.model_validate)
            yield claim if isinstance(claim, BadRecord) else FileClaim(entry, claim)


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


@contextmanager
def _rereadable(path: Path) -> Iterator[ExportFile]:
    """Give the input as a file that can be read in several passes. A pipe is copied to one that has no name."""
    if path != _STDIN and (path.is_file() or path.is_dir()):
        yield single_file(path)
        return
    with tempfile.TemporaryFile() as copy:
        with nullcontext(sys.stdin.buffer) if path == _STDIN else path.open("rb") as stream:
            shutil.copyfileobj(stream, copy)
        copy.flush()

        # The streams share one position, so a pass must be over or given up before the next begins.
        def reopened() -> IO[bytes]:
            os.lseek(copy.fileno(), 0, os.SEEK_SET)
            return open(copy.fileno(), "rb", closefd=False)

        label = "standard input" if path == _STDIN else single_file(path).label
        yield ExportFile(PurePosixPath(path.name), label, reopened)


def _head(file: ExportFile) -> bytes:
    with file.open() as stream:
        return stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)


def _saved_at(file: ExportFile) -> datetime:
    with file.open() as stream:
        return datetime.fromtimestamp(os.fstat(stream.fileno()).st_mtime, UTC)


def _is_discord_file(file: ExportFile, head: bytes) -> bool:
    try:
        return place_of(file) is not None
    except UnreadableFile:
        # Turns may carry a "guild" of their own, but a damaged export deserves its own message.
        return file.path.suffix.lower() not in _JSON_LINES_SUFFIXES and _DISCORD_OPENING.match(head) is not None


def _json_file(file: ExportFile, arrays: tuple[str, ...], expected: str) -> JsonFile:
    """Refuse another format with one message, where reading it would give one for every line."""
    refuse_utf16(head := _head(file), file.label)
    is_named_so = file.path.suffix.lower() in _JSON_LINES_SUFFIXES
    if not (is_named_so or _JSON_OPENING.match(head) or _LINE_WITH_A_RECORD.search(head)):
        raise InputError(f"{file.label} is not {expected}")
    return JsonFile.of(file, arrays)


def _export_turns(files: list[ExportFile], audiences: Audiences, path: Path) -> TurnItems:
    return slack_turns(files, audiences) if is_slack_export(files) else discord_turns(files, audiences, str(path))


def _turn_records(source: JsonFile) -> TurnItems:
    return (each.converted(turn_or_deletion) if isinstance(each, Entry) else each for each in source.entries())


def _with_audiences(read: Callable[[], TurnItems], audiences: Audiences) -> TurnItems:
    """Close the channels that the flags name. The names are checked in a first pass."""
    if not (audiences.private or audiences.public):
        yield from read()
        return
    records = (item for item in read() if isinstance(item, TurnRecord | Deletion))
    channels = {(each.channel, each.channel_name if isinstance(each, TurnRecord) else None) for each in records}
    closed = yield from audiences.closed_among(channels)
    for item in read():
        if isinstance(item, TurnRecord) and item.channel in closed and item.visibility != "dm":
            item.visibility = "private"
        yield item
