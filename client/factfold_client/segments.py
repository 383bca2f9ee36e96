"""A stretch of the spool: lines that are appended at its end, and erased in any order."""

import errno
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from factfold_client.spool_folder import COMPACTING, owner_only

Span = tuple[int, int]
"""A line's position in the spool, which never changes, and its length."""


def lines_in(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yield each line that is not erased, with its offset."""
    offset = 0
    for line in file:
        if not line.isspace():
            yield offset, line
        offset += len(line)


class Segment(ABC):
    def __init__(self, start: int, size: int, *, is_open: bool) -> None:
        self.start = start
        """Its position in the spool, in bytes."""
        self.size = size
        self.pending_bytes = 0
        self.is_open = is_open
        self._moved: dict[int, int] = {}
        """The offset of each line by its position, once the segment has been compacted."""

    @abstractmethod
    def append(self, line: bytes) -> None: ...

    def read(self, spans: Iterable[Span]) -> Iterator[bytes]:
        with self._reader() as file:
            for position, length in spans:
                file.seek(self._offset_of(position))
                yield file.read(length)

    def erase(self, spans: Iterable[Span]) -> None:
        """Blank whole lines. That removes their text, and marks them as delivered."""
        runs: list[list[int]] = []
        for position, length in spans:
            offset = self._offset_of(position)
            if runs and sum(runs[-1]) == offset:
                runs[-1][1] += length
            else:
                runs.append([offset, length])
        self._overwrite((offset, b"\n".rjust(length)) for offset, length in runs)

    def compact(self) -> None:
        """Drop the blanks of a sealed segment, or a few lines of a stuck tenant would hold all of its room."""
        positions = {offset: position for position, offset in self._moved.items()}
        moved, kept = {}, bytearray()
        with suppress(OSError):
            with self._reader() as file:
                for offset, line in lines_in(file):
                    # Beyond `size` lies only what a full disk cut short.
                    if offset < self.size:
                        moved[positions.get(offset, self.start + offset)] = len(kept)
                        kept += line
            self._replace(kept)
            self._moved, self.size = moved, len(kept)

    def seal(self) -> None:
        self.is_open = False

    def discard(self) -> None:
        self.seal()
        self.size = 0

    def _offset_of(self, position: int) -> int:
        return self._moved.get(position, position - self.start)

    @abstractmethod
    def _reader(self) -> BinaryIO: ...

    @abstractmethod
    def _overwrite(self, parts: Iterable[tuple[int, bytes]]) -> None: ...

    @abstractmethod
    def _replace(self, lines: bytearray) -> None: ...


class DiskSegment(Segment):
    def __init__(self, start: int, path: Path, *, is_new: bool) -> None:
        self._path = path
        # Unbuffered, so that a line is the kernel's once it is written, and outlives this process.
        self._file = io.FileIO(path, "xb", opener=owner_only) if is_new else None
        super().__init__(start, 0 if is_new else path.stat().st_size, is_open=is_new)

    def append(self, line: bytes) -> None:
        if self._file is None or self._file.write(line) != len(line):
            raise OSError(errno.ENOSPC, "Only part of a record was written")
        self.size += len(line)

    def seal(self) -> None:
        super().seal()
        if self._file:
            with suppress(OSError):
                self._file.close()

    def discard(self) -> None:
        super().discard()
        with suppress(OSError):
            self._path.unlink()

    def _reader(self) -> BinaryIO:
        return self._path.open("rb")

    def _overwrite(self, parts: Iterable[tuple[int, bytes]]) -> None:
        # If this fails, a restart sends the lines again, and the server stores them once.
        with suppress(OSError), self._path.open("r+b") as file:
            for offset, part in parts:
                file.seek(offset)
                file.write(part)

    def _replace(self, lines: bytearray) -> None:
        draft = self._path.with_name(COMPACTING)
        try:
            with open(draft, "wb", opener=owner_only) as file:
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        except OSError:
            draft.unlink(missing_ok=True)
            raise


class MemorySegment(Segment):
    def __init__(self, start: int) -> None:
        super().__init__(start, 0, is_open=True)
        self._lines = bytearray()

    def append(self, line: bytes) -> None:
        self._lines += line
        self.size += len(line)

    def _reader(self) -> BinaryIO:
        return io.BytesIO(bytes(self._lines))

    def _overwrite(self, parts: Iterable[tuple[int, bytes]]) -> None:
        for offset, part in parts:
            self._lines[offset : offset + len(part)] = part

    def _replace(self, lines: bytearray) -> None:
        self._lines = lines
