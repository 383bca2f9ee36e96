"""What a reader reports besides records."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class BadRecord:
    """One line, entry or file that could not be read. The rest of the input still is."""

    file: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file} line {self.line}"
        return f"{place}: {self.cause}"


@dataclass(frozen=True, slots=True)
class Notice:
    """Something the user must be told, though nothing failed."""

    text: str

    def __str__(self) -> str:
        return self.text


class SourceError(Exception):
    """The whole input is refused. Raised before the first record."""
