"""Give the embedded Postgres a clock of its own, by libfaketime. The machine's is left alone."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

from factfold.embedded.programs import SERVER_ENVIRONMENT

OFFSETS = ("-2h", "+0", "+2h", "+0")


@contextmanager
def stepping_clock() -> Iterator[Callable[[], None]]:
    """Yield a function that steps the clock, by two hours back or ahead, of any Postgres that is started meanwhile."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    if library is None:
        raise SystemExit("Stepping Postgres's clock needs libfaketime: apt-get install libfaketime")
    offsets = cycle(OFFSETS)
    with tempfile.TemporaryDirectory() as name:
        # Root's Postgres runs as another user.
        Path(name).chmod(0o755)
        file, draft = Path(name, "offset"), Path(name, "draft")

        def set_to(offset: str) -> None:
            draft.write_text(offset)
            draft.chmod(0o644)
            draft.replace(file)

        set_to("+0")
        faking = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(file), "FAKETIME_NO_CACHE": "1"}
        only_the_calendar = {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
        with patch("factfold.embedded.postgres.SERVER_ENVIRONMENT", SERVER_ENVIRONMENT | faking | only_the_calendar):
            yield lambda: set_to(next(offsets))
