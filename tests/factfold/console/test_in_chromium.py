import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture
def page(pages, signed_in):
    return signed_in()


def test_an_analyst_finds_a_conflict_reads_why_overrules_it_and_undoes_that(page, memory):
    assert "token" not in page.url
    page.get_by_label("Person").fill("Ana")
    page.get_by_label("Outcome").select_option("disputed")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator(".reason")).to_contain_text("“Oslo” has lower authority than “Leeds”")
    expect(page.locator("blockquote")).to_contain_text(["right by the canal", "pretty sure Ana moved"])

    page.get_by_role("link", name="Details and ruling").click()
    expect(page.get_by_text("should we invite Ana")).to_be_visible()
    page.get_by_label("Your name").fill("kim")
    page.get_by_label("Reason").fill("Ana confirmed it")
    page.get_by_role("button", name="Accept challenger").click()
    expect(page.get_by_role("status")).to_have_text("Readers are now told: Oslo")
    assert memory.values(subject="ana", key="lives_in") == ["Oslo"]

    page.get_by_label("Reason").fill("wrong Ana")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_have_text("Readers are now told: Leeds")
    assert memory.values(subject="ana", key="lives_in") == ["Leeds"]


def test_the_queue_is_worked_by_keyboard_the_most_important_first(page, memory):
    def typed(*pieces):
        with page.expect_navigation():
            for piece in pieces:
                page.keyboard.type(piece)
                page.keyboard.press("Enter")

    page.get_by_role("link", name="Review").click()
    page.wait_for_load_state()
    expect(page.locator("article h2").first).to_contain_text("allergy")
    typed("jpakim", "she told me")
    assert memory.sql("select value, pinned, actor, reason from rulings") == [("sesame", True, "kim", "she told me")]
    typed("jvBergen", "neither")
    assert memory.values(subject="ana", key="lives_in") == ["Bergen"]
    typed("ua slip")
    assert memory.values(subject="ana", key="lives_in") == ["Leeds"]


def test_no_page_overflows_a_phone_or_runs_chat(page, api, pages):
    page.set_viewport_size({"width": 360, "height": 700})
    for address in pages:
        page.goto(f"{api.url}/console/{address}")
        assert page.evaluate("[document.documentElement.scrollWidth, window.hacked]") == [360, None], address
