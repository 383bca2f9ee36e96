"""A workspace with a long conflict log: a few people's claims are folded, and SQL copies the result for many more."""

import random
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from evals.harness import START, Harness
from pipeline.review.rulings import Signature, rule

KEYS = ("lives_in", "employer", "team", "job_title", "diet")
VERSIONS = 21
PEOPLE = 50
DECISIONS = PEOPLE * len(KEYS) * (VERSIONS - 1)
RULINGS = DECISIONS // 1000
WINDOW_IDS = 10**6

TABLES = ("channels", "people", "windows", "turns", "claims", "slots", "facts", "evidence", "decisions", "rulings")
# What each column, written as {0}, becomes in the copy numbered `copy`. Public channels are shared by all copies.
COPIED_AS = {
    "{0} || '-' || copy": "subject speaker author turn_id turns.id people.id channels.id",
    "{0} || ' ' || copy": "people.name author_name",
    "case when {0} like 'D%%' then {0} || '-' || copy else {0} end": "channel audience",
    "left(md5({0} || copy), length({0}))": "claims.id facts.id decisions.id first_claim ended_by claim_id fact_id "
    "challenger_claim holder_claim decision_id",
    f"{{0}} + copy * {WINDOW_IDS}": "windows.id window_id rulings.id",
    "{0} + copy * interval '1 hour'": "ts first_ts last_ts said_at decided_at valid_from valid_to confirmed_at",
    "jsonb_set({0}, '{{0,id}}', to_jsonb(turn_id || '-' || copy))": "source_turns",
}
_COLUMNS = "select attname from pg_attribute where attrelid = %s::regclass and attnum > 0 and not attisdropped"
_PLAIN_INDEXES = """
    select indexrelid::regclass::text, pg_get_indexdef(indexrelid) from pg_index
    where indrelid = %s::regclass and not (indisunique or indisexclusion)
"""


def fill(home: Harness, decisions: int) -> None:
    """Store about that many decisions. The people, DMs, turns, facts and rulings grow with them; search does not."""
    claims = list(_flips())
    home.store("default", map(_turn_of, claims))
    home.cut("default")
    home.remember("default", claims)
    home.sql("update windows set state = 'done', done_at = last_ts")
    home.sql("update claims set extractor = 'model-' || extract(year from said_at)")
    for (entry,) in home.sql("select id from decisions where open and audience = '' order by id limit %s", RULINGS):
        rule(home.database, "default", None, entry, "reject", Signature("kim", "hearsay"))
    for table in TABLES:
        _copy(home, table, round(decisions / DECISIONS) - 1)
    home.sql("vacuum analyze")


def _flips() -> Iterator[dict[str, Any]]:
    """Make a hundred decisions for each person, over two years. One claim in ten is hearsay, and some are in DMs."""
    chance = random.Random(0)
    for person in range(PEOPLE):
        for key in KEYS:
            for number in range(VERSIONS):
                is_private = person % 5 == 0 and chance.random() < 0.2
                yield {
                    "subject": f"U{person}",
                    "speaker": f"U{(person + 1) % PEOPLE if chance.random() < 0.1 else person}",
                    "key": key,
                    "value": f"place {number}",
                    "channel": f"D{person}" if is_private else f"C{chance.randrange(20)}",
                    "visibility": "dm" if is_private else "public",
                    "turn": f"{person}.{key}.{number}",
                    "ts": START + timedelta(days=30 * (number + chance.random())),
                }


def _turn_of(claim: dict[str, Any]) -> dict[str, Any]:
    author = {"author": claim["speaker"], "author_name": f"Member {claim['speaker']}"}
    place = {name: claim[name] for name in ("channel", "visibility", "ts")}
    return {"id": claim["turn"], "text": f"{claim['key']} is now {claim['value']}", **author, **place}


def _copy(home: Harness, table: str, copies: int) -> None:
    forms = {name: form for form, names in COPIED_AS.items() for name in names.split()}
    columns = [name for (name,) in home.sql(_COLUMNS, table)]
    values = (forms.get(f"{table}.{name}", forms.get(name, "{0}")).format(f'"{name}"') for name in columns)
    is_copied = "id like 'D%%'" if table == "channels" else "true"
    insert = (
        f"insert into {table} ({', '.join(columns)}) overriding system value select {', '.join(values)}"
        f" from generate_series(1, %s) as copy, {table} where {is_copied}"
    )
    indexes = home.sql(_PLAIN_INDEXES, table)
    with home.database.transaction() as connection:
        # The copies are as sound as the original, so triggers and foreign keys are skipped.
        connection.execute("set local session_replication_role = replica; set local maintenance_work_mem = '256MB'")
        for name, _ in indexes:
            connection.execute(f"drop index {name}".encode())
        connection.execute(insert.encode(), [copies])
        for _, definition in indexes:
            connection.execute(definition)
