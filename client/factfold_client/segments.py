"""A stretch of the spool: lines that are appended at one end and erased from the other."""

import errno
import io
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from factfold_client.spool_folder import owner_only


class Segment(ABC):
    def __init__(self, start: int, size: int, *, is_open: bool) -> None:
        self.start = start
        """Its position in the spool, in bytes."""
        self.size = size
        self.is_open = is_open

    @abstractmethod
    def append(self, line: bytes) -> None: ...

    @abstractmethod
    def reader(self) -> BinaryIO: ...

    @abstractmethod
    def erase(self, offset: int, length: int) -> None:
        """Turn whole lines into one blank line. That removes their text, and marks how far delivery got."""

    def seal(self) -> None:
        self.is_open = False

    def discard(self) -> None:
        self.seal()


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

    def reader(self) -> BinaryIO:
        return self._path.open("rb")

    def erase(self, offset: int, length: int) -> None:
        # If this fails, a restart sends the lines again, and the server stores them once.
        with suppress(OSError), self._path.open("r+b") as file:
            file.seek(offset)
            file.write(b"\n".rjust(length))

    def seal(self) -> None:
        super().seal()
        if self._file:
            with suppress(OSError):
                self._file.close()

    def discard(self) -> None:
        super().discard()
        with suppress(OSError):
            self._path.unlink()


class MemorySegment(Segment):
    def __init__(self, start: int) -> None:
        super().__init__(start, 0, is_open=True)
        self._lines = bytearray()

    def append(self, line: bytes) -> None:
        self._lines += line
        self.size += len(line)

    def reader(self) -> BinaryIO:
        return io.BytesIO(bytes(self._lines))

    def erase(self, offset: int, length: int) -> None:
        self._lines[offset : offset + length] = b"\n".rjust(length)
