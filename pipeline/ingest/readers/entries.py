"""Streams the entries of a JSON file, whether it is JSON Lines or one document."""

import codecs
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, NamedTuple, TypeVar

from pydantic import ValidationError

from pipeline.ingest.readers.export_files import ExportFile
from pipeline.ingest.readers.json_stream import ARRAY_START, UnreadableFile, members
from pipeline.records.errors import BadRecord, InputError
from pipeline.records.json_lines import read_lines
from pipeline.records.limits import KIB
from pipeline.records.schemas import describe

Record = TypeVar("Record")

_LINE_END_BYTES = 64 * KIB


class Entry(NamedTuple):
    """A JSON value or a row, with its place in its file."""

    fields: Any
    file: str
    line: int | None
    place: str = ""
    """Where it is within its line or document, as the opening of a cause."""

    def bad(self, error: ValueError | str) -> BadRecord:
        cause = describe(error) if isinstance(error, ValidationError) else str(error)
        return BadRecord(self.file, self.line, self.place + cause)

    def converted(self, convert: Callable[[Any], Record]) -> Record | BadRecord:
        try:
            return convert(self.fields)
        except ValueError as error:
            return self.bad(error)

    def within(self, items: list[Any]) -> Iterator["Entry"]:
        for number, item in enumerate(items, start=1):
            yield Entry(item, self.file, self.line, f"{self.place}entry {number}: ")


Entries = Iterator[Entry | BadRecord]


@dataclass(frozen=True)
class JsonFile:
    file: ExportFile
    is_lines: bool
    array: str | None = None
    """The key of the array that holds the entries of a document which is an object."""

    @classmethod
    def of(cls, file: ExportFile, arrays: Collection[str]) -> "JsonFile":
        """Tell lines from a document by how the first line ends. `arrays` are the keys that may hold the entries."""
        with file.open() as stream:
            head = stream.read(_LINE_END_BYTES)
            stream.seek(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
            lines = filter(None, iter(partial(_ends_of_line, stream), None))
            first, second = next(lines, b""), next(lines, b"")
        wrapper = re.compile(rf'"({"|".join(arrays)})"\s*:\s*[\[{{]'.encode())
        holds_entries = first.startswith(b"[") or wrapper.search(first)
        goes_on = first.endswith((b"[", b"{")) or (first.endswith(b",") and second.startswith(b'"'))
        goes_on_after_entry = first.endswith(b",") or second.startswith((b"]", b",", b"}"))
        is_all_on_one_line = not second and (first.startswith(b"[") or len(first) >= _LINE_END_BYTES)
        if not (goes_on or (holds_entries and (goes_on_after_entry or is_all_on_one_line))):
            return cls(file, is_lines=True)
        if first.startswith(b"["):
            return cls(file, is_lines=False)
        if found := wrapper.search(head):
            return cls(file, is_lines=False, array=found[1].decode())
        if first == b"{":
            raise InputError(f"{file.label} is indented JSON of no known kind. jq -c . puts each record on one line")
        return cls(file, is_lines=True)

    def entries(self) -> Entries:
        label = self.file.label
        if self.is_lines:
            with self.file.open() as stream:
                for line in read_lines(stream, label):
                    yield line if isinstance(line, BadRecord) else Entry(line[1], label, line[0])
            return
        values = (value for key, value in members(self.file, self.array) if key == self.array)
        try:
            for number, value in enumerate((each for each in values if each is not ARRAY_START), start=1):
                yield Entry(value, label, None, f"entry {number}: ")
        except UnreadableFile as error:
            yield error.bad_record

    def first(self) -> Any:
        """Return the first entry that is a filled object or array, by which the kind of the file is told."""
        values = (each.fields for each in self.entries() if isinstance(each, Entry))
        return next((value for value in values if value and isinstance(value, dict | list)), None)

    def header(self) -> dict[Any, Any]:
        """Return what a document holds beside its entries, as far as it can be read."""
        found = {}
        try:
            for key, value in members(self.file, self.array) if self.array else ():
                if key != self.array:
                    found[key] = value
        except UnreadableFile:
            pass  # `entries` names the fault.
        return found


def _ends_of_line(stream: IO[bytes]) -> bytes | None:
    """Read a line of any length, and return it stripped and without its middle, or None at the end of the file."""
    start = piece = stream.readline(_LINE_END_BYTES)
    end = b""
    while piece and not piece.endswith(b"\n"):
        piece = stream.readline(_LINE_END_BYTES)
        end = piece.strip() or end
    return (start + end).strip() if start else None
