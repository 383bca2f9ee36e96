import json
import os
import subprocess
import time

import pytest

from tests.memory import turn

pytestmark = pytest.mark.slow


def test_a_full_import_after_a_trial_gives_what_it_gives_alone(factfold):
    path = factfold.file(
        turn(1, "I moved\nlives_in = Leeds"),
        turn(2, "I keep one\npet = cat", channel="hr", visibility="private"),
        turn(3000, "I moved again\nlives_in = York"),
        turn(3001, "I am strict\ndiet = vegan", channel="hr"),
    )
    part = ("--since", "2025-01-02", "--channel", "hr")
    assert factfold.rows("import", path, *part, "--dry-run")[0]["read"] == 1
    assert factfold.rows("import", path, *part)[0]["stored"] == 1
    assert factfold.rows("facts") == []
    assert factfold.rows("import", path)[0]["stored"] == 3
    factfold.run("import", path, "--tenant", "alone")
    after, alone = (
        [(row["value"], row["status"], row["sources"]) for row in factfold.rows("facts", "--history", *options)]
        for options in (("--channel", "hr"), ("--channel", "hr", "--tenant", "alone"))
    )
    assert after == alone and len(after) == 4
    assert factfold.rows("import", path, "--no-wait")[0]["stored"] == 0
    assert "holds no turns" in factfold.run("import", factfold.file(), status=2).stderr


def test_a_log_stays_private_and_an_erased_one_does_not_return(factfold):
    path = factfold.file([{"role": "user", "content": "I keep bees"}])
    assert "--author" in factfold.run("import", path, "--no-wait", status=2).stderr
    assert "factfold channels" not in factfold.run("import", path, "--no-wait", "--author", "U1").stderr
    assert factfold.rows("turns") == []
    assert [row["author"] for row in factfold.rows("turns", "--channel", "assistant:U1")] == ["U1"]
    factfold.run("erase", "--person", "U1", "--yes")
    os.utime(path, (time.time() + 5,) * 2)
    assert factfold.rows("import", path, "--no-wait", "--author", "U1")[0]["left_out"] == 1


def test_csv_and_memories_come_through_a_pipe(factfold):
    def piped(text, *command):
        command = factfold.command(*command, "-", "--json")
        done = subprocess.run(command, input=text, env=factfold.environment, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout)["stored"], done.stderr

    status, stored, told = piped("ID;Channel;Author;TS;Text\n1;c;a;1.3.2025;hi\n2;c;a;soon;hi", "import", "--no-wait")
    assert (status, stored) == (2, 1) and "standard input line 3: ts:" in told
    page = json.dumps({"results": [{"memory": "Keeps bees", "created_at": "2025-03-01T09:30:00Z"}]}, indent=2)
    assert piped(page, "remember", "--subject", "U1")[:2] == (0, 1)
    assert [(row["subject"], row["value"]) for row in factfold.rows("facts")] == [("U1", "Keeps bees")]
