"""Rules that two parts of the product use give the same answers in both."""

from itertools import product

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from conflict.claims import Op
from pipeline.privacy.deletion import drop_text
from pipeline.records.schemas import TurnRecord
from pipeline.review.overturns import overturns
from storage import channels, dry_run, rulings, tokens, turns
from storage.channels import PUBLIC, may_see
from storage.reading import Reader
from tests.claims import said
from tests.memory import turn


def test_sql_and_python_agree_on_who_may_see_what(memory):
    for reader, audience in product([PUBLIC, "hr", "HR", "hr\nops"], repeat=2):
        assert memory.sql("select may_see(%s, %s)", reader, audience) == [(may_see(reader, audience),)]


def test_sql_and_python_agree_on_which_claims_end_a_value(memory):
    for op, until in product(Op, [None, "2025-01-01", "2025-01-02", "2025-01-03"]):
        claim = said("2025-01-02", "lives_in", "Leeds", op=op, until=until)
        assert memory.sql("select claim_ends(%s, %s, %s)", op.value, claim.valid_to, claim.said_at) == [(claim.ends,)]


@pytest.mark.parametrize(("audience", "counts"), [(PUBLIC, (2, 1)), ("hr", (3, 2))])
def test_a_sql_login_and_the_console_count_the_same_overturns(memory, database_url, audience, counts):
    memory.store(turn(1), turn(2, channel="hr", visibility="private"))
    ruling = {"subject": "ana", "key": "pet", "action": "accept", "value": "cat", "ends": False, "sources": []}
    ruling |= {"since": "2025-01-01", "pinned": False, "actor": "bo", "reason": "asked", "rule": "lower_authority"}
    ruling |= {"outcome": "disputed", "confidence": 1, "challenger_weight": 1}
    ruling |= {"overturns": True, "channels": ["general"]}
    variants = [{}, {"overturns": False}, {"channels": ["hr"]}, {"undone_at": "2025-01-02"}, {"tenant": "other"}]
    with memory.database.connection() as connection:
        for number, variant in enumerate(variants):
            rulings.add(connection, memory.tenant, ruling | variant | {"decision_id": str(number)})
        shown = [tuple(row.values()) for row in overturns(Reader(connection, memory.tenant, None, audience))]
        issued = tokens.create(connection, memory.tenant, [tokens.Scope.SQL], None)
    with psycopg.connect(make_conninfo(database_url, user=issued.sql_role, password=issued.token)) as login:
        login.execute("select set_config('factfold.channel', %s, false)", [audience])
        viewed = login.execute("select rule, key, rulings, overturned from memory_v1.overturns").fetchall()
    assert shown == viewed == [("lower_authority", "pet", *counts)]


@pytest.mark.parametrize(
    ("obstacle", "edited_ts", "is_added"),
    [
        ("turn", "2199-01-01T00:00:00Z", False),
        ("forgotten", "2199-01-01T00:00:00Z", False),
        ("expired", None, False),
        ("expired", "2025-01-02T00:00:00Z", False),
        ("expired", "2199-01-01T00:00:00Z", True),
        ("excluded", "2025-01-02T00:00:00Z", False),
    ],
)
def test_a_dry_run_and_an_import_are_blocked_alike(memory, obstacle, edited_ts, is_added):
    memory.store(turn(0))
    incoming = [TurnRecord(**turn(1, edited_ts=edited_ts))]
    with memory.database.transaction() as connection:
        if obstacle == "excluded":
            channels.exclude(connection, memory.tenant, "general", excluded=True)
        else:
            drop_text(connection, memory.tenant, [("general", "1")], obstacle)
        dry_run.begin(connection)
        dry_run.add(connection, memory.tenant, incoming, [])
        dry_run.prepare(connection)
        expected = list(dry_run.unread(connection, memory.tenant))
        added = turns.add(connection, memory.tenant, incoming, live=False)
    assert len(expected) == added.new == len(added.returned) == is_added


def test_every_field_of_a_turn_reaches_its_own_column(memory):
    more = {"thread": "0", "author_name": "Ana", "role": "tool", "reply_to": "7", "timezone": "Asia/Tokyo"}
    more |= {"mentions": {"U2": 'B"o'}, "edited_ts": "2025-01-02T00:00:00.000001Z", "ends_thread": True}
    full, bare = TurnRecord(**turn(1, "null", **more)), TurnRecord(**turn(2, ""))
    with memory.database.transaction() as connection:
        turns.add(connection, memory.tenant, [full, bare.model_copy(update={"mentions": {}})], live=True)
        stored = connection.execute("select * from turns order by id").fetchall()
    for row, record in zip(stored, [full, bare], strict=True):
        sent = {name: getattr(record, name) for name in turns.Incoming.__annotations__}
        assert row.items() >= (sent | {"thread": record.thread or ""}).items()
