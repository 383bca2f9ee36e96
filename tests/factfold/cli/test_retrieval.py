import pytest

from tests.memory import claim, lately
from tests.pipeline.chats import conversation, correction
from tests.waiting import eventually
from workers.celery import make_app
from workers.settings import Settings

pytestmark = pytest.mark.slow


def test_a_night_then_every_read_and_a_move(factfold, memory, tmp_path):
    memory.store(*conversation(), *correction(500))
    memory.remember(claim(lately(), "Leeds"))
    del factfold.environment["FACTFOLD_LLM_BASE_URL"], factfold.environment["FACTFOLD_LLM_MODEL"]
    (report,) = factfold.rows("consolidate")
    assert [report[name] for name in ("episodes", "profiles", "lessons", "model_calls")] == [2, 1, 1, 0]
    assert factfold.rows("profile", "Ana")[0]["text"] == "Ana\n- lives in: Leeds"
    assert factfold.rows("search", "Leeds", "--limit", 1)[0].keys() >= {"kind", "text", "score", "sources"}
    assert 0 < factfold.rows("context", "broker", "--budget", 100)[0]["tokens"] <= 100
    assert factfold.rows("facts", "--key", "lives in", "--value", "LEEDS")[0]["value"] == "Leeds"
    assert factfold.rows("who", "Leeds")[0]["subject"] == "ana"
    assert factfold.rows("turns", "--until", "2024-12-31") == []
    assert "typo" in factfold.run("status", "--tenant", "typo", status=2).stderr
    assert "nobody" in factfold.run("profile", "nobody", status=2).stderr

    lesson = memory.summaries("lesson")[0]["id"]
    factfold.run("lessons", "--approve", lesson[:8], "--actor", "kim", "--export", tmp_path / "skills")
    assert len(list(tmp_path.glob("skills/*/SKILL.md"))) == 1

    (tmp_path / "memory.jsonl").write_text(factfold.run("export").stdout)
    assert factfold.rows("import", tmp_path / "memory.jsonl", "--tenant", "moved")[0]["turns"] == 10
    assert "not empty" in factfold.run("load", tmp_path / "memory.jsonl", status=2).stderr
    assert "time zone" in factfold.run("tenant", "--timezone", "Mars/Olympus", status=2).stderr


def test_workers_embed_in_the_background_and_make_up_a_missed_night(factfold, memory, servers):
    memory.store(*conversation())
    memory.cut()
    memory.sql("update tenants set created_at = now() - interval '3 days'")
    factfold.environment["FACTFOLD_EMBEDDER"] = "openai:scripted"
    factfold.run("up")
    assert eventually(lambda: memory.sql("select count(*) from vectors") == [(7,)])
    with make_app(Settings(redis_url=servers.redis_url)) as app:
        app.send_task(app.conf.beat_schedule["consolidate"]["task"])
    assert eventually(memory.summaries)
