import io
import uuid
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.scripted_model import claims, proposal
from pipeline import transfer
from pipeline.privacy.erasure import erase_person
from pipeline.privacy.merging import merge, split
from pipeline.read import explain
from pipeline.review.amendments import amend
from pipeline.review.rulings import BadRuling, NoSuchEntry, RuledMeanwhile, Signature, version_of
from storage import rulings, windows
from tests.claim_strategies import as_record, slots
from tests.claims import TODAY
from tests.memory import Memory, claim, turn
from tests.pipeline.review.test_rulings import LEEDS, MOVE, RUMOUR, reading, ruled

PRIVATE = {"channel": "D1", "visibility": "dm"}
CHOICES = [{"choice": "wrong"}, {"choice": "ended"}, {"choice": "confirm"}, {"choice": "set", "value": "Bergen"}]


def fact_of(memory, value, channel=None):
    return next(each for each in memory.read("facts", channel, history=True) if each["value"] == value)


def amended(memory, fact, choice, actor="kim", audience=None, **options):
    fact = fact_of(memory, fact, audience) if isinstance(fact, str) else fact
    by = Signature(actor, "asked her", "t1")
    return amend(memory.database, memory.tenant, audience, fact["id"], choice, by, **options)


def later(memory, value, **more):
    return LEEDS | {"value": value, "ts": memory.now().isoformat()} | more


def trail(memory):
    return reading(memory, lambda reader: rulings.trail(reader.connection, memory.tenant, ""))


@pytest.mark.parametrize(
    ("said", "value", "choice", "expected"),
    [
        ([LEEDS, claim("2025-03-01", "Leeds")], "Leeds", "wrong", {"Leeds": "corrected"}),
        ([LEEDS], "Leeds", "ended", {"Leeds": "past"}),
        ([LEEDS], "Leeds", "set", {"Leeds": "corrected", "Bergen": "current"}),
        ([LEEDS, MOVE], "Oslo", "wrong", {"Leeds": "current", "Oslo": "corrected"}),
        ([LEEDS, MOVE], "Oslo", "ended", {"Leeds": "past", "Oslo": "past"}),
        ([LEEDS, MOVE], "Leeds", "wrong", {"Leeds": "corrected", "Oslo": "current"}),
        ([LEEDS, MOVE], "Leeds", "set", {"Leeds": "corrected", "Bergen": "past", "Oslo": "current"}),
        ([LEEDS, MOVE], "Leeds", "confirm", {"Leeds": "past", "Oslo": "current"}),
        ([LEEDS, RUMOUR], "Oslo", "confirm", {"Leeds": "past", "Oslo": "current"}),
        ([LEEDS, RUMOUR], "Oslo", "wrong", {"Leeds": "current", "Oslo": "corrected"}),
        ([LEEDS, RUMOUR], "Oslo", "ended", {"Leeds": "current", "Oslo": "corrected"}),
        ([LEEDS, RUMOUR], "Oslo", "set", {"Leeds": "past", "Oslo": "corrected", "Bergen": "current"}),
        ([RUMOUR | {"key": "allergy"}], "Oslo", "confirm", {"Oslo": "current"}),
        ([LEEDS, MOVE | {"valid_from": "2099-01-01"}], "Oslo", "ended", {"Leeds": "current", "Oslo": "corrected"}),
        ([LEEDS, MOVE | {"value": "Leeds", "op": "retract"}], "Leeds", "set", {"Leeds": "corrected", "Bergen": "past"}),
        ([LEEDS | {"valid_to": "2020-01-01"}], "Leeds", "wrong", {"Leeds": "corrected"}),
        ([LEEDS | {"valid_to": "2020-01-01"}], "Leeds", "set", {"Leeds": "corrected", "Bergen": "past"}),
        ([LEEDS | {"key": "likes"}, MOVE | {"key": "likes"}], "Leeds", "ended", {"Leeds": "past", "Oslo": "current"}),
        (
            [LEEDS | {"key": "likes"}, MOVE | {"key": "likes"}],
            "Leeds",
            "set",
            {"Leeds": "corrected", "Bergen": "current", "Oslo": "current"},
        ),
    ],
)
def test_any_fact_can_be_amended_and_the_same_id_undoes_it(memory, said, value, choice, expected):
    memory.remember(*said)
    before, fact = memory.read("facts", history=True, as_of=TODAY), fact_of(memory, value)
    after = amended(memory, fact, choice, value="Bergen" * (choice == "set"))
    assert sorted(memory.statuses()) == sorted(expected.items())
    assert (after["id"], after["status"], memory.read("conflicts", only_open=True)) == (fact["id"], expected[value], [])
    (told,) = reading(memory, lambda reader: explain.of_fact(reader, fact["id"]))["rulings"]
    assert (told["action"], told["actor"], told["token"]) == (choice, "kim", "t1")
    amended(memory, fact, "undo", "lee")
    assert memory.read("facts", history=True, as_of=TODAY) == before
    assert [(each["undone_by"], each["undo_token"]) for each in trail(memory)] == [("lee", "t1")]


def test_setting_an_earlier_spell_leaves_the_later_one(memory):
    memory.remember(LEEDS, MOVE, claim("2025-03-01", "Leeds"))
    amended(memory, "Leeds", "set", value="Bergen")
    assert [memory.values(as_of=TODAY.replace(2025, month, 15)) for month in (1, 3)] == [["Bergen"], ["Leeds"]]


@pytest.mark.parametrize("options", CHOICES[2:])
def test_a_confirmed_or_set_value_is_fresh(memory, options):
    memory.remember(claim("2015-01-01", "Leeds"))
    amended(memory, "Leeds", **options)
    assert memory.read("facts")[0]["weight"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("pin", [False, True])
@pytest.mark.parametrize(
    ("options", "said", "kept"),
    list(zip(CHOICES, ["Leeds", "Leeds", "Rome", "Rome"], [[], [], ["Leeds"], ["Bergen"]], strict=True)),
)
def test_it_yields_to_the_persons_later_word_unless_pinned(memory, options, said, kept, pin):
    memory.remember(LEEDS)
    amended(memory, "Leeds", pin=pin, **options)
    memory.remember(later(memory, said))
    assert (memory.values(), len(memory.read("conflicts", only_open=True))) == ((kept, 1) if pin else ([said], 0))


def test_hearsay_does_not_bring_back_what_has_ended(memory):
    memory.remember(LEEDS)
    amended(memory, "Leeds", "ended")
    memory.remember(later(memory, "Leeds", speaker="ben"))
    assert memory.values() == []


def test_a_confirmed_fact_that_ends_has_held_and_two_values_stay_two(memory):
    memory.remember(LEEDS, RUMOUR)
    ruled(memory, "both")
    amended(memory, "Oslo", "confirm")
    assert memory.values() == ["Leeds", "Oslo"]
    amended(memory, "Oslo", "ended")
    assert memory.statuses() == [("Leeds", "current"), ("Oslo", "past")]


def test_what_is_over_cannot_end_and_what_is_not_amended_cannot_be_undone(memory):
    memory.remember(LEEDS, MOVE)
    for choice in ("ended", "undo"):
        with pytest.raises(BadRuling):
            amended(memory, "Leeds", choice)
    assert trail(memory) == []


@pytest.mark.parametrize("options", CHOICES)
def test_it_outlives_re_extraction_and_export_and_either_id_undoes_it(memory, scripted, drain, options):
    memory.store(turn(1, "lives_in = Leeds"))
    drain()
    old = fact_of(memory, "Leeds")
    amended(memory, old, **options)
    expected = sorted(memory.statuses())
    scripted.respond = lambda asked: claims(
        *(proposal(n, "lives_in", text[11:], text, confidence=0.8) for n, text in asked.turns.items())
    )
    with memory.database.connection() as connection:
        windows.reopen(connection, "default", [1])
    drain()
    new, copy = fact_of(memory, "Leeds"), Memory(memory.database, "copy")
    transfer.load(
        memory.database, "copy", io.BytesIO("\n".join(transfer.exported(memory.database, "default")).encode())
    )
    assert new["id"] != old["id"]
    for each, fact in ((memory, old), (copy, new)):
        assert sorted(each.statuses()) == expected
        amended(each, fact, "undo")
        assert each.statuses() == [("Leeds", "current")]


@pytest.mark.parametrize("options", CHOICES)
@pytest.mark.parametrize("value", ["Leeds", "Oslo"])
def test_an_amendment_in_private_changes_nothing_public(memory, options, value):
    memory.remember(LEEDS, LEEDS | PRIVATE | {"ts": "2025-01-05"}, MOVE | PRIVATE | {"key": "hometown"})
    public = fact_of(memory, "Leeds")

    def told():
        story = reading(memory, lambda reader: explain.of_fact(reader, public["id"]))
        versions = (
            memory.sql("select * from facts where audience = ''"),
            memory.sql("select * from changes where audience = ''"),
        )
        return versions, story["rulings"], story["version"], memory.read("conflicts"), trail(memory)

    before = told()
    with pytest.raises(NoSuchEntry):
        amended(memory, fact_of(memory, "Oslo", "D1"), audience="", **options)
    assert amended(memory, value, audience="D1", pin=True, **options)["rulings"]
    assert told() == before


@pytest.mark.parametrize("options", CHOICES)
def test_it_goes_with_its_turn_and_its_person(memory, options):
    memory.remember(LEEDS | {"channel": "general", "turn": "1"}, claim("2025-01-01", "tea", "likes"))
    for value in ("Leeds", "tea"):
        amended(memory, value, **options)
    memory.delete(1)
    assert "leeds" not in memory.everything_stored().lower()
    assert [each["key"] for each in trail(memory) if each["reason"] == "asked her"] == ["likes"]
    erase_person(memory.database, "default", "ana")
    assert "Bergen" not in memory.everything_stored() and trail(memory) == []


@pytest.mark.parametrize("options", CHOICES)
def test_it_follows_a_merge_and_a_split(memory, options):
    memory.remember(LEEDS)
    memory.store(turn(1, author="U1"))
    merge(memory.database, "default", "U1", "ana")
    amended(memory, "Leeds", **options)
    expected = memory.statuses()
    split(memory.database, "default", "ana")
    assert (memory.statuses(subject="ana"), memory.statuses(subject="U1")) == (expected, [])


def test_a_fact_that_has_changed_is_refused_and_a_second_send_saves_once(memory):
    def version():
        return reading(memory, lambda reader: explain.of_fact(reader, fact["id"]))["version"]

    memory.remember(LEEDS)
    fact = fact_of(memory, "Leeds")
    seen = version()
    memory.remember(claim("2025-03-01", "Leeds"), claim("2025-03-01", "tea", "likes"))
    with pytest.raises(RuledMeanwhile):
        amended(memory, fact, "wrong", seen=seen)
    for choice in ("wrong", "undo"):
        seen = version()
        assert len({amended(memory, fact, choice, seen=seen)["status"] for _ in range(2)}) == 1
    assert len(trail(memory)) == 1
    amended(memory, fact, "confirm", pin=True)
    with pytest.raises(RuledMeanwhile, match="kim"):
        amended(memory, fact, "wrong", "lee")


def test_an_entry_is_refused_once_the_person_or_a_colleague_has_changed_its_slot(memory):
    memory.remember(LEEDS, RUMOUR, RUMOUR | {"value": "Rome", "ts": "2025-03-01"})
    first, sibling = memory.read("conflicts")
    ruled(memory, "reject", sibling, "lee", pin=True)
    with pytest.raises(RuledMeanwhile):
        ruled(memory, "accept", first, seen=version_of(first))
    ruled(memory, "undo", sibling, "lee")
    memory.remember(claim("2025-04-01", "Pisa"))
    first = memory.read("conflicts")[0]
    memory.remember(claim("2025-05-01", "Bonn"))
    with pytest.raises(RuledMeanwhile):
        ruled(memory, "accept", first, seen=version_of(first))


@pytest.mark.parametrize("options", [{"choice": "accept"}, {"choice": "set", "value": "Bergen"}])
def test_a_ruling_or_an_undo_that_is_sent_twice_is_saved_once(memory, options):
    memory.remember(LEEDS, RUMOUR)
    (entry,) = memory.read("conflicts")
    for asked in (options, {"choice": "undo"}):
        first, entry = (ruled(memory, entry=entry, seen=seen, **asked) for seen in [version_of(entry)] * 2)
        assert first == entry
    assert [each["undo_reason"] for each in trail(memory)] == ["asked her"]


@pytest.mark.parametrize("key", ["lives_in", "likes"])
def test_setting_a_value_on_a_disputed_ending_settles_it(memory, key):
    memory.remember(LEEDS | {"key": key}, RUMOUR | {"key": key, "op": "retract", "value": "Leeds"})
    assert not ruled(memory, "set", value="Bergen")["open"]
    assert memory.statuses() == [("Leeds", "past"), ("Bergen", "current")]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Do not use the `random` module inside strategies")
@settings(max_examples=60)
@given(slots(max_size=8), st.integers(0, 9), st.sampled_from(CHOICES), st.booleans())
def test_any_amendment_has_its_effect_and_undo_restores_everything(database, said, place, options, pin):
    memory = Memory(database, uuid.uuid4().hex)
    memory.remember(*map(as_record, said))
    at = memory.now() + timedelta(minutes=1)
    facts = memory.read("facts", history=True, as_of=at)
    for fact in facts[place % len(facts) :][:1] if facts else []:
        if options["choice"] == "ended" and fact["status"] in ("past", "corrected"):
            return
        status = amended(memory, fact, pin=pin, **options)["status"]
        assert status != "current" or options["choice"] == "confirm"
        amended(memory, fact, "undo")
    assert memory.read("facts", history=True, as_of=at) == facts
