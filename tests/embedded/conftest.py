import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from factfold.embedded.home import stop_all
from workers.settings import Settings


@pytest.fixture
def home_settings(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Settings]:
    """A new home with an awkward path, whose model is a loopback port that nothing is sent to."""
    cache = Settings().cache
    for name in list(os.environ):
        if name.startswith(("FACTFOLD_", "OPENAI_")):
            monkeypatch.delenv(name)
    home = tmp_path / ("a long home's 100% name " * 6) / "état"
    settings = Settings(home=home, cache=cache, llm_base_url="http://127.0.0.1:9/v1", llm_model="unused")
    yield settings
    stop_all(settings)


@pytest.fixture
def eventually() -> Callable[[Callable[[], object]], bool]:
    def becomes_true(condition: Callable[[], object]) -> bool:
        deadline = time.monotonic() + 60
        while not condition():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    return becomes_true
