"""One turn over HTTP, against a bare committed insert into the same Postgres."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import psycopg

from evals.bench.figure import Figure
from evals.harness import harness, seconds
from evals.scripted_model import ScriptedModel
from evals.workspace_chat import workspace_chat

TURNS = 2000


def figures() -> Iterator[Figure]:
    with ScriptedModel() as model, harness(FACTFOLD_LLM_BASE_URL=model.url, FACTFOLD_EMBEDDER="none") as home:
        (up,), (issued,) = home.run("up"), home.run("token", "create", "--scope", "write")
        headers = {"Authorization": f"Bearer {issued['token']}", "Content-Type": "application/json"}
        home.sql("create table bare (id text primary key, channel text, author text, ts timestamptz, text text)")
        with (
            closing(HTTPConnection(urlsplit(up["url"]).netloc)) as http,
            psycopg.connect(home.database_url, autocommit=True) as connection,
        ):

            def post(turn: dict[str, Any]) -> None:
                http.request("POST", "/v1/turns", json.dumps({"turns": [turn]}).encode(), headers)
                assert json.load(http.getresponse())["stored"] == 1

            def insert(turn: dict[str, Any]) -> None:
                connection.execute("insert into bare values (%(id)s, %(channel)s, %(author)s, %(ts)s, %(text)s)", turn)

            # In turn, so that both meet the same disk and the same workers.
            times = [(seconds(partial(post, turn)), seconds(partial(insert, turn))) for turn in workspace_chat(TURNS)]
    ours, bare = map(median, zip(*times, strict=True))
    shown = f"{ours * 1000:.2f} and {bare * 1000:.2f} ms"
    yield Figure("acknowledging a turn over HTTP ÷ a bare committed insert, p50", shown, ours / bare, at_most=8)
