import io

import pytest

from pipeline.models.hosted_embedder import HostedEmbedder
from pipeline.models.llm import Endpoint
from pipeline.privacy.erasure import erase_person
from pipeline.records.errors import InputError
from pipeline.transfer import exported, load
from storage.database import Database
from storage.transfer import LEFT_BEHIND, TABLES
from tests.memory import Memory, claim, turn
from tests.pipeline.chats import conversation, correction


@pytest.fixture
def lines(memory, drain, scripted):
    memory.embedder = HostedEmbedder(Endpoint(scripted.url, "scripted", None, 30))
    memory.store(*conversation(), *correction(100), turn(200, "lives_in = Porto"), turn(300, "gone", author="cy"))
    memory.store(turn(900, "lives_in = 成都\u2028"), turn(901, "likes = figs", channel="D1", visibility="dm"))
    drain()
    memory.remember(claim("2025-01-02", "Rome", speaker="ben"))
    erase_person(memory.database, "default", "cy")
    memory.consolidate()
    return list(exported(memory.database, "default"))


def as_file(lines, ending="\n"):
    return io.BytesIO("".join(line + ending for line in lines).encode())


def test_a_new_home_answers_as_the_old_one_with_no_model_call(memory, lines, servers, scripted):
    moment, calls = memory.now(), len(scripted.requests)
    with Database(servers.new_database()) as database:
        Memory(database, "first").store(*conversation())
        Memory(database, "first").cut()
        load(database, "moved", as_file(lines, "\r\n"))
        moved = Memory(database, "moved")
        moved.embedder = memory.embedder
        report = moved.consolidate()
        assert (report.episodes, report.embedded, len(scripted.requests)) == (0, 0, calls)

        def answers(each):
            facts = each.read("facts", "D1", history=True, known_at=moment)
            found = each.search("broker figs", channel="D1", known_at=moment)
            return facts, found, each.read("conflicts"), each.read("turns"), each.summaries("lesson"), each.totals()

        assert answers(moved) == answers(memory)
        assert moved.store(turn(300, "gone", author="cy")).new == 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: lines[:-2] + lines[-1:], "cut short"),
        (lambda lines: lines[1:], "not the output"),
        (lambda lines: [lines[0].replace('"version": 2', '"version": 99'), *lines[1:]], "upgrade"),
        (lambda lines: [lines[0].replace('"version": 2', '"version": "2"'), *lines[1:]], "not a number"),
        (lambda lines: [*lines[:5], lines[5][:30], *lines[6:]], "line 6: is not valid JSON"),
        (lambda lines: [lines[0], '{"table": "tokens", "row": {}}'], "unknown table"),
        (lambda lines: [line.replace('"author"', '"writer"') for line in lines], r"damaged \(turns has no column"),
    ],
)
def test_a_damaged_export_loads_nothing(memory, lines, damage, cause):
    with pytest.raises(InputError, match=cause):
        load(memory.database, "moved", as_file(damage(lines)))
    assert memory.sql("select id from tenants") == [("default",)]


def test_a_tenant_with_memory_is_not_overwritten(memory, lines):
    with pytest.raises(InputError, match="not empty"):
        load(memory.database, "default", as_file(lines))


def test_no_table_is_forgotten(memory):
    tables = {name for (name,) in memory.sql("select tablename from pg_tables where schemaname = 'public'")}
    assert tables - {"factfold_migrations", "providers", "heartbeats", "tenant_defaults"} == {*TABLES, *LEFT_BEHIND}
