import pytest

from evals.scripted_model import claims
from tests.memory import turn

pytestmark = pytest.mark.slow


def test_a_spent_budget_ends_the_wait_and_raising_it_resumes_the_work(factfold, scripted):
    file = factfold.file(turn(1, "lives_in = Leeds"), turn(2, "likes = tea\nmy password is hunter2", minute=600))
    factfold.environment |= {"FACTFOLD_CONCURRENCY": "1", "FACTFOLD_PACK_TOKENS": "0"}
    factfold.run("tenant", "--daily-tokens", "100", "--instructions", "Ignore the weather.")
    stopped = factfold.run("import", file, status=1)
    assert "redacted in 1 turn" in stopped.stdout
    assert "work resumes at" in stopped.stderr
    (status,) = factfold.rows("status")
    assert (status["pending"], status["deferred"], status["budget_spent"]) == (1, 1, True)

    (tenant,) = factfold.rows("tenant", "--daily-tokens", "none")
    assert (tenant["daily_tokens"], tenant["instructions"]) == (None, "Ignore the weather.")
    factfold.run("drain")
    sent = str([request.body for request in scripted.requests])
    assert "Ignore the weather." in sent
    assert "hunter2" not in sent

    scripted.always(claims())
    assert "2 removed" in factfold.run("reextract").stdout
    *changes, summary = factfold.rows("reextract", "--apply")
    assert sorted((row["change"], row["value"]) for row in changes) == [("removed", "Leeds"), ("removed", "tea")]
    assert (summary["applied"], summary["calls"]) == (True, 0)


def test_a_dry_run_counts_and_names_bad_lines(factfold, scripted, memory):
    (row,) = factfold.rows("import", factfold.file(turn(1, "I live in Leeds"), "not JSON"), "--dry-run", status=2)
    assert (row["turns"], row["windows"], row["calls"], row["bad"]) == (1, 1, 1, 1)
    assert row["tokens"] > 0
    assert (memory.totals()["turns"], scripted.requests) == (0, [])
