import pytest

from tests.pipeline.chats import conversation


@pytest.mark.slow
def test_digest_episodes_and_redo(factfold, memory):
    memory.store(*conversation())
    memory.consolidate()
    day = ("--since", "2025-01-01", "--until", "2025-01-01")
    assert "Still open" in factfold.rows("digest", *day)[0]["text"]
    assert (len(factfold.rows("episodes", *day)), factfold.rows("episodes", "--since", "2025-01-02")) == (1, [])
    assert "earlier" in factfold.run("digest", "--since", "2025-02-01", "--until", "2025-01-01", status=2).stderr
    assert factfold.rows("consolidate", "--redo")[0]["episodes"] == 1
    del factfold.environment["FACTFOLD_LLM_BASE_URL"], factfold.environment["FACTFOLD_LLM_MODEL"]
    assert "hosted model" in factfold.run("consolidate", "--redo", status=2).stderr
