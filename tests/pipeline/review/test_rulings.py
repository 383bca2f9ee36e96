import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.scripted_model import claims, proposal
from pipeline.privacy.erasure import erase_person
from pipeline.privacy.merging import merge, split
from pipeline.read import explain
from pipeline.review.catalogue import change_key, what_if
from pipeline.review.overturns import overturns, proposed_changes
from pipeline.review.rulings import BadRuling, NoSuchEntry, RuledMeanwhile, Signature, rule, version_of
from storage import rulings, tenants, windows
from storage.reading import Ambiguous, Reader
from tests.claim_strategies import as_record, slots
from tests.claims import TODAY
from tests.memory import Memory, claim, turn

LEEDS = claim("2025-01-01", "Leeds")
RUMOUR = claim("2025-02-01", "Oslo", speaker="ben")
MOVE = claim("2025-02-01", "Oslo")


def ruled(memory, choice, entry=None, actor="kim", audience=None, **options):
    entry = entry or memory.read("conflicts")[0]
    return rule(memory.database, memory.tenant, audience, entry["id"], choice, Signature(actor, "asked her"), **options)


def reading(memory, look):
    with memory.database.connection() as connection:
        return look(Reader.for_channel(connection, memory.tenant, None))


@pytest.mark.parametrize(
    ("challenger", "choice", "values", "outcome"),
    [
        (RUMOUR, "accept", ["Oslo"], "superseded"),
        (RUMOUR, "reject", ["Leeds"], "rejected"),
        (RUMOUR, "both", ["Leeds", "Oslo"], "both"),
        (MOVE, "accept", ["Oslo"], "superseded"),
        (MOVE, "reject", ["Leeds"], "rejected"),
        (MOVE, "both", ["Leeds", "Oslo"], "both"),
        (MOVE | {"op": "correct"}, "reject", ["Leeds"], "rejected"),
        (MOVE | {"op": "correct"}, "both", ["Leeds", "Oslo"], "both"),
        (MOVE | {"op": "retract", "value": "Leeds"}, "reject", ["Leeds"], "rejected"),
        (RUMOUR | {"op": "retract", "value": "Leeds"}, "accept", [], "retracted"),
        (RUMOUR | {"key": "allergy", "value": "nuts"}, "accept", ["nuts", "Leeds"], "accepted"),
        (MOVE | {"confidence": 0.2}, "accept", ["Oslo"], "superseded"),
    ],
)
def test_a_ruling_changes_the_facts_keeps_the_id_and_can_be_undone(memory, challenger, choice, values, outcome):
    memory.remember(LEEDS, challenger)
    before = memory.read("conflicts"), memory.statuses()
    ruled(memory, choice)
    (entry,) = memory.read("conflicts")
    assert (memory.values(), entry["id"], entry["outcome"], entry["open"]) == (
        values,
        before[0][0]["id"],
        outcome,
        False,
    )
    assert (entry["ruling"]["actor"], "analyst" in entry["reason"]) == ("kim", True)
    ruled(memory, "undo", actor="lee")
    assert (memory.read("conflicts"), memory.statuses()) == before
    (made,) = reading(memory, lambda reader: rulings.trail(reader.connection, "default", ""))
    assert (made["actor"], made["undone_by"]) == ("kim", "lee")


@pytest.mark.parametrize("challenger", [RUMOUR, MOVE])
def test_an_analyst_sets_a_third_value(memory, challenger):
    memory.remember(LEEDS, challenger)
    before = memory.statuses()
    assert not ruled(memory, "set", value="Bergen")["open"]
    assert memory.values() == ["Bergen"]
    ruled(memory, "undo")
    assert memory.statuses() == before


@pytest.mark.parametrize(("choice", "kept"), [("accept", ["Oslo"]), ("reject", ["Leeds"]), ("both", ["Leeds", "Oslo"])])
@pytest.mark.parametrize("pin", [False, True])
def test_it_yields_to_the_persons_later_word_unless_pinned(memory, choice, kept, pin):
    memory.remember(LEEDS, RUMOUR)
    ruled(memory, choice, pin=pin)
    memory.remember(claim("2025-06-01", "Rome"))
    assert memory.values() == (kept if pin else ["Rome"])


def test_of_two_kept_values_either_can_be_repeated_or_ended_alone(memory):
    memory.remember(LEEDS, MOVE)
    ruled(memory, "both")
    memory.remember(claim("2025-03-01", "Leeds"))
    memory.remember(claim("2025-04-01", "Oslo"))
    assert memory.values() == ["Leeds", "Oslo"]
    memory.remember(claim("2025-05-01", "Oslo", op="retract"))
    assert memory.values() == ["Leeds"]


def test_a_rejection_covers_the_repeats_but_not_an_earlier_spell(memory):
    memory.remember(claim("2024-01-01", "Oslo"), LEEDS, MOVE, claim("2025-03-01", "Oslo"))
    ruled(memory, "reject", memory.read("conflicts")[1])
    assert (memory.values(), memory.statuses()[0]) == (["Leeds"], ("Oslo", "past"))


def test_it_outlives_re_extraction(memory, scripted, drain):
    memory.store(turn(1, "lives_in = Leeds"), turn(900, "lives_in = Oslo"))
    drain()
    first = ruled(memory, "reject")
    scripted.respond = lambda asked: claims(
        *(proposal(n, "lives_in", text[11:], text, confidence=0.8) for n, text in asked.turns.items())
    )
    with memory.database.connection() as connection:
        windows.reopen(connection, "default", [1, 2])
    drain()
    (again,) = memory.read("conflicts", outcome="rejected")
    assert (memory.values(), again["id"] != first["id"], again["ruling"]) == (["Leeds"], True, first["ruling"])
    ruled(memory, "undo", first)
    assert memory.values() == ["Oslo"]


def test_two_analysts_do_not_overwrite_each_other(memory):
    memory.remember(LEEDS, RUMOUR)
    (entry,), start = memory.read("conflicts"), threading.Barrier(2)

    def attempt(actor, choice):
        start.wait()
        try:
            return ruled(memory, choice, entry, actor, seen=version_of(entry))["ruling"]["actor"]
        except RuledMeanwhile:
            return None

    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(attempt, ("kim", "lee"), ("accept", "reject")))
    assert memory.sql("select actor from rulings") == [(winner,)]
    with pytest.raises(RuledMeanwhile, match=winner):
        ruled(memory, "both", actor="max")
    assert ruled(memory, "both", actor=winner)["outcome"] == "both"
    assert memory.sql("select rule from rulings") == [("lower_authority",)] * 2


@pytest.mark.parametrize("choice", ["both", "undo", "set"])
def test_what_makes_no_sense_is_refused(memory, choice):
    memory.remember(RUMOUR | {"key": "allergy"})
    with pytest.raises(BadRuling):
        ruled(memory, choice)
    assert memory.sql("select * from rulings") == []


def test_a_ruling_follows_its_channel_and_hints_at_nothing(memory):
    memory.remember(LEEDS, RUMOUR | {"channel": "D1", "visibility": "private"})
    (entry,) = memory.read("conflicts", "D1")
    with pytest.raises(NoSuchEntry):
        ruled(memory, "accept", entry, audience="")
    ruled(memory, "reject", entry, pin=True)
    memory.remember(claim("2025-06-01", "Rome"))
    assert (memory.values(), memory.values(channel="D1")) == (["Rome"], ["Leeds"])
    assert reading(memory, lambda reader: rulings.trail(reader.connection, "default", "")) == []
    memory.report_channel("D1", "public")
    assert memory.values() == ["Leeds"]


@pytest.mark.parametrize(
    "options", [{"choice": "accept"}, {"choice": "reject", "pin": True}, {"choice": "set", "value": "Rome"}]
)
@pytest.mark.parametrize(("number", "word"), [(1, "leeds"), (2, "oslo")])
def test_deleting_a_turn_leaves_its_value_in_no_ruling(memory, options, number, word):
    memory.remember(*(each | {"channel": "general", "turn": str(n)} for n, each in enumerate([LEEDS, RUMOUR], 1)))
    ruled(memory, **options)
    memory.delete(number)
    assert word not in memory.everything_stored().lower()
    erase_person(memory.database, "default", "ana")
    assert memory.sql("select * from rulings") == []


@pytest.mark.parametrize("options", [{"choice": "accept"}, {"choice": "set", "value": "Oslo"}])
def test_a_ruling_goes_back_with_a_split(memory, options):
    memory.remember(LEEDS, RUMOUR)
    memory.store(turn(1, author="U1"))
    merge(memory.database, "default", "U1", "ana")
    ruled(memory, **options)
    split(memory.database, "default", "ana")
    assert (memory.values(subject="ana"), memory.values(subject="U1")) == (["Oslo"], [])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Do not use the `random` module inside strategies")
@settings(max_examples=60)
@given(slots(max_size=8), st.integers(0, 9), st.sampled_from(["accept", "reject", "both"]), st.booleans())
def test_any_ruling_keeps_its_entry_and_undo_restores_everything(database, said, place, choice, pin):
    memory = Memory(database, uuid.uuid4().hex)
    memory.remember(*map(as_record, said))
    facts, log = memory.read("facts", history=True, as_of=TODAY), memory.read("conflicts")
    for entry in log[place % len(log) :][:1] if log else []:
        has_two = entry["holder_claim"] and not (entry["holder_ends"] or entry["challenger_ends"])
        after = ruled(memory, choice if has_two or choice != "both" else "accept", entry, pin=pin)
        assert (after["id"], after["outcome"] != "void", after["open"]) == (entry["id"], True, False)
        ruled(memory, "undo", entry)
    assert memory.read("facts", history=True, as_of=TODAY) == facts
    assert [each for each in memory.read("conflicts") if each["outcome"] != "void"] == log


def test_the_proposed_settings_would_have_agreed_with_the_analysts(memory):
    for subject, when in (("a", "2025-03-01"), ("b", "2025-07-20"), ("c", "2025-11-01")):
        memory.remember(LEEDS | {"subject": subject}, claim(when, "Oslo", subject=subject, speaker="ben"))
    memory.remember(claim("2025-12-01", "cat", "pet", confidence=0.42))
    log = memory.read("conflicts")
    for entry, choice in zip(log, ("reject", "accept", "accept", "accept"), strict=True):
        ruled(memory, choice, entry)
    assert reading(memory, overturns)[0] == {
        "rule": "lower_authority",
        "key": "lives_in",
        "rulings": 3,
        "overturned": 2,
    }
    proposed, wanted = reading(memory, lambda reader: list(proposed_changes(reader))), memory.values()
    assert [(each["key"], each["proposed"]) for each in proposed] == [("lives_in", 199), ("pet", 0.42)]
    for entry in log:
        ruled(memory, "undo", entry)
    for each in proposed:
        change_key(memory.database, "default", each["key"], {each["field"]: each["proposed"]}, Signature("kim", "test"))
    assert memory.values() == wanted


def test_what_if_changes_nothing_and_foretells_the_change(memory):
    memory.remember(LEEDS, MOVE, claim("2025-03-01", "Rome", subject="ben", channel="D1", visibility="dm"))
    memory.remember(claim("2025-04-01", "Pisa", subject="ben", channel="D1"))
    stored = memory.everything_stored()
    (row,) = reading(memory, lambda reader: what_if(reader, "City", {"cardinality": "many"})).changed
    assert (row["value"], row["was"]["status"], row["would_be"]["status"]) == ("Leeds", "past", "current")
    assert memory.everything_stored() == stored
    change_key(memory.database, "default", "City", {"cardinality": "many"}, Signature("kim", '"two homes"\n[evil]'))
    assert memory.values(channel="D1") == ["Leeds", "Oslo", "Rome", "Pisa"]
    assert "evil" not in reading(memory, lambda reader: tenants.catalogue(reader.connection, "default")).keys


def test_a_reason_given_beside_a_private_holder_is_not_published(memory):
    memory.remember(LEEDS, MOVE)
    ruled(memory, "reject")
    memory.remember(claim("2025-01-15", "Zanzibar", channel="D1", visibility="dm"))
    (entry,) = (each for each in memory.read("conflicts", "D1") if each["ruling"])
    assert entry["holder_value"] == "Zanzibar"
    with pytest.raises(Ambiguous, match="without the channel"):
        ruled(memory, "accept", entry, audience="D1")


def test_a_private_entry_does_not_undo_a_public_ruling(memory):
    memory.remember(LEEDS, MOVE)
    ruled(memory, "set", value="Rome")
    memory.remember(claim("2025-02-15", "Oslo", channel="D1", visibility="dm"))
    (private,) = (each for each in memory.read("conflicts", "D1") if each["holder_channel"] == "D1")
    with pytest.raises(BadRuling, match="public"):
        ruled(memory, "undo", private, audience="D1")
    assert memory.values() == ["Rome"]


def test_a_ruling_forgets_a_holder_that_a_split_gave_to_someone_else(memory):
    memory.remember(claim("2025-01-01", "Zanzibar", subject="U2"), MOVE)
    merge(memory.database, "default", "ana", "U2")
    ruled(memory, "reject")
    split(memory.database, "default", "U2")
    erase_person(memory.database, "default", "U2")
    assert "Zanzibar" not in memory.everything_stored()


def test_a_ruling_follows_a_channel_whose_claims_have_gone(memory):
    memory.remember(LEEDS | {"channel": "general", "turn": "1"}, MOVE | {"channel": "team"})
    ruled(memory, "reject")
    memory.delete(1)
    memory.report_channel("general", "private")
    assert (memory.values(), memory.values(channel="general")) == (["Oslo"], ["Oslo"])
    memory.report_channel("general", "public", "2026-02-01T00:00:00Z")
    assert memory.values() == []


def test_a_ruling_that_rests_only_on_a_private_repeat_is_private(memory):
    first = RUMOUR | {"channel": "general", "turn": "1"}
    memory.remember(LEEDS, first, RUMOUR | {"ts": "2025-02-02T00:00:00Z", "channel": "team"})
    ruled(memory, "reject")
    memory.report_channel("team", "private")
    memory.delete(1)
    assert reading(memory, lambda reader: rulings.trail(reader.connection, "default", "")) == []


def test_a_public_turn_shows_no_call_that_read_a_private_one(memory, drain):
    memory.store(turn(1, "owns = kayak"), turn(900, "owns = secret", channel="D1", visibility="dm"))
    drain()
    memory.sql("""update traces set source_turns = source_turns || '{"channel": "general", "id": "1"}'""")
    assert "secret" not in str(reading(memory, lambda reader: explain.of_turn(reader, "1")))


@pytest.mark.parametrize(
    ("later", "choice", "kept"),
    [
        ([claim("2025-03-01", "Oslo")], "reject", "Oslo"),
        ([claim("2025-03-01", "Rome"), RUMOUR | {"ts": "2025-04-01"}], "accept", "Rome"),
    ],
)
def test_a_ruling_on_hearsay_stops_where_the_person_spoke(memory, later, choice, kept):
    memory.remember(LEEDS, RUMOUR, *later)
    ruled(memory, choice)
    assert memory.values() == [kept]


def test_a_third_value_ends_the_one_that_is_left_of_two(memory):
    memory.remember(LEEDS, MOVE)
    ruled(memory, "both")
    memory.remember(claim("2025-03-01", "Leeds", op="retract"), claim("2025-04-01", "Rome"))
    assert memory.values() == ["Rome"]


def test_one_turn_with_one_value_under_two_keys_takes_two_rulings(memory):
    said = {"channel": "general", "turn": "1", "confidence": 0.2}
    memory.remember(MOVE | said, MOVE | said | {"key": "hometown"})
    for entry in memory.read("conflicts"):
        ruled(memory, "accept", entry)
    assert memory.values() == ["Oslo", "Oslo"]


def test_what_a_pinned_rejection_holds_off_is_in_the_review_queue_and_can_be_accepted(memory):
    memory.remember(claim("2025-01-01", "nuts", "allergy", speaker="ben"))
    ruled(memory, "reject", pin=True)
    memory.remember(claim("2025-02-01", "nuts", "allergy"))
    (entry,) = memory.read("conflicts", only_open=True)
    assert (memory.values(), entry["challenger_speaker"], entry["ruling"]) == ([], "ana", None)
    ruled(memory, "accept", entry)
    memory.remember(claim("2025-03-01", "nuts", "allergy"))
    assert (memory.values(), memory.read("conflicts", only_open=True)) == (["nuts"], [])
