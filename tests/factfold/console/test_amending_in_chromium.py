from playwright.sync_api import expect

from tests.factfold.console import test_in_chromium

page, pytestmark = test_in_chromium.page, test_in_chromium.pytestmark


def test_an_analyst_sets_a_fact_and_is_stopped_after_editing_a_previewed_setting(page, api, memory):
    (fact,) = memory.read("facts", subject="ana", key="lives_in")
    page.goto(f"{api.url}/console/person?id=ana")
    version = page.locator(f"#fact-{fact['id']}")
    version.get_by_text("Amend").click()
    version.get_by_label("Your name").fill("kim")
    version.get_by_label("Reason").fill("she told me")
    version.get_by_label("The right value").fill("York")
    version.get_by_role("button", name="Set").click()
    expect(version.get_by_role("status")).to_be_in_viewport()
    assert memory.values(subject="ana", key="lives_in") == ["York"]

    page.goto(f"{api.url}/console/what-if?key=team&half_life_days=900")
    page.get_by_label("Half-life in days").fill("9")
    page.get_by_label("Reason").fill("teams change often")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("nothing was applied")).to_be_in_viewport()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("status")).to_contain_text("Applied")
    page.goto(f"{api.url}/console/rulings")
    expect(page.get_by_text("half_life_days = 9")).to_have_count(1)
