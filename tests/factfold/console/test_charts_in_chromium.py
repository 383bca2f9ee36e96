import csv

import pytest
from playwright.sync_api import expect

from tests.factfold.console.test_in_chromium import page  # noqa: F401

pytestmark = pytest.mark.browser


def test_a_bar_is_opened_by_keyboard_alone(page):  # noqa: F811
    page.get_by_role("combobox", name="Key", exact=True).fill("team")
    page.get_by_role("button", name="Chart these").press("Enter")
    page.get_by_role("link", name="team", exact=True).focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="team, 2025-02-01: 1")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("article")).to_contain_text("2025-02-01")


def test_the_download_follows_filters_that_were_only_typed(page):  # noqa: F811
    page.get_by_role("combobox", name="Key", exact=True).fill("team")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as saved:
        assert [row["key"] for row in csv.DictReader(saved)] == ["team"] * 3
