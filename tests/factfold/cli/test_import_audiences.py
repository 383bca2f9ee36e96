import json
import shlex

from tests.memory import turn

TENANT = ("--tenant", "Ana's guild")


def test_a_discord_export_is_private_until_the_printed_command_is_run(factfold, tmp_path):
    message = {"id": "1", "type": "Default", "timestamp": "2025-03-01T12:30:00Z", "author": {"id": "11"}}
    (export := tmp_path / "export").mkdir()
    for channel in ("stored", "new; one", "named", "empty"):
        messages = [] if channel == "empty" else [message]
        (export / f"{channel}.json").write_text(json.dumps({"channel": {"id": channel}, "messages": messages}))
    factfold.run("import", factfold.file(turn(2, channel="stored")), "--no-wait", *TENANT)

    told = factfold.run("import", export, "--no-wait", "--public", "named", *TENANT).stderr
    assert {row["channel"] for row in factfold.rows("turns", *TENANT)} == {"stored", "named"}
    (command,) = (shlex.split(line) for line in told.splitlines() if line.startswith("factfold "))
    assert command == ["factfold", "channels", "--public", "new; one", *TENANT]
    assert [row["visibility"] for row in factfold.rows(*command[1:])] == ["public"] * 3


def test_a_tenants_export_refuses_a_flag_that_it_would_ignore(factfold):
    factfold.run("tenant", "--timezone", "UTC")
    path = factfold.file(*factfold.run("export").stdout.splitlines())
    assert "factfold channels" in factfold.run("import", path, "--private", "hr", status=2).stderr
