"""Finds the separator and the header of a CSV file, and streams the rows under it."""

import csv
import io
import json
import re
from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from conflict.catalogue import key_name
from pipeline.ingest.readers.entries import Entries, Entry
from pipeline.ingest.readers.export_files import ExportFile
from pipeline.records.errors import BadRecord, InputError
from pipeline.records.limits import MAX_HEADER_LINE, MAX_ROW_CHARACTERS

_SEPARATORS = ",;\t|"
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_UNICODE = 'is not UTF-8, and its encoding cannot be told; save the file as "CSV UTF-8"'

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))

Line = tuple[int, str]


@dataclass(frozen=True)
class Table:
    file: ExportFile
    header_line: int
    separator: str
    is_spaced: bool
    """Whether a space follows each separator, as in a file that was typed."""
    header: list[str]
    columns: list[str]
    """The header without its empty end, and with each known name in its own spelling."""

    def rows(self) -> Entries:
        """Yield each row that is not blank, as its cells by column."""
        for row in self._cells():
            if isinstance(row, BadRecord):
                yield row
            elif _UNDECODED.search(text := "".join(row.fields)):
                yield row.bad(_NOT_UNICODE)
            elif "".join(row.fields[len(self.columns) :]).strip():
                yield row.bad(f"has more cells than the header; put text that holds {self.separator!r} in quotes")
            elif text.strip() and row.fields != self.header:
                yield row._replace(fields=dict(zip(self.columns, row.fields, strict=False)))

    def _cells(self) -> Entries:
        label = self.file.label
        unread = islice(_lines(self.file), self.header_line, None)
        again = deque[Line]()
        taken: list[Line] = []
        retried_to = 0

        def feed() -> Iterator[str]:
            size = 0
            while line := again.popleft() if again else next(unread, None):
                size = len(line[1]) + (size if taken else 0)
                taken.append(line)
                if size > MAX_ROW_CHARACTERS:
                    raise InputError(
                        f"{label} line {taken[0][0]}: the row is longer than the limit of "
                        f"{MAX_ROW_CHARACTERS:,} characters, or a quotation mark in it is never closed"
                    )
                yield line[1]

        while True:
            try:
                for cells in csv.reader(feed(), delimiter=self.separator, skipinitialspace=self.is_spaced, strict=True):
                    yield Entry(cells, label, taken[0][0])
                    taken.clear()
                return
            except csv.Error:
                cause = 'has a stray quotation mark; put the whole cell in quotes, and write each " in it twice'
                (first, _), (last, _) = taken[0], taken[-1]
                # The rows that an open quote has swallowed are read again, but only once, which bounds the work.
                if first >= retried_to:
                    again.extendleft(reversed(taken[1:]))
                    retried_to = last
                elif last > first:
                    cause += f". The lines up to {last} were skipped with it"
                yield BadRecord(label, first, cause)
                taken.clear()


def table_in(file: ExportFile, known: Collection[str]) -> Table | None:
    """Find the line and the separator that give the most of the `known` columns. Returns None if none gives two."""
    spellings = {name.replace("_", ""): name for name in known}
    best, most = None, 1
    with closing(_lines(file)) as lines:
        for number, line in islice(lines, MAX_HEADER_LINE):
            for separator in _SEPARATORS:
                with suppress(csv.Error):
                    header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                    columns = [spellings.get(key_name(name).replace("_", ""), name.strip()) for name in header]
                    if (count := len(set(columns).intersection(known))) > most:
                        while not columns[-1]:
                            columns.pop()
                        is_spaced = line.count(f"{separator} ") >= len(columns) - 1
                        best, most = Table(file, number, separator, is_spaced, header, columns), count
    return best


def _lines(file: ExportFile) -> Generator[Line, None, None]:
    with file.open() as stream:
        encoding = json.detect_encoding(stream.read(4))
        stream.seek(0)
        with io.TextIOWrapper(stream, encoding, errors="surrogateescape") as text:
            try:
                yield from enumerate(iter(partial(text.readline, MAX_ROW_CHARACTERS + 1), ""), start=1)
            except UnicodeError:
                raise InputError(f'{file.label} is not text, or is damaged; save it as "CSV UTF-8"') from None
