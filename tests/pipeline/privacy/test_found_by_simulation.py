"""Faults that tests/simulation found, each in its plainest form."""

import pytest

from evals.scripted_model import claims, proposal
from pipeline.privacy.deletion import drop_text
from pipeline.privacy.erasure import erase_channel, erase_person, opt_in
from pipeline.privacy.expiry import expire
from pipeline.privacy.forgetting import forget
from pipeline.privacy.merging import merge
from pipeline.read.feed import read_feed
from pipeline.review.rulings import Signature, rule
from storage import retention
from tests.memory import claim, turn

AHEAD = "2099-01-01T00:00:00Z"


def test_a_name_still_finds_a_person_who_was_once_erased_by_it(memory, drain):
    ana = {"author": "U1", "author_name": "Ana Ortiz"}
    memory.store(turn(1, **ana))
    erase_person(memory.database, memory.tenant, "Ana Ortiz", for_ever=False)
    memory.store(turn(2, "pet = newt", ts=memory.now().isoformat(), **ana), turn(3, ts=AHEAD, **ana))
    drain()
    assert forget(memory.database, memory.tenant, "Ana Ortiz", key="pet") == 1
    assert erase_person(memory.database, memory.tenant, "Ana Ortiz").turns == 1


def test_a_turn_that_is_left_out_brings_no_name_back(memory):
    dated_ahead = turn(1, author_name="Ana Ortiz", ts=AHEAD)
    memory.store(dated_ahead)
    erase_person(memory.database, memory.tenant, "ana", for_ever=False)
    assert memory.store(dated_ahead).left_out == 1
    assert "Ortiz" not in memory.everything_stored()


def test_erasure_withholds_a_turn_that_named_the_person_before_an_edit(memory, drain):
    memory.store(turn(1, author_name="Ana"), turn(2, "Ana is in rehab", author="ben", channel="random"))
    drain()
    memory.store(turn(2, "never mind", author="ben", channel="random", edited_ts="2025-01-02T00:00:00Z"))
    erase_person(memory.database, memory.tenant, "ana")
    assert "rehab" not in str(memory.sql("select * from traces"))


def _rule_in_private(memory):
    (entry,) = memory.read("conflicts", "D1")
    for choice in ("reject", "undo"):
        rule(memory.database, memory.tenant, "D1", entry["id"], choice, Signature("ida", "I asked her"))


@pytest.mark.parametrize(
    "act",
    [
        lambda memory: memory.delete(2, "D1"),
        lambda memory: memory.store(turn(2, "pet = newt", channel="D1", edited_ts="2025-01-02T00:00:00Z")),
        lambda memory: erase_channel(memory.database, memory.tenant, "D1"),
        _rule_in_private,
    ],
    ids=["delete", "edit", "erase", "rule"],
)
def test_the_public_change_feed_does_not_show_that_something_happened_in_private(memory, drain, act):
    memory.store(
        turn(1, "lives_in = Leeds"), turn(2, "lives_in = Oslo", channel="D1", visibility="dm", author_name="A")
    )
    drain()
    before = {granted: read_feed(memory.database, memory.tenant, [granted], None)["checksum"] for granted in ("", "D1")}
    act(memory)
    drain()
    assert read_feed(memory.database, memory.tenant, [], None)["checksum"] == before[""]
    assert read_feed(memory.database, memory.tenant, ["D1"], None)["checksum"] != before["D1"]


def _expire_everything(memory):
    memory.consolidate()
    with memory.database.connection() as connection:
        retention.store(connection, memory.tenant, retention.Retention(keep_turns_days=1))
    assert expire(memory.database, memory.tenant).turns


@pytest.mark.parametrize(("edited_on", "homes"), [("02", ["Oslo"]), ("03", ["Oslo"]), ("04", ["Porto"])])
def test_an_expired_turn_takes_an_edit_that_is_later_than_its_text(memory, drain, edited_on, homes):
    memory.store(turn(1, "lives_in = Oslo", edited_ts="2025-01-03T00:00:00Z"))
    drain()
    _expire_everything(memory)
    memory.store(turn(1, "lives_in = Porto", edited_ts=f"2025-01-{edited_on}T00:00:00Z"))
    drain()
    assert memory.values() == homes


def test_a_later_correction_does_not_keep_a_value_that_was_forgotten_unread(memory, drain, scripted):
    def read(request):
        stated = {"I live in Leeds": ("Leeds", {}), "sorry, Oslo": ("Oslo", {"op": "correct", "target": "Leeds"})}
        turns = ((number, text, *stated[text]) for number, text in request.turns.items())
        return claims(*(proposal(number, "lives_in", value, text, **more) for number, text, value, more in turns))

    scripted.respond = read
    memory.store(turn(1, "I live in Leeds", ts=memory.now().isoformat()))
    forget(memory.database, memory.tenant, "ana", key="lives_in", value="Leeds")
    memory.store(turn(2, "sorry, Oslo", ts=memory.now().isoformat()))
    drain()
    assert memory.values() == ["Oslo"]
    assert "Leeds" not in str(memory.sql("select * from claims"))


def test_erasure_finds_the_episodes_and_quotes_of_expired_turns_by_the_name(memory, drain, scripted):
    told = "I drove Ana to Rehab in my Saab"
    scripted.always(claims(proposal(1, "owns", "Saab", told)))
    memory.store(turn(1, told, author="ben"), turn(3, "the roads were icy", author="ben"))
    drain()
    _expire_everything(memory)
    assert "Ana" in memory.summaries()[0]["text"]
    memory.store(turn(2, author_name="Ana"))
    erase_person(memory.database, memory.tenant, "ana")
    assert (memory.values(), "Rehab" in memory.everything_stored()) == (["Saab"], False)


@pytest.fixture
def erased_together(memory):
    memory.store(turn(1, author_name="Ana"), turn(2, author="cleo", author_name="Cleo"))
    merge(memory.database, memory.tenant, "ana", "cleo")
    erase_person(memory.database, memory.tenant, "ana", for_ever=False)
    return memory


def test_the_name_of_an_id_that_was_erased_with_another_is_blocked_when_it_opts_out(erased_together):
    memory = erased_together
    erase_person(memory.database, memory.tenant, "cleo")
    memory.store(turn(3, "Cleo is ill", author="ben", ts=AHEAD), turn(4, "Ana is well", author="ben", ts=AHEAD))
    assert memory.sql("select id from turns where withheld") == [("3",)]


@pytest.mark.parametrize("given", ["cleo", "Cleo"])
def test_an_id_that_was_erased_with_another_cannot_opt_that_one_in(erased_together, given):
    memory = erased_together
    erase_person(memory.database, memory.tenant, "ana")
    assert not opt_in(memory.database, memory.tenant, given)
    assert memory.store(turn(3, ts=AHEAD)).left_out == 1


def test_a_second_erasure_reaches_what_was_said_of_the_person_since_the_first(memory, drain):
    memory.store(turn(1, author_name="Ana"))
    erase_person(memory.database, memory.tenant, "ana", for_ever=False)
    memory.store(turn(2, "Ana is in rehab", author="ben", ts=memory.now().isoformat()))
    drain()
    assert "rehab" in str(memory.sql("select * from traces"))
    erase_person(memory.database, memory.tenant, "ana")
    assert "rehab" not in str(memory.sql("select * from traces"))


@pytest.fixture
def tell(memory, drain, hosted_judge):
    def run(*records):
        if records:
            memory.store(*records)
        drain()
        memory.reconcile(hosted_judge)

    return run


def _expire(memory, number):
    with memory.database.transaction() as connection:
        drop_text(connection, memory.tenant, [("general", str(number))], "expired")


def test_a_change_is_compared_with_other_private_claims_once_its_channel_is_opened(memory, tell):
    private = {"visibility": "private"}
    tell(turn(1, "owns = van", channel="team", **private), turn(2, "ended: van", channel="random", **private))
    assert memory.values(channel="team") == ["van"]
    memory.report_channel("random", "public", "2026-02-01T00:00:00Z")
    tell()
    assert memory.values(channel="team") == []


def test_a_change_loses_its_pairs_with_other_private_claims_once_its_channel_is_closed(memory, tell):
    tell(turn(1, "owns = van", channel="team", visibility="private"), turn(2, "ended: boat", channel="random"))
    assert memory.sql("select relation from comparisons") == [("unrelated",)]
    memory.report_channel("random", "private")
    tell()
    assert memory.sql("select relation from comparisons") == []


@pytest.fixture
def answered(memory, tell):
    """An answer, in a window of its own, that is compared with the van only because of its question."""

    def run(answer):
        tell(*(turn(number, f"owns = {thing}") for number, thing in enumerate(["van", "kayak", "bike"])))
        tell(
            turn(900, "Still got the van, like Cleo?", author="ben"),
            turn(2000, "hi", author="cleo", author_name="Cleo"),
        )
        tell(turn(3000, answer, reply_to="900"))
        assert _compared(memory) == ["bike", "kayak", "van"]

    return run


def _compared(memory, number=3000):
    found = (
        "select value from comparisons join claims on claims.id = claim_id where comparisons.turn_id = %s order by 1"
    )
    return [value for (value,) in memory.sql(found, str(number))]


@pytest.mark.parametrize(
    "act",
    [
        lambda memory: memory.delete(900),
        lambda memory: memory.store(turn(900, "Any news?", author="ben", edited_ts="2025-02-01T00:00:00Z")),
        lambda memory: erase_person(memory.database, memory.tenant, "ben"),
        lambda memory: erase_person(memory.database, memory.tenant, "cleo"),
    ],
    ids=["delete", "edit", "erase", "withhold"],
)
def test_an_answer_is_paired_again_when_its_question_changes(memory, tell, answered, act):
    answered("ended: it")
    act(memory)
    tell()
    assert _compared(memory) == ["bike", "kayak"]
    tell(turn(2500, "owns = tent"))
    assert _compared(memory) == ["bike", "tent"]


def test_an_answer_keeps_its_verdict_when_its_question_expires(memory, tell, answered):
    answered("ended: va")
    _expire(memory, 900)
    tell(turn(2500, "owns = tent"))
    assert sorted(memory.values()) == ["bike", "kayak", "tent"]


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_change_is_paired_again_when_a_claim_loses_its_quote(memory, tell, scripted, has_expired):
    memory.store(turn(0, author="cleo", author_name="Cleo"))
    told, respond = "Cleo gave me that rusty green van", scripted.respond
    scripted.always(claims(proposal(2, "owns", "van", told)))
    tell(turn(1, told))
    scripted.respond = respond
    tell(turn(900, "owns = kayak\nowns = bike"), turn(3000, "ended: the rusty green one"))
    assert _compared(memory) == ["bike", "kayak", "van"]
    if has_expired:
        _expire(memory, 1)
    erase_person(memory.database, memory.tenant, "cleo")
    tell()
    assert _compared(memory) == ["bike", "kayak"]


def test_a_change_is_paired_again_when_a_value_that_an_analyst_set_is_undone(memory, tell):
    memory.remember(claim("2024-01-01", "Leeds"), claim("2024-02-01", "Oslo"))
    (entry,) = memory.read("conflicts")
    by = Signature("ida", "I asked her")
    rule(memory.database, memory.tenant, "", entry["id"], "set", by, value="Porto")
    tell(turn(3000, "ended: Oslo", ts=AHEAD))
    assert _compared(memory) == ["Oslo", "Porto"]
    rule(memory.database, memory.tenant, "", entry["id"], "undo", by)
    tell()
    assert _compared(memory) == ["Oslo"]


def test_the_reason_of_a_value_set_on_an_ending_goes_with_that_ending(memory):
    memory.store(turn(1), turn(2, author="ben"))
    said = {"channel": "general"}
    memory.remember(claim("2025-01-01", "Leeds", turn="1", **said))
    memory.remember(claim("2025-01-02", "Leeds", turn="2", op="retract", speaker="ben", **said))
    (entry,) = memory.read("conflicts")
    rule(memory.database, memory.tenant, "", entry["id"], "set", Signature("ida", "Ben said zanzibar"), value="Porto")
    memory.delete(2)
    assert memory.values() == ["Porto"] and "zanzibar" not in memory.everything_stored()


def test_expired_text_does_not_come_back_as_the_revision_of_a_later_edit(memory, drain):
    first = turn(1, "off to zanzibar")
    memory.store(first)
    drain()
    _expire_everything(memory)
    memory.store(first, turn(1, "staying home", edited_ts="2025-01-02T00:00:00Z"))
    assert memory.sql("select text from turns") == [("staying home",)]
    assert memory.sql("select text from turn_revisions") == []
