import csv
import io
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.memory import claim, turn

pytestmark = pytest.mark.slow

HOSTILE = "=HYPERLINK(1) \x1b[2J[bold]x[/bold] \u202e 成都"


def test_help_loads_no_model_database_or_celery_code():
    script = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from factfold.cli.main import run; run()"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert "remember" in printed and "factfold.cli.imports" in printed.split()
    heavy = {"psycopg", "celery", "kombu", "numpy", "openai", "onnxruntime", "rattler", "fastapi", "pydantic"}
    assert not heavy & set(printed.split())


def test_version_prints_the_release_and_starts_nothing(bare):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert bare.run("--version").stdout == f"factfold {project['version']}\n"
    assert not (bare.folder / "home").exists()


def test_remembered_claims_are_listed_and_explained(factfold, scripted):
    leeds = claim("2025-01-05", "Leeds", channel="general", turn="1")
    factfold.run(
        "remember", factfold.file(leeds, claim("2025-04-11", "Lisbon"), claim("2025-05-01", "Oslo", speaker="b"))
    )
    (now,) = factfold.rows("facts", "--subject", "ana")
    assert now.keys() >= {"id", "subject", "key", "value", "status", "valid_from", "valid_to", "weight", "sources"}
    assert (now["value"], now["valid_from"], now["valid_to"]) == ("Lisbon", "2025-04-11T00:00:00Z", None)
    (then,) = factfold.rows("facts", "--as-of", "2025-02-01")
    assert (then["status"], then["sources"]) == ("current", [{"channel": "general", "id": "1"}])
    assert factfold.rows("facts", "--known-at", "2025-02-01") == []
    assert "no tenant called other" in factfold.run("facts", "--tenant", "other", status=2).stderr
    assert [row["outcome"] for row in factfold.rows("conflicts", "--open")] == ["disputed"]

    (story,) = factfold.rows("why", now["id"][:8])
    assert [each["status"] for each in story["versions"]] == ["past", "current", "disputed"]
    assert [each["rule"] for each in story["decisions"]] == ["newer_word", "lower_authority"]
    assert "“Lisbon” replaces “Leeds”" in factfold.run("why", now["id"]).stdout
    assert scripted.requests == []


def test_bad_lines_are_named_and_the_good_ones_stored_without_a_worker(factfold, scripted):
    path = factfold.file(turn(1), "{oops", turn(3, ts="soon"), turn(4, tenant="other"))
    done = factfold.run("import", path, "--no-wait", "--json", status=2)
    assert f"{path} line 2: " in done.stderr and f"{path} line 3: ts: " in done.stderr
    assert json.loads(done.stdout).items() >= {"stored": 2, "bad": 2, "pending": 2}.items()
    (status,) = factfold.rows("status")
    assert status.items() >= {"turns": 1, "pending": 1, "parked": 0, "claims": 0, "facts": 0, "running": []}.items()
    assert "waiting for its window to close" in factfold.run("why", "--turn", "1").stdout


def test_private_turns_and_facts_need_their_channel(factfold):
    path = factfold.file(turn(1, "open"), turn(2, "closed", channel="C2", channel_name="hr", author_name="Ana B"))
    factfold.run("import", path, "--no-wait", "--private", "#hr")
    factfold.run("remember", factfold.file(claim("2025-01-01", "Oslo", channel="C2")))
    assert [row["text"] for row in factfold.rows("turns")] == ["open"]
    assert [row["text"] for row in factfold.rows("turns", "--channel", "hr")] == ["closed"]
    (fact,) = factfold.rows("facts", "--channel", "#hr", "--subject", "ana b")
    assert "Oslo" not in factfold.run("why", fact["id"], status=2).stderr
    factfold.run("why", "--turn", "2", status=2)
    assert factfold.rows("why", fact["id"], "--channel", "C2")[0]["claims"][0]["value"] == "Oslo"


def test_chat_text_stays_text_on_the_terminal_in_csv_and_in_json(factfold):
    factfold.environment |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    factfold.run("remember", factfold.file(claim("2025-01-01", "Leeds"), claim("2025-02-01", HOSTILE)))
    shown = factfold.run("facts").stdout
    assert "\x1b" not in shown and "\u202e" not in shown and "[bold]x[/bold]" in shown and "成都" in shown
    assert factfold.rows("facts")[0]["value"] == HOSTILE
    (row,) = csv.DictReader(io.StringIO(factfold.run("conflicts", "--csv").stdout))
    assert row["challenger_value"].startswith("'=HYPERLINK")


def test_keys_are_extended_from_a_file(factfold):
    path = factfold.folder / "keys.toml"
    path.write_bytes(b'\xef\xbb\xbf[plays]\r\ncardinality = "many"\r\n')
    assert factfold.rows("keys", "--load", path)[-1].items() >= {"key": "plays", "cardinality": "many"}.items()
    path.write_text('[plays]\ncardinality = "lots"')
    assert "[plays] cardinality" in factfold.run("keys", "--load", path, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "cause"),
    [
        (["import", "missing.jsonl"], {}, 2, "does not exist"),
        (["facts", "--as-of", "tuesday"], {}, 2, "ISO 8601"),
        (["facts", "--tenant", ""], {}, 2, "UTF-8 text"),
        (["why"], {}, 2, "--turn"),
        (["status"], {"FACTFOLD_CONCURRENCY": "many"}, 2, "FACTFOLD_CONCURRENCY"),
        (["up"], {"FACTFOLD_LLM_BASE_URL": "example"}, 2, "http://"),
        (["drain"], {"FACTFOLD_LLM_MODEL": "m", "FACTFOLD_LLM_BASE_URL": ""}, 2, "export FACTFOLD_LLM_BASE_URL="),
        (["status"], {"FACTFOLD_DATABASE_URL": "not a url"}, 2, "FACTFOLD_DATABASE_URL: must look like"),
    ],
)
def test_a_mistake_gets_its_cause_and_starts_nothing(bare, arguments, variables, status, cause):
    bare.environment |= variables
    assert cause in bare.run(*arguments, status=status).stderr
    assert not (bare.folder / "home").exists()


def test_a_ruling_and_its_undoing(factfold, memory):
    memory.remember(claim("2025-01-01", "Leeds"), claim("2025-02-01", "Oslo", speaker="ben"))
    (entry,) = factfold.rows("conflicts", "--open", "--outcome", "disputed", "--until", "2025-02-01")
    signed = ("--actor", "kim", "--reason", "asked her")
    assert factfold.rows("rule", entry["id"][:8], "accept", *signed)[0]["id"] == entry["id"]
    assert memory.values() == ["Oslo"]
    assert "half_life_days = 30 would agree with 1 of 1" in factfold.run("overturns").stdout
    factfold.run("rule", entry["id"], "undo", *signed)
    assert "no conflict" in factfold.run("rule", "nothing", "undo", *signed, status=2).stderr
    assert len(factfold.rows("what-if", "lives_in", "--half-life-days", 30, "--apply")) == 2
    assert memory.values() == ["Oslo"]


def test_remember_names_the_line_whose_name_two_members_bear(factfold):
    members = [turn(n, author=f"U{n}", author_name=name) for n, name in enumerate(("Alex", "Alex", "Tom"), 1)]
    factfold.run("import", factfold.file(*members), "--no-wait")
    claims = [claim("2025-01-01", "Oslo", subject=name) for name in ("Tom", "Alex")]
    told = factfold.run("remember", factfold.file(*claims), status=2).stderr
    assert "line 2: subject: is the name of more" in " ".join(told.split())
    assert [fact["subject"] for fact in factfold.rows("facts")] == ["U3"]
