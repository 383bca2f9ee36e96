import pytest

from evals.scripted_model import claims, proposal
from pipeline.privacy.erasure import erase_channel, erase_person
from pipeline.privacy.expiry import expire
from pipeline.read import explain
from storage.reading import Reader
from tests.memory import claim, lately, turn

ASKED = "where does Ana live, and when is the ferry?"
LONG = "Nothing much went on in the morning. " * 30


def answer(memory, budget=800, channel="general", **options):
    memory.store(turn(9000, ASKED, author="cy", author_name="Cy", channel=channel))
    block = memory.context(ASKED, budget, speaker="ana", asking="9000", channel=channel, **options)
    memory.store(turn(9001, "In Hull", author="bot", role="assistant", used=block.read_id))
    return block


def traced(memory, channel=None):
    memory.index()
    with memory.database.connection() as connection:
        audience = Reader.for_channel(connection, memory.tenant, channel).audience
        (story,) = explain.of_turn(Reader(connection, memory.tenant, None, audience), "9001")
    return story["read"]


@pytest.fixture
def memory(memory):
    memory.store(
        turn(1, f"{LONG}The ferry leaves at noon. {LONG}", author_name="Ana", channel="port"),
        turn(500, "Is the ferry full? I wonder.", author="ben"),
        turn(501, "Not yet", author="cy"),
    )
    memory.remember(claim(lately(9), "Leeds"))
    return memory


def test_a_reply_shows_the_very_block_that_it_was_served(memory):
    block = answer(memory)
    memory.store(turn(2000, "another ferry"))
    read = traced(memory)
    assert "noon" in block.text and "Not yet" in block.text and read["text"] == block.text
    assert (read["question"]["text"], read["speaker_name"], read["cut"], read["gone"]) == (ASKED, "Ana", [], 0)
    assert not read["learned"] and not any(line.get("changed") for line in read["served"])


def test_it_tells_what_was_cut_what_is_stale_and_what_was_absent(memory):
    block = answer(memory, budget=120)
    memory.remember(claim(lately(1), "York"), claim(lately(1), "Acme", "employer"))
    read = traced(memory)
    assert read["text"] == block.text and any("noon" in line["text"] for line in read["cut"])
    (stale,) = [line for line in read["served"] if line.get("changed")]
    assert (stale["text"], stale["changed"]) == ("- lives in: Leeds", "now past; what holds is lives in: York")
    assert {fact["value"] for fact in read["learned"]} == {"York", "Acme"}


def test_a_turn_is_pointed_out_once_one_of_its_facts_has_ended(memory, drain, scripted):
    drain()
    scripted.always(claims(proposal(1, "employer", "Acme", "I work at Acme"), proposal(1, "owns", "bike", "my bike")))
    memory.store(turn(3000, "I work at Acme, and take my bike on the ferry", channel="commute"))
    drain()
    answer(memory)
    memory.remember(claim(lately(1), "Initech", "employer"))
    changed = [line["changed"] for line in traced(memory)["served"] if line["kind"] == "turn" and line["changed"]]
    assert changed == ["some of its facts no longer hold"]


def test_an_edit_is_pointed_out(memory):
    answer(memory)
    memory.store(turn(501, "Very", author="cy", edited_ts="2025-02-01T00:00:00Z"))
    assert [line["text"] for line in traced(memory)["served"] if line.get("changed")] == ["- cy: Very"]


def test_a_read_stores_no_word_and_no_id(memory):
    answer(memory)
    stored = str(memory.sql("select speaker, asking, lines from reads")).lower()
    assert "kind" in stored and not any(word in stored for word in ("ferry", "leeds", "ana", "port", "'501'"))


@pytest.mark.parametrize(
    "remove",
    [
        lambda memory: memory.delete(1, "port"),
        lambda memory: memory.report_channel("port", "private"),
        lambda memory: erase_channel(memory.database, "default", "port"),
    ],
)
def test_a_line_goes_with_its_turn(memory, remove):
    answer(memory)
    remove(memory)
    read = traced(memory)
    assert "noon" not in str(read) and "Not yet" in read["text"] and read["gone"] == 1


def test_a_private_read_is_shown_only_in_its_channel(memory):
    memory.store(turn(2, "the ferry is my secret", channel="D1", visibility="dm"))
    answer(memory, channel="D1")
    assert traced(memory) is None and "secret" in traced(memory, "D1")["text"]


def test_erasing_the_speaker_removes_their_reads_and_records_no_more(memory):
    answer(memory)
    erase_person(memory.database, "default", "ana")
    memory.context(ASKED, speaker="ana")
    assert memory.sql("select count(*) from reads") == [(0,)]


@pytest.mark.parametrize("setting", ["keep_turns_days", "keep_traces_days"])
def test_reads_expire(memory, setting):
    answer(memory)
    memory.sql(f"update tenants set {setting} = 1")
    expire(memory.database, "default")
    assert traced(memory)
    memory.sql("update reads set read_at = now() - interval '2 days'")
    expire(memory.database, "default")
    assert traced(memory) is None
