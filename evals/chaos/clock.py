"""Give the embedded Postgres a clock of its own. The machine's is left alone."""

import mmap
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

from factfold.embedded.programs import SERVER_ENVIRONMENT

OFFSET = struct.Struct("q")
OFFSET_SECONDS = (-7200, 0, 7200, 0)


@contextmanager
def stepping_clock() -> Iterator[Callable[[], None]]:
    """Yield a function that steps the clock, by two hours back or ahead, of any Postgres that is started meanwhile."""
    offsets = cycle(OFFSET_SECONDS)
    with tempfile.TemporaryDirectory() as name:
        library, file = Path(name, "clock.so"), Path(name, "offset")
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True)
        file.write_bytes(OFFSET.pack(0))
        # Root's Postgres runs as another user.
        for path in (Path(name), library, file):
            path.chmod(0o755)
        shifted = {"LD_PRELOAD": str(library), "CLOCK_OFFSET_FILE": str(file)}
        with (
            file.open("r+b") as opened,
            mmap.mmap(opened.fileno(), 0) as shared,
            patch("factfold.embedded.postgres.SERVER_ENVIRONMENT", SERVER_ENVIRONMENT | shifted),
        ):
            yield lambda: OFFSET.pack_into(shared, 0, next(offsets))
