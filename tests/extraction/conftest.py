from collections.abc import Iterator
from contextlib import closing

import pytest

from evals.scripted_model import ScriptedModel
from pipeline.llm import Endpoint, Llm


@pytest.fixture
def server() -> Iterator[ScriptedModel]:
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture
def llm(server: ScriptedModel) -> Iterator[Llm]:
    with closing(Llm(Endpoint(server.url, "scripted", "sk-secret", 30))) as client:
        yield client
