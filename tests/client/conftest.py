import os
import runpy
import warnings
from contextlib import ExitStack
from pathlib import Path

import pytest
from factfold_client import Client, sender

from tests.client.loopback import ScriptedFactfold
from tests.client.slack_platform import SlackApi

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "'audioop' is deprecated", DeprecationWarning)
    import discord

    from tests.client.discord_platform import DiscordApi

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def spool_root(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("SLACK_", "DISCORD_", "BOT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FACTFOLD_SPOOL", str(tmp_path / "spool"))
    monkeypatch.setattr(sender, "FIRST_BACKOFF_SECONDS", 0.01)
    monkeypatch.setattr(sender, "LONGEST_BACKOFF_SECONDS", 0.05)
    return tmp_path / "spool"


@pytest.fixture
def server():
    with ScriptedFactfold() as scripted:
        yield scripted


@pytest.fixture
def problems():
    return []


@pytest.fixture
def connect(server, problems):
    with ExitStack() as clients:

        def connect(token="token", url=None, **options):
            client = Client(url or server.url, token, **{"on_problem": problems.append} | options)
            clients.callback(client.close, 0)
            return client

        yield connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def sent(client, server):
    def sent(route="turns", *fields):
        assert client.flush(60)
        records = server.records(route)
        return [tuple(map(record.get, fields)) for record in records] if fields else records

    return sent


@pytest.fixture
def slack():
    with SlackApi() as api:
        yield api


@pytest.fixture
def discord_api(monkeypatch):
    with DiscordApi() as api:
        monkeypatch.setattr(discord.http.Route, "BASE", api.url)
        yield api


@pytest.fixture
def example(api, monkeypatch):
    """Runs a file of examples/ against the real server, up to where it would connect to its platform."""
    with ExitStack() as clients:

        def run(name, **variables):
            settings = {"FACTFOLD_URL": api.url, "FACTFOLD_TOKEN": api.token("write", "read", all_channels=True)}
            for variable, value in (settings | variables).items():
                monkeypatch.setenv(variable, value)
            names = runpy.run_path(str(EXAMPLES / name))
            clients.callback(names["memory"].close, 0)
            return names

        yield run


@pytest.fixture
def asked(monkeypatch):
    """The question and the options of each call of `Client.context`, which goes on to the server."""
    calls, context = [], Client.context

    def noting(client, text, budget, **options):
        calls.append({"text": text} | options)
        return context(client, text, budget, **options)

    monkeypatch.setattr(Client, "context", noting)
    return calls
