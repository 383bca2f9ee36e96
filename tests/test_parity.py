"""What is written more than once must agree: decay and status in Python, SQL and the replica, and Slack's readers."""

import random
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import pytest
from factfold_client import Client, Replica
from factfold_client import slack as slack_adapter
from factfold_client.slack import words as live_words
from slack_bolt import App, BoltRequest
from slack_sdk import WebClient

from conflict.decay import decayed
from conflict.facts import Standing, Status, status_at
from pipeline.ingest.readers.files import read_turns
from pipeline.ingest.readers.slack import words as exported_words
from tests.claims import TODAY
from tests.client import slack_platform
from tests.memory import claim
from tests.pipeline.ingest.test_slack import DAY as DAY_FILE
from tests.pipeline.ingest.test_slack import LISTS, zipped
from tests.slack_messages import MESSAGES

TICK = timedelta(microseconds=1)
DAY = timedelta(days=1)


def test_sql_decays_as_python_does(memory):
    seeded = random.Random(1)
    ages = [-DAY, -TICK, timedelta(0), TICK, DAY, 365 * DAY, 100_000 * DAY]
    cases = list(product([0.0, 0.5, 1.3], ages, [0.01, 1.0, 365.0, 36_500.0]))
    cases += [(seeded.uniform(0, 1.3), seeded.uniform(-30, 4000) * DAY, seeded.uniform(1, 4000)) for _ in range(200)]
    with memory.database.connection() as connection:
        for strength, age, half_life in cases:
            arguments = (strength, TODAY - age, half_life, TODAY)
            in_sql = connection.execute("select decayed(%s, %s, %s, %s)", arguments).fetchone()["decayed"]
            # Postgres raises an error on underflow, so its function lifts a strength of zero to 1e-9.
            assert in_sql == pytest.approx(decayed(*arguments), rel=1e-9, abs=1e-100 if strength else 1e-9), arguments


def test_the_views_give_the_status_and_weight_that_python_does(memory):
    seeded = random.Random(2)
    offsets = [None, -DAY, -TICK, timedelta(0), TICK, DAY]
    spans = [(start, end) for start, end in product(offsets, offsets) if None in (start, end) or start <= end]
    cases = {f"p{number}": case for number, case in enumerate(product(Standing, spans))}
    memory.remember(*(claim("2025-01-01", "Leeds", subject=subject) for subject in cases))
    statuses, weights = {}, {}
    # now() stands still in a transaction, so a version can begin or end at the very instant that the view is read.
    with memory.database.transaction() as connection:
        now = connection.execute("select now()").fetchone()["now"]
        for subject, (standing, span) in cases.items():
            start, end = (None if offset is None else now + offset for offset in span)
            decay = (seeded.uniform(0.1, 1.3), now - seeded.uniform(-30, 2000) * DAY, seeded.uniform(30, 4000))
            connection.execute(
                "update facts set standing = %s, valid_from = %s, valid_to = %s,"
                " strength = %s, confirmed_at = %s, half_life_days = %s where subject = %s",
                (standing.value, start, end, *decay, subject),
            )
            statuses[subject], weights[subject] = status_at(standing, start, end, now), decayed(*decay, now)
        versions = connection.execute("select * from memory_v1.fact_versions").fetchall()
        current = {row["subject"] for row in connection.execute("select subject from memory_v1.facts")}
    assert set(statuses.values()) == set(Status)
    assert {row["subject"]: row["status"] for row in versions} == statuses
    assert {row["subject"]: row["weight"] for row in versions} == pytest.approx(weights, rel=1e-9)
    assert current == {subject for subject, status in statuses.items() if status is Status.CURRENT}


@pytest.fixture
def set_replica_clock(monkeypatch):
    def set_to(moment):
        class Stopped(datetime):
            @classmethod
            def now(cls, tz=None):
                return moment

        monkeypatch.setattr("factfold_client.replica.datetime", Stopped)

    return set_to


def test_a_replica_left_alone_holds_the_facts_and_weights_that_the_server_does(api, memory, set_replica_clock):
    seeded, now = random.Random(3), datetime.now(UTC)
    records, boundaries = [], []
    for number in range(12):
        key, said_at = seeded.choice(["lives_in", "team", "plan", "speaks"]), now - seeded.uniform(1, 60) * DAY
        start = now + seeded.uniform(1, 60) * DAY
        end = start + seeded.uniform(1, 60) * DAY
        given = [{}, {"valid_from": start}, {"valid_to": end}, {"valid_from": start, "valid_to": end}][number % 4]
        boundaries += given.values()
        records.append({"subject": "ana", "key": key, "value": f"value {number}", "ts": said_at, **given})
    memory.remember(*records, claim("2025-01-01", "nuts", "allergy", speaker="ben"))
    moments = [now + DAY / 2, now + 1000 * DAY, *(at + step * TICK for at in boundaries for step in (-1, 0, 1))]
    seen = set()
    with Replica(api.url, api.token("read"), interval=None) as replica:
        for moment in moments:
            set_replica_clock(moment)
            copied = {fact["id"]: fact for fact in replica.facts("ana")}
            in_python = [
                fact for fact in memory.read("facts", as_of=moment, history=True) if fact["status"] == "current"
            ]
            in_sql = memory.read("facts", as_of=moment)
            assert copied.keys() == {fact["id"] for fact in in_python} == {fact["id"] for fact in in_sql}, moment
            for fact in in_python:
                assert copied[fact["id"]]["status"] == "current"
                # The feed rounds weights to six places, and the replica counts their age from when they arrived.
                assert copied[fact["id"]]["weight"] == pytest.approx(fact["weight"], rel=1e-4, abs=2e-6)
            seen.add(frozenset(copied))
    assert len(seen) > 5


def test_the_client_and_the_importer_find_a_slack_messages_words_with_the_same_code():
    assert Path(live_words.__file__).read_bytes() == Path(exported_words.__file__).read_bytes()


def test_slacks_messages_have_the_same_role_and_text_live_and_in_an_export(api, memory, tmp_path):
    events = [slack_platform.message(second, **fields) for second, (fields, _, _) in enumerate(MESSAGES)]
    users = [{"id": id_} | user for id_, user in slack_platform.USERS.items()]
    with slack_platform.SlackApi() as slack, Client(api.url, api.token("write"), spool=False) as client:
        app = App(client=WebClient("xoxb-test", slack.url))
        slack_adapter.attach(app, {slack_platform.TEAM: client}, lookup_timeout=60)
        for event in events:
            app.dispatch(BoltRequest(body=slack_platform.envelope(event), mode="socket_mode"))
        assert client.flush(60)
    exported = read_turns(zipped(tmp_path / "export.zip", LISTS | {"users.json": users, DAY_FILE: events}))
    expected = [(role, text) for _, role, text in MESSAGES]
    assert [(turn.role, turn.text) for turn in exported] == expected
    assert memory.sql("select role, text from turns order by ts") == expected
