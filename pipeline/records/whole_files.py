"""Write a user's file so that it is either whole or as it was."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.records.errors import InputError


@contextmanager
def written_aside(file: Path, mode: int = 0o600) -> Iterator[Path]:
    """Give a path to write to. It takes the file's place, once it is on disk, if the block ends without an error."""
    if str(file) == "-":
        # `- > FILE` would otherwise leave in FILE only the message that all went well.
        raise InputError("name a file to write, since - does not stand for standard output here")
    target = file.resolve()
    if not target.parent.is_dir() or (file.exists() and not file.is_file()):
        raise InputError(f"{file} must name a file in a folder that exists")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".factfold-") as folder:
        partial = Path(folder) / "partial"
        partial.touch(mode)
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)


def has_content(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0
