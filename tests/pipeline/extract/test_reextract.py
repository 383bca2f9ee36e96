import pytest

from evals.scripted_model import claims, cut_json, proposal, status_error
from pipeline.extract.defaults import PACK_TOKENS
from pipeline.extract.reextract import BUDGET_SPENT, Reextraction
from storage import tenants
from storage.previews import Selection
from tests.claims import day
from tests.memory import claim, turn

NEW_READINGS = {
    "lives_in = Leeds town": ("lives_in", "Leeds"),
    "I work at Acme": ("works_at", "Acme"),
    "I like opera": ("likes", "opera"),
}
EXPECTED = [("changed", "Leeds"), ("removed", "tea"), ("added", "Acme")]


def new_model(request):
    found = [(number, text) for number, text in request.turns.items() if text in NEW_READINGS]
    return claims(*(proposal(number, *NEW_READINGS[text], text) for number, text in found))


@pytest.fixture
def reextract(memory, drain, extractor, scripted):
    texts = "lives_in = Leeds town", "likes = tea", "I work at Acme"
    memory.store(*(turn(number, text, minute=1440 * number) for number, text in enumerate(texts)))
    drain()
    scripted.respond = new_model

    def run(apply=False, pack_tokens=PACK_TOKENS, **scope):
        return Reextraction(memory.database, extractor, Selection("default", **scope), 1, pack_tokens).run(apply=apply)

    return run


def changes(report):
    return {(each.change, each.fact["value"]) for each in report.changes}


def test_a_preview_changes_nothing_and_is_applied_without_further_calls(memory, reextract, drain):
    memory.remember(claim("2025-01-02", "chess", key="likes", channel="general", turn="1"))
    before = memory.sql("select * from facts"), memory.sql("select * from claims")
    preview = reextract()
    assert (changes(preview), preview.calls, memory.totals()["model_calls"]) == (set(EXPECTED), 1, 2)
    assert (memory.sql("select * from facts"), memory.sql("select * from claims")) == before

    memory.store(turn(9, "I went for a long walk", minute=9000))
    drain()
    applied = reextract(apply=True)
    assert (changes(applied), applied.calls, applied.left_out) == (set(EXPECTED), 0, 1)
    assert sorted(memory.values()) == ["Acme", "Leeds", "chess"]
    assert memory.sql("select * from staged_extractions") == []


def test_apply_without_a_preview_makes_one_within_its_scope(memory, reextract):
    assert changes(reextract(apply=True, since=day("2025-01-03"))) == {("added", "Acme")}
    assert sorted(memory.values()) == ["Acme", "Leeds town", "tea"]


@pytest.mark.parametrize("response", [cut_json(), status_error(401), status_error(500)])
def test_a_failing_model_removes_no_fact(memory, reextract, scripted, response):
    scripted.always(response)
    report = reextract(apply=True)
    assert (report.changes, report.left_out) == ([], 3)
    assert report.stopped or report.failures
    assert sorted(memory.values()) == ["Leeds town", "tea"]


def test_a_deleted_edited_or_late_turn_takes_what_was_staged(memory, reextract):
    reextract()
    memory.delete(2)
    assert "Acme" not in memory.everything_stored()
    memory.store(turn(1, "likes = coffee", minute=1440, edited_ts="2025-02-01T00:00:00Z"))
    assert memory.sql("select count(*) from staged_extractions") == [(1,)]
    memory.store(turn(7, "just before", minute=-1))
    memory.cut()
    assert memory.sql("select count(*) from staged_extractions") == [(0,)]


def test_a_spent_budget_stops_it_and_it_goes_on_from_there(memory, reextract, limit):
    limit(200)
    stopped = reextract(apply=True, pack_tokens=0)
    assert (stopped.stopped, stopped.calls, stopped.applied) == (BUDGET_SPENT, 1, False)
    limit(None)
    finished = reextract(apply=True)
    assert (changes(finished), finished.calls) == (set(EXPECTED), 1)


def test_a_window_that_the_model_refuses_keeps_its_claims_and_holds_up_no_other(memory, reextract, scripted):
    scripted.respond = lambda request: cut_json() if "likes = tea" in request.texts else new_model(request)
    report = reextract(apply=True)
    assert (report.left_out, report.failures.total()) == (1, 1)
    assert sorted(memory.values()) == ["Acme", "Leeds", "tea"]


def test_new_instructions_need_a_new_preview(memory, reextract):
    reextract()
    with memory.database.connection() as connection:
        tenants.set_instructions(connection, memory.tenant, "Ignore drinks.")
    assert reextract().calls == 1


def test_private_changes_are_shown_only_to_their_channel(memory, reextract, drain, scripted):
    memory.store(turn(8, "I like opera", channel="dm", visibility="dm"))
    scripted.always(claims())
    drain()
    scripted.respond = new_model
    public = reextract()
    assert (changes(public), public.hidden_windows) == (set(EXPECTED), 1)
    private = reextract(channel="dm")
    assert (changes(private), private.calls) == ({("added", "opera")}, 0)
