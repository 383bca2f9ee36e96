from contextlib import closing
from datetime import timedelta

import pytest

from pipeline.extraction.extractor import Extractor
from pipeline.llm import Endpoint, Llm
from pipeline.windows.leases import LeaseKeeper
from pipeline.windows.processing import WindowProcessor
from storage import tenants


@pytest.fixture
def extractor(scripted):
    with closing(Llm(Endpoint(scripted.url, "scripted", None, 30))) as llm:
        yield Extractor(llm, "hosted")


@pytest.fixture
def drain(memory, extractor):
    leases = LeaseKeeper(memory.database, timedelta(minutes=1))
    processor = WindowProcessor(memory.database, leases, extractor, "provider")

    def run():
        memory.cut()
        while processor.process_next():
            pass

    yield run
    leases.stop()


@pytest.fixture
def limit(memory):
    def set_to(tokens):
        with memory.database.connection() as connection:
            tenants.set_daily_tokens(connection, memory.tenant, tokens)

    return set_to
