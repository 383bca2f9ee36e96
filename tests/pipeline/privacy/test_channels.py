"""Closing, opening and excluding channels."""

import pytest

from evals.scripted_model import claims, default_script, proposal
from pipeline.ingest.channels import end_threads, update_channels
from pipeline.privacy.erasure import erase_channel
from pipeline.privacy.forgetting import forget
from pipeline.privacy.visibility import StaysPrivate, overrule
from pipeline.read import explain
from pipeline.records.schemas import ChannelRecord, ThreadRecord
from storage.reading import Reader, UnknownName
from tests.memory import claim, lately, turn

PUBLIC_TURN = turn(5, "hush", visibility="public")
CLOSING_EDIT = turn(1, "edited", visibility="private", edited_ts="2025-02-01T00:00:00Z")
FAR_AHEAD = "2199-01-01T00:00:00Z"


def is_open(memory):
    return bool(memory.read("turns"))


def as_admin(memory, closed=(), excluded=()):
    with memory.database.transaction() as connection:
        overrule(connection, "default", dict(closed), dict(excluded))


def told_in_public(memory):
    with memory.database.connection() as connection:
        reader = Reader.for_channel(connection, "default", None)
        facts, turns = list(reader.facts(history=True)), list(reader.turns())
        stories = [explain.of_fact(reader, each["id"]) for each in facts]
        return str([stories, [explain.of_turn(reader, each["id"]) for each in turns], list(reader.conflicts())])


@pytest.mark.parametrize(
    "batches",
    [
        [[PUBLIC_TURN, CLOSING_EDIT]],
        [[PUBLIC_TURN], [CLOSING_EDIT], [PUBLIC_TURN]],
        [[PUBLIC_TURN | {"ts": FAR_AHEAD}], [CLOSING_EDIT], [PUBLIC_TURN | {"ts": FAR_AHEAD}]],
        [[CLOSING_EDIT], [turn(9, visibility="public", ts="2026-01-01T00:00:00Z")]],
    ],
)
def test_any_turn_closes_a_channel_and_none_opens_it(memory, batches):
    for batch in batches:
        memory.store(*batch)
    memory.remember(claim("2026-06-01", "Leeds", channel="general", visibility="public"))
    assert not is_open(memory) and memory.read("turns", "general")


def test_only_a_later_request_about_the_channel_opens_it(memory):
    memory.store(CLOSING_EDIT)
    memory.remember(claim("2025-01-01", "Leeds", channel="general"))
    memory.report_channel("general", "public", "2025-01-15T00:00:00Z")
    assert not is_open(memory)
    memory.report_channel("general", "public", "2025-02-02T00:00:00Z")
    assert is_open(memory) and memory.values() == ["Leeds"]


def test_a_request_that_is_sent_again_does_not_undo_a_closing(memory):
    opening = ChannelRecord(channel="general", visibility="public", ts=FAR_AHEAD)
    closing = ChannelRecord(channel="general", visibility="private", ts="2025-01-01T00:00:00Z")
    memory.store(PUBLIC_TURN)
    update_channels(memory.database, "default", [opening, closing, opening])
    assert not is_open(memory)


def test_nothing_opens_a_dm(memory):
    memory.store(turn(1, visibility="dm"), turn(2, visibility="private"))
    memory.remember(claim("2026-01-01", "Leeds", channel="general", visibility="public"))
    memory.report_channel("general", "private")
    memory.report_channel("general", "public", FAR_AHEAD)
    with pytest.raises(StaysPrivate):
        as_admin(memory, closed={"general": False})
    assert not is_open(memory) and memory.values() == []


@pytest.fixture
def corrected(memory, scripted, drain):
    """A correction in one channel, whose target was said in another."""

    def correcting(request):
        if "sorry, I meant Leeds" not in request.texts:
            return default_script(request)
        fields = {"op": "correct", "target": "Zanzibar" if "Zanzibar" in str(request.body) else None}
        return claims(proposal(min(request.turns), "lives_in", "Leeds", "I meant Leeds", **fields))

    scripted.respond = correcting
    memory.store(turn(1, "lives_in = Zanzibar", channel="first"))
    drain()
    memory.store(turn(2, "sorry, I meant Leeds"))


REMOVALS = {
    "delete": lambda memory: memory.delete(1, "first"),
    "erase": lambda memory: erase_channel(memory.database, "default", "first"),
    "close": lambda memory: memory.report_channel("first", "private"),
}


@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("is_at_the_model", [False, True])
def test_a_target_goes_with_its_turn(memory, scripted, corrected, drain, removal, is_at_the_model):
    def racing(request):
        scripted.respond = respond
        assert "Zanzibar" in str(request.body)
        REMOVALS[removal](memory)
        return respond(request)

    if is_at_the_model:
        respond, scripted.respond = scripted.respond, racing
    else:
        drain()
        assert "Zanzibar" in told_in_public(memory)
        REMOVALS[removal](memory)
    drain()
    assert memory.values() == ["Leeds"]
    assert "zanzibar" not in told_in_public(memory).lower()
    assert ("zanzibar" in memory.everything_stored().lower()) == (removal == "close")


def test_a_name_is_known_only_where_it_was_used(memory):
    memory.store(turn(1, author_name="Ana"), turn(2, author_name="Nightowl", channel="D1", visibility="dm"))
    memory.store(turn(3, author="U7", author_name="Recluse", channel="D1"))
    memory.remember(claim(lately(), "Leeds", channel="general"))
    assert (memory.profile(), memory.profile(channel="D1")) == ("Ana\n- lives in: Leeds", "Nightowl\n- lives in: Leeds")
    with memory.database.connection() as connection:
        readers = [Reader.for_channel(connection, "default", channel) for channel in (None, "D1")]
        assert readers[1].subject_called("Recluse") == "U7"
        with pytest.raises(UnknownName):
            readers[0].subject_called("Recluse")


def test_closing_a_channel_takes_back_the_names_used_in_it(memory):
    memory.store(turn(1, author_name="Ana"), turn(2, author_name="Nightowl", channel="club"))
    memory.remember(claim(lately(), "Leeds", channel="general"))
    memory.consolidate()
    memory.report_channel("club", "private")
    assert (memory.found("Nightowl"), memory.found("Leeds")) == ([], ["Ana, lives in: Leeds"])
    assert "Nightowl" not in str(memory.sql("select text from profiles"))


def test_an_excluded_channels_unread_turns_reach_no_model(memory, scripted, drain, llm):
    memory.store(turn(1, "pet = newt"))
    as_admin(memory, excluded={"general": True})
    drain()
    memory.consolidate(llm)
    assert (memory.totals()["claims"], memory.totals()["pending"], scripted.requests) == (0, 0, [])


def test_a_channel_that_is_excluded_during_the_call_gives_no_claim(memory, scripted, drain):
    scripted.respond = lambda request: as_admin(memory, excluded={"general": True}) or default_script(request)
    memory.store(turn(1, "pet = newt"))
    drain()
    assert memory.values() == []


def test_an_edit_in_an_excluded_channel_still_replaces_its_claim(memory, drain):
    memory.store(turn(1, "pet = newt"))
    drain()
    as_admin(memory, excluded={"general": True})
    memory.store(turn(1, "pet = toad", edited_ts="2025-02-01T00:00:00Z"))
    drain()
    assert memory.values() == ["toad"]


def test_a_claim_dated_ahead_stays_out_of_an_erased_channel(memory):
    ahead = claim("2199-01-01", "Leeds", channel="general")
    memory.remember(ahead)
    erase_channel(memory.database, "default", "general")
    assert (memory.remember(ahead).left_out, memory.totals()["claims"]) == (1, 0)


def test_a_deleted_thread_takes_its_late_and_half_forgotten_replies(memory, drain):
    memory.store(turn(1, "root"), turn(2, "pet = newt\nlikes = figs", thread="1"))
    drain()
    forget(memory.database, "default", "ana", key="pet")
    end_threads(memory.database, "default", [ThreadRecord(channel="general", thread="1", deleted=True)])
    assert memory.store(turn(3, "late", thread="1")).left_out == 1
    assert (memory.values(), [each["text"] for each in memory.read("turns")]) == ([], ["root"])


def test_an_edit_that_is_not_applied_is_reported(memory, drain):
    memory.store(turn(1, "pet = newt"), turn(2, "ahead", edited_ts=FAR_AHEAD))
    drain()
    forget(memory.database, "default", "ana", key="pet")
    edited = {"edited_ts": "2026-01-01T00:00:00Z"}
    assert memory.store(turn(1, "pet = toad", **edited)).left_out == 1
    assert memory.store(turn(2, "now", **edited)).clashes == 1


def test_an_overlay_stores_only_what_differs(memory):
    def rows():
        return sum(memory.sql(f"select count(*) from {table}")[0][0] for table in ("facts", "evidence", "decisions"))

    memory.remember(*(claim("2025-01-01", f"public {number}", "likes") for number in range(20)))
    before = rows()
    memory.remember(claim("2025-01-02", "figs", "likes", channel="D1", visibility="dm"))
    memory.remember(claim("2025-01-03", "kelp", "likes"))
    assert (rows() - before, len(memory.values()), len(memory.values(channel="D1"))) == (4, 21, 22)
