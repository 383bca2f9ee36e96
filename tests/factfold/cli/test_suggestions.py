"""A command that the output suggests acts on the tenant that was named."""

from typer.main import get_command

from factfold.cli import output
from factfold.cli.main import app


def test_a_suggested_command_names_the_same_tenant(factfold):
    turn = {"id": "1", "channel": "C", "author": "U", "ts": "2025-01-01T00:00:00Z", "text": "team = red"}
    factfold.run("import", factfold.file(turn), "--no-wait", "--tenant", "two words")
    suggested = factfold.run("status", "--tenant", "two words").stdout.split("`")[1::2]
    assert suggested[:2] == ["factfold drain --tenant 'two words'", "factfold up"]


def test_only_commands_that_take_a_tenant_are_given_one(monkeypatch, capsys):
    monkeypatch.setattr(output, "_tenant_option", " --tenant acme")
    for name, command in get_command(app).commands.items():
        output.tell(f"`factfold {name}`")
        if "--tenant" in capsys.readouterr().err:
            for each in getattr(command, "commands", {name: command}).values():
                assert any("--tenant" in option.opts for option in each.params), name
