import html
import re

import pytest
from playwright.sync_api import expect

from evals.scripted_model import claims, proposal
from tests.factfold.console.test_pages import Browser
from tests.factfold.console.workspace import SCRIPT
from tests.memory import claim, lately, turn


@pytest.fixture
def analyst(api):
    return Browser(api, api.token("review"))


def links(page):
    block = "".join(re.findall(r'<ol class="block">.*?</ol>', page, re.S))
    return [html.unescape(each).removeprefix("/console/") for each in re.findall(r'href="(.*?)"', block)]


def test_ask_shows_the_block_and_each_line_leads_to_its_fact_or_turn(analyst, memory):
    memory.store(turn(1, f"the ferry leaves at noon {SCRIPT}", author_name="Ana"))
    memory.store(turn(2, "the ferry is my secret", channel="D1", visibility="dm"))
    memory.remember(claim(lately(), "Leeds"))
    memory.index()
    page = analyst.get("ask?text=ferry&speaker=Ana")
    assert "who is asking" in page and SCRIPT not in page and "secret" not in page
    (fact,) = memory.read("facts")
    assert links(page) == [f"person?id=ana&fact={fact['id']}#fact-{fact['id']}", "turn?id=1&in=general"]
    assert "noon" in analyst.get(links(page)[1])
    assert "noon" not in analyst.get("ask?text=ferry&known_on=2020-01-01")
    assert memory.sql("select count(*) from reads") == [(0,)]


@pytest.mark.parametrize("field", ["speaker=nobody", "budget=lots", "known_on=soon"])
def test_ask_says_which_field_is_wrong(analyst, field):
    assert 'aria-invalid="true"' in analyst.get(f"ask?text=ferry&{field}", 422)


def test_a_replys_page_shows_what_it_was_served_and_what_has_changed(analyst, memory):
    memory.remember(claim(lately(9), "Leeds"))
    block = memory.context("where do I live?", speaker="ana")
    memory.store(turn(1, "where do I live?"), turn(2, "Hull", author="bot", role="assistant", used=block.read_id))
    memory.store(turn(3, "Hull", author="bot", role="assistant", used="unknown"))
    memory.remember(claim(lately(1), "York"))
    memory.index()
    page = analyst.get("turn?id=2")
    assert all(
        each in page for each in ("lives in: Leeds", "what holds is lives in: York", "Learned since", "Ask it again")
    )
    assert "not on record" in analyst.get("turn?id=3")


def test_a_turns_page_opens_the_call_that_read_it_and_gives_each_claims_real_outcome(analyst, memory, drain, scripted):
    memory.store(turn(1, "good to be here, finally", author_name="Ana"))
    drain()
    scripted.always(claims(proposal(2, "allergy", "nuts", "Ana is allergic to nuts", subject="Ana")))
    memory.store(turn(2, "Ana is allergic to nuts", author="ben"))
    drain()
    first, second = analyst.get("turn?id=1"), analyst.get("turn?id=2")
    assert re.findall(r"<details( open)?><summary>(Read it|Had it)", first) == [(" open", "Read it"), ("", "Had it")]
    assert re.search(r'badge held">held</span><td><a href="/console/person\?id=ana">', second)


def test_a_proposal_that_cites_no_turn_is_shown_as_refused(analyst, memory, drain, scripted):
    scripted.always(claims(proposal(7, "lives_in", "Leeds", "I live in Leeds")))
    memory.store(turn(1, "I live in Leeds"))
    drain()
    assert "all that the model proposed was refused" in analyst.get("turn?id=1")


@pytest.mark.browser
def test_a_wrong_line_is_found_and_amended_by_keyboard(signed_in, memory):
    memory.remember(claim(lately(), "Hull"))
    page = signed_in("ask")
    page.get_by_label("Question").focus()
    page.keyboard.type("where does ana live?\n")
    page.get_by_role("link", name="lives in: Hull").press("Enter")
    page.get_by_label("Your name").focus()
    for typed in ("kim", "she told me", ""):
        page.keyboard.type(typed)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("corrected").first).to_be_visible()
    assert memory.values() == []
