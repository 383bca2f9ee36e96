import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.factfold.console.workspace import fill

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def pages(memory, scripted, drain):
    """The workspace, and the address of every page."""
    fill(memory, scripted, drain)
    (dispute,) = memory.read("conflicts", outcome="disputed")
    return [
        *("", "?subject=Ana&since=nonsense", "?key=none", f"conflict?id={dispute['id']}"),
        *("review", "review/lessons", "review/verdicts", "people", "person?id=ana", "person?id=layla"),
        *("turn?id=50001", "turn?id=3", "health", "rulings", "what-if", "what-if?key=team&cardinality=many"),
        *("charts", "ask", "ask?text=lives&speaker=ana"),
    ]


@pytest.fixture
def signed_in(api):
    """Open a page for one more analyst, in the system's Chromium or else the one from `playwright install chromium`."""
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or playwright.chromium.executable_path
        if not (Path(program).exists() or os.environ.get("CI")):
            pytest.skip("Chromium is not installed; `.venv/bin/playwright install chromium` gets it")
        browser, troubles = playwright.chromium.launch(executable_path=program, args=QUIET), []

        def open_page(address="", **grant):
            opened = browser.new_page()
            opened.on("pageerror", lambda error: troubles.append(error))
            opened.on("request", lambda request: request.url.startswith(api.url) or troubles.append(request.url))
            opened.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
            opened.goto(
                f"{api.url}/console/{address}{'&' if '?' in address else '?'}token={api.token('review', **grant)}"
            )
            return opened

        yield open_page
        browser.close()
    assert troubles == []
