"""What a bot enqueues is stored, or kept with its cause and under the same privacy."""

import json
from datetime import UTC, datetime

import psycopg
import pytest

from pipeline.all_tenants import erase_person_everywhere
from pipeline.ingest.enqueued import accept, named_arguments, retry_refused
from pipeline.privacy.erasure import delete_thread, erase_channel, erase_person
from pipeline.privacy.expiry import expire
from pipeline.privacy.forgetting import forget
from storage import locks
from storage.database import Database
from tests.memory import claim, turn

BAD = turn(9, "pet = axolotl") | {"ts": "soon"}
PRIVATE = {"visibility": "private"}


def send(memory, *args, **kwargs):
    return accept(memory.database, named_arguments(args, kwargs))


def kept(memory):
    return [json.loads(record or "null") for (record,) in memory.sql("select record from refused order by refused_at")]


def test_a_tenant_may_be_an_integer(memory):
    send(memory, 1234567890123456789, [turn(1)])
    assert memory.sql("select tenant from turns") == [("1234567890123456789",)]


def test_a_bad_record_is_kept_once_and_redacted_and_its_neighbours_are_stored(memory):
    bad = BAD | {"text": "my password is Tr0ub4dor", "extra": {"password": "hunter2hunter2"}}
    for _ in range(2):
        send(memory, "default", [turn(1), bad, turn(2)])
    assert memory.totals()["turns"] == 2
    ((cause, whole),) = memory.sql("select cause, refused::text from refused")
    assert cause.startswith("ts: ")
    assert "Tr0ub4dor" not in whole
    assert "hunter2" not in whole


@pytest.mark.parametrize("item", [None, 7, "\0\ud800", [[]], {"id": {"\0": float("nan")}}, {"ts": datetime.now(UTC)}])
def test_a_record_of_any_shape_is_kept(memory, item):
    send(memory, "default", [item])
    assert len(kept(memory)) == 1


@pytest.mark.parametrize(
    ("args", "kwargs", "owner"),
    [
        ((), {"tenant": "default", "records": [turn(1)]}, "default"),
        (("default", turn(1)), {}, "default"),
        (("default", [turn(1)], False, None), {}, "default"),
        (("default", [turn(1)]), {"private": True}, "default"),
        (([turn(1)],), {}, ""),
        ((None, [turn(1)]), {}, ""),
    ],
)
def test_the_turns_of_a_task_with_wrong_arguments_are_kept_until_their_author_is_erased(memory, args, kwargs, owner):
    memory.store(turn(2))
    send(memory, *args, **kwargs)
    assert retry_refused(memory.database, "default") == 0
    assert (kept(memory), memory.sql("select tenant from refused")) == ([turn(1)], [(owner,)])
    erase_person(memory.database, "default", "ana")
    assert kept(memory) == []


def test_a_record_that_postgres_refuses_is_kept_alone_and_stored_by_a_retry(memory):
    memory.sql("alter table turns add constraint picky check (text !~ 'axolotl')")
    send(memory, "default", [turn(1), turn(2, "pet = axolotl"), turn(3), BAD])
    assert (memory.totals()["turns"], retry_refused(memory.database, "default")) == (2, 0)
    memory.sql("alter table turns drop constraint picky")
    assert retry_refused(memory.database, "default") == 1
    assert (memory.totals()["turns"], kept(memory)) == (3, [BAD])


def test_a_read_only_database_is_no_fault_of_the_record(memory, database_url):
    with Database(database_url, connections=1) as database:
        with database.connection() as connection:
            connection.execute("set default_transaction_read_only = on")
        with pytest.raises(psycopg.OperationalError, match="read-only"):
            accept(database, {"tenant": "default", "turns": [turn(1)]})
    assert kept(memory) == []


@pytest.mark.parametrize(
    "remove",
    [
        lambda memory: erase_person(memory.database, "default", "ana"),
        lambda memory: erase_channel(memory.database, "default", "general"),
        lambda memory: memory.delete("9"),
    ],
)
def test_what_was_erased_is_not_kept_when_it_comes_again(memory, remove):
    memory.store(turn(1))
    other = BAD | {"id": "10", "author": "bo", "author_name": "Bo", "channel": "random", "text": "hello"}
    send(memory, "default", [BAD, other])
    remove(memory)
    assert kept(memory) == [other]
    send(memory, "default", [BAD])
    assert "axolotl" not in str(memory.sql("select * from refused"))


@pytest.mark.parametrize("tenant", ["default", None])
def test_a_kept_record_expires_as_a_turn_does(memory, tenant):
    memory.store(turn(1))
    send(memory, tenant, [BAD])
    memory.sql("update tenants set keep_turns_days = 30")
    expire(memory.database, "default")
    assert kept(memory) == [BAD]
    memory.sql("update refused set refused_at = now() - interval '31 days'")
    expire(memory.database, "default")
    assert kept(memory) == []


@pytest.mark.parametrize(
    "task", [{"turns": [BAD | PRIVATE, turn(1)]}, {"turns": [[BAD | PRIVATE]]}, {"records": [turn(9) | PRIVATE]}]
)
def test_a_refused_record_closes_its_channel_before_the_next_is_stored(memory, task):
    memory.store(turn(0, channel="random"))
    memory.sql("""
        create function is_closed(text) returns boolean language sql
        as $$ select exists (select from channels where id = $1 and visibility = 'private') $$;
        alter table turns add check (is_closed(channel)) not valid
    """)
    send(memory, "default", **task)
    send(memory, "default", [turn(2)])
    assert len(kept(memory)) == 1
    assert [each["id"] for each in memory.read("turns")] == ["0"]


def test_a_retry_neither_renews_a_record_nor_closes_its_channel_again(memory):
    send(memory, "default", [BAD | PRIVATE])
    before = memory.sql("select * from refused")
    send(memory, "default", [BAD | PRIVATE])
    memory.report_channel("general", "public", datetime.now(UTC).isoformat())
    assert retry_refused(memory.database, "default") == 0
    assert memory.sql("select * from refused") == before
    assert memory.sql("select visibility from channels") == [("public",)]


def test_a_retry_gives_up_on_a_locked_tenant_and_loses_nothing(memory):
    memory.sql("alter table turns add constraint picky check (false)")
    send(memory, "default", [turn(1)])
    memory.sql("alter table turns drop constraint picky")
    with memory.database.transaction() as holder, pytest.raises(psycopg.errors.LockNotAvailable):
        locks.lock_exclusive(holder, "default")
        retry_refused(memory.database, "default", 0.05)
    assert retry_refused(memory.database, "default", 5) == 1


@pytest.mark.parametrize("tenant", ["default", None])
def test_an_erasure_in_all_tenants_reaches_one_who_has_only_refused_records(memory, tenant):
    memory.store(turn(1, author="bo"))
    send(memory, tenant, [BAD])
    assert [row["known"] for row in erase_person_everywhere(memory.database, "ana")] == [False]
    assert kept(memory) == []
    send(memory, tenant, [BAD])
    assert kept(memory) == [None]


def test_a_numeric_id_is_not_taken_for_a_turn_a_time_or_a_number(memory):
    memory.store(turn(1, author="42"))
    alike = [{name: "42"} for name in ("id", "channel", "thread", "reply_to", "text")]
    others = [BAD | each for each in (*alike, {"ts": "2025-01-01 09:42:42"}, {"author": "guest-42"})]
    theirs = [BAD | each for each in ({"author": 42}, {"author": {"id": "42"}}, {"text": "hi <@42>"})]
    send(memory, "default", others + theirs)
    erase_person(memory.database, "default", "42")
    assert kept(memory) == others
    with memory.database.transaction() as connection:
        delete_thread(connection, "default", "general", "42")
    assert kept(memory) == [each for each in others if "thread" not in each]


@pytest.mark.parametrize(("is_claimed", "value"), [(True, None), (False, "Köln")])
def test_a_forgotten_value_leaves_the_kept_records_and_does_not_come_again(memory, is_claimed, value):
    memory.store(turn(1))
    if is_claimed:
        memory.remember(claim("2025-01-01", "Köln"))
    bo = {"author": "bo", "author_name": "Bo"}
    others = [BAD, BAD | bo | {"text": "I live in Köln"}]
    stating = [BAD | {"text": "home:\nköln"}, BAD | bo | {"role": "assistant", "text": "Köln!"}, ["ana", "in\nKöln"]]
    send(memory, "default", others + stating)
    forget(memory.database, "default", "ana", key="lives_in", value=value)
    send(memory, "default", others + stating)
    assert kept(memory) == [*others, None, None, None]


def test_neither_a_bots_reply_to_an_erased_turn_nor_a_turn_of_a_deleted_thread_is_kept(memory):
    memory.store(turn(1))
    reply = BAD | {"author": "bo", "author_name": "Bo", "reply_to": "1"}
    records = [reply, reply | {"role": "assistant"}, reply | {"thread": "7"}]
    send(memory, "default", records)
    erase_person(memory.database, "default", "ana")
    with memory.database.transaction() as connection:
        delete_thread(connection, "default", "general", "7")
    assert kept(memory) == [reply]
    send(memory, "default", records)
    assert kept(memory) == [reply]
