"""Real servers, started once. Each test gets a database of its own, cloned from a migrated template."""

import os
import uuid
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import conninfo_to_dict
from redis import Redis

from evals.scripted_model import ScriptedModel
from factfold.embedded.home import stop_all
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis
from pipeline.extract.extractor import Extractor
from pipeline.extract.hosted import HostedReader
from pipeline.extract.leases import LeaseKeeper
from pipeline.extract.worker import WindowProcessor
from pipeline.models.llm import Endpoint, Llm
from pipeline.reconcile.embedded import EmbeddedJudge
from pipeline.reconcile.hosted import HostedJudge
from storage.database import Database
from tests.memory import Memory
from tests.server import Api
from workers.factories import build_embedder
from workers.settings import Settings
from workers.transport import INSTALLATION_KEY

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tests must never reach the servers or the model that the developer's shell points to.
for name in [name for name in os.environ if name.startswith(("FACTFOLD_", "OPENAI_")) and name != "FACTFOLD_CACHE"]:
    del os.environ[name]
os.environ["FACTFOLD_EMBEDDER"] = "none"


class Servers:
    def __init__(self, home_settings):
        self.admin_url = ensure_postgres(home_settings)
        self.redis_url = ensure_redis(home_settings)
        self._used = []
        Database(self.new_database("migrated", template="template0")).close()

    def new_database(self, name=None, template="migrated"):
        name = name or f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.admin_url, autocommit=True) as admin:
            admin.execute(f"create database {name} template {template}")
        return self.admin_url.replace("/factfold?", f"/{name}?")

    def discard(self, url):
        """Drop used databases, which would fill 19 GB. Many go at once, since each drop waits for a checkpoint."""
        self._used.append(conninfo_to_dict(url)["dbname"])
        if len(self._used) == 40:
            with psycopg.connect(self.admin_url, autocommit=True) as admin:
                while self._used:
                    admin.execute(f"drop database if exists {self._used.pop()} with (force)")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    home_settings = Settings(home=tmp_path_factory.mktemp("servers"))
    try:
        yield Servers(home_settings)
    finally:
        stop_all(home_settings)


@pytest.fixture
def database_url(servers):
    # Each database is an installation of its own, and all use one Redis in turn.
    with Redis.from_url(servers.redis_url) as redis:
        redis.delete(INSTALLATION_KEY)
    url = servers.new_database()
    yield url
    servers.discard(url)


@pytest.fixture
def database(database_url):
    with Database(database_url) as opened:
        yield opened


@pytest.fixture
def memory(database):
    return Memory(database)


@pytest.fixture
def scripted():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def api(servers, database):
    with Api(Settings(redis_url=servers.redis_url), database) as served:
        yield served


@pytest.fixture
def leases(database):
    keeper = LeaseKeeper(database, timedelta(minutes=1))
    yield keeper
    keeper.stop()


@pytest.fixture
def llm(scripted):
    with closing(Llm(Endpoint(scripted.url, "scripted", "sk-secret", 30))) as opened:
        yield opened


@pytest.fixture(scope="session")
def embedder():
    """The real default model."""
    return build_embedder(Settings(embedder=Settings.model_fields["embedder"].default))


@pytest.fixture(scope="session")
def embedded_judge():
    """The real model."""
    return EmbeddedJudge(Settings().model_store)


@pytest.fixture
def hosted_judge(llm):
    return HostedJudge(llm)


@pytest.fixture
def extractor(llm):
    return Extractor(HostedReader(llm))


@pytest.fixture
def processor(database, leases, extractor):
    return WindowProcessor(database, leases, extractor, "provider")


@pytest.fixture
def drain(memory, processor):
    def run():
        memory.cut()
        while processor.process_next():
            pass

    return run


def pytest_addoption(parser):
    parser.addoption("--fuzz-examples", type=int, default=15, help="for each route and file reader")
