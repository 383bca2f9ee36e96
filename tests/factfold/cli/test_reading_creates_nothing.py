"""Walk the commands: one that only reads refuses a home, database or tenant that does not exist, and makes none."""

import psycopg
import pytest
import typer

from factfold.cli.failures import reported
from factfold.cli.main import app
from tests.memory import claim, turn

pytestmark = pytest.mark.slow

SIGNED = "--actor kim --reason checked"
OF_A_TENANT = {
    **dict.fromkeys(["status", "tenant", "channels", "token list", "export", "turns", "facts", "stale"], ""),
    **dict.fromkeys(["episodes", "lessons", "reports", "conflicts", "rulings", "overturns"], ""),
    **dict.fromkeys(["tenants", "refused", "webhook list"], ""),
    **dict.fromkeys(["search", "who", "why", "profile"], "ana"),
    "context": "ana --budget 100",
    "digest": "--since 2025-01-01",
    "what-if": "likes --half-life-days 9",
    # These change only what is there.
    **dict.fromkeys(["retry", "reextract", "consolidate", "index", "expire"], ""),
    **dict.fromkeys(["split", "token revoke", "webhook remove"], "ana"),
    "erase": "--whole-tenant --yes",
    "rule": f"1 accept {SIGNED}",
    "amend": f"1 wrong {SIGNED}",
}
OF_AN_INSTALLATION = OF_A_TENANT | {"backup": "file", "drain": ""}
TESTED_APART = {"doctor", "keys"}
MAY_CREATE = {
    *("up", "serve", "migrate", "restore", "import", "remember", "load", "eval", "token create", "webhook add"),
    # What they block may arrive later.
    *("forget", "opt-in", "merge"),
}
WITHOUT_A_DATABASE = {"down", "download"}


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [prefix + name]


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Run a command in this process, which is quicker. Returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FACTFOLD_HOME", str(tmp_path / "mistyped"))
    monkeypatch.setenv("FACTFOLD_JUDGE", "false")

    def run_command(line):
        with pytest.raises(SystemExit) as ended, reported():
            app(line.split())
        return ended.value.code, "".join(capsys.readouterr())

    return run_command


def refusals(run, lines, name, more=""):
    outcomes = {command: run(f"{command} {arguments} {more}") for command, arguments in lines.items()}
    return {command for command, (status, said) in outcomes.items() if status == 2 and name in said}


def test_every_command_is_known_to_read_or_to_write():
    known = {*OF_AN_INSTALLATION, *TESTED_APART, *MAY_CREATE, *WITHOUT_A_DATABASE}
    assert set(commands(typer.main.get_command(app))) == known


def test_a_mistyped_home_is_refused_by_name(run, tmp_path):
    lines = OF_AN_INSTALLATION | {"restore": "file --replace"}
    assert refusals(run, lines, f"no installation of Factfold in {tmp_path / 'mistyped'}") == lines.keys()
    assert list(tmp_path.iterdir()) == []


def test_a_database_that_was_never_set_up_is_refused_by_name(run, servers, monkeypatch):
    monkeypatch.setenv("FACTFOLD_DATABASE_URL", url := servers.new_database("mistyped", template="template0"))
    assert refusals(run, OF_AN_INSTALLATION, "the database mistyped") == OF_AN_INSTALLATION.keys()
    with psycopg.connect(url) as connection:
        assert connection.execute("select from pg_tables where schemaname = 'public'").fetchall() == []


def test_a_mistyped_tenant_is_refused_by_name(run, memory, database_url, monkeypatch):
    monkeypatch.setenv("FACTFOLD_DATABASE_URL", database_url)
    memory.remember(claim("2025-01-01", "Leeds"))
    before, lines = memory.everything_stored(), OF_A_TENANT | dict.fromkeys(TESTED_APART, "")
    assert refusals(run, lines, "no tenant called acne", "--tenant acne") == lines.keys()
    assert memory.everything_stored() == before


def test_a_mistyped_tenant_is_named_by_the_commands_that_go_on(run, memory, database_url, monkeypatch):
    monkeypatch.setenv("FACTFOLD_DATABASE_URL", database_url)
    memory.remember(claim("2025-01-01", "Leeds"))
    of_a_person = "erase --person bo --yes", "opt-in --person bo", "forget --person bo --key pet", "merge bo cy"
    for line in (*of_a_person, "drain"):
        assert "no tenant called acne" in run(f"{line} --tenant acne")[1], line
        assert "no tenant called" not in run(line)[1], line


def test_a_first_check_says_that_there_is_no_installation(run, scripted, monkeypatch, tmp_path):
    monkeypatch.setenv("FACTFOLD_LLM_BASE_URL", scripted.url)
    for line, expected, goes_on_to in (
        ("doctor", 1, "embedder"),
        ("migrate --check", 1, "due"),
        ("keys", 0, "lives_in"),
    ):
        status, said = run(line)
        assert (status, str(tmp_path / "mistyped") in said, goes_on_to in said) == (expected, True, True), said
    assert list(tmp_path.iterdir()) == []


def test_a_first_dry_run_counts_and_leaves_nothing(bare, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    bare.environment["TMPDIR"] = str(temporary)
    done = bare.run("import", bare.file(turn(1), turn(2)), "--dry-run")
    assert "2 would be processed" in done.stdout and str(tmp_path / "home") in done.stderr
    assert not (tmp_path / "home").exists() and list(temporary.glob("factfold-*")) == []
