"""The code in the guides is code that runs."""

import re
from pathlib import Path

import pytest
import yaml
from factfold_client import Client
from factfold_client import slack as on_slack
from slack_bolt import App, BoltRequest
from slack_sdk import WebClient

from tests.client.slack_platform import TEAM, envelope, message
from tests.memory import claim, lately
from tests.waiting import eventually

ROOT = Path(__file__).parents[2]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("platform", ["discord", "slack"])
def test_excerpts_are_verbatim(platform):
    example = (ROOT / f"examples/{platform}_bot.py").read_text()
    excerpts = python_blocks(f"docs/how-to/{platform}.md")
    assert excerpts
    assert [each for each in excerpts if " ".join(each.split()) not in " ".join(example.split())] == []


def test_the_slack_guide_explains_the_whole_manifest():
    manifest = yaml.safe_load((ROOT / "examples/slack_manifest.yaml").read_text())
    asked = [*manifest["oauth_config"]["scopes"]["bot"], *manifest["settings"]["event_subscriptions"]["bot_events"]]
    guide = (ROOT / "docs/how-to/slack.md").read_text()
    assert [each for each in asked if f"`{each}`" not in guide] == []


def test_the_clients_first_examples_run(api, monkeypatch, capsys):
    monkeypatch.setenv("FACTFOLD_URL", api.url)
    monkeypatch.setenv("FACTFOLD_TOKEN", api.token("write", "read"))
    for block in (*python_blocks("client/README.md"), *python_blocks("docs/reference/client.md")):
        exec(block, {})
    assert {"[]", "['Porto']"} <= set(capsys.readouterr().out.splitlines())


def test_the_lines_for_ones_own_slack_bot_answer_from_memory(api, memory, slack):
    app = App(client=WebClient("xoxb-test", slack.url))
    memory.remember(claim(lately(), "Porto", subject="U1"))
    memory.index()
    with Client(api.url, api.token("write", "read")) as client:
        names = {"app": app, "TEAM_ID": TEAM, "Client": lambda: client, "my_model": lambda block, question: block}
        exec(python_blocks("docs/how-to/bot.md")[1], names | {"attach": on_slack.attach, "plain": on_slack.plain})
        app.dispatch(
            BoltRequest(body=envelope(message(1, "who lives in Porto?", type="app_mention")), mode="socket_mode")
        )
        assert eventually(lambda: slack.calls("chat.postMessage"))
    assert "Porto" in slack.calls("chat.postMessage")[0]["text"]
