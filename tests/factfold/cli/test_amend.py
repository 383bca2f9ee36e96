import pytest

from tests.memory import claim, lately


@pytest.mark.slow
def test_amend_why_and_the_trail(factfold, memory, tmp_path):
    memory.remember(claim(lately(30), "Leeds"))
    short, signed = memory.read("facts")[0]["id"][:8], ("--actor", "kim", "--reason", "she told me")
    assert factfold.rows("amend", short, "set", "--value", "York", *signed)[0]["status"] == "corrected"
    assert "kim" in factfold.run("why", short).stdout.partition("Rulings")[2]
    assert "current" in factfold.run("amend", short, "undo", *signed).stdout
    assert "no fact has the id" in factfold.run("amend", "ffffffffff", "wrong", *signed, status=2).stderr

    assert "dormant" in factfold.run("what-if", "lives_in", "--half-life-days", "2", "--apply").stderr
    (tmp_path / "keys.toml").write_text("[tier]")
    loaded = {row["key"]: row for row in factfold.rows("keys", "--load", str(tmp_path / "keys.toml"), *signed)}
    assert loaded["lives_in"]["half_life_days"] == 2
    assert [(row["action"], row["actor"]) for row in factfold.rows("rulings")] == [
        ("load", "kim"),
        ("tune", "command line"),
        ("set", "kim"),
    ]
    assert "setting" in factfold.run("rulings").stdout
