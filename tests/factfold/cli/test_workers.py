"""The whole path, through real Celery workers."""

import json
import re
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import httpx2
import psutil
import pytest

from evals.scripted_model import ScriptedModel, cut_json, default_script, delayed, status_error
from factfold.embedded.daemons import recorded_daemons
from factfold.embedded.home import STOP_ORDER
from factfold.embedded.processes import is_alive
from tests.memory import Memory, turn
from tests.waiting import eventually
from workers.celery import make_app
from workers.settings import Settings


def values(factfold, *options):
    return [fact["value"] for fact in factfold.rows("facts", *options)]


def processes(factfold, *kinds):
    found = [daemon.process() for kind in kinds for daemon in recorded_daemons(factfold.folder / "home", kind)]
    return [each for process in found if process for each in (process, *process.children(recursive=True))]


@pytest.mark.slow
def test_an_import_gives_facts_and_a_second_adds_nothing(factfold, scripted):
    path = factfold.file(
        turn(1, "lives_in = Leeds"), turn(2, "lives_in = Lisbon", minute=900), turn(3, "pet = cat", tenant="other")
    )
    assert f"Chat text is sent to scripted at {scripted.url}" in factfold.run("import", path).stderr
    assert (values(factfold), values(factfold, "--tenant", "other")) == (["Lisbon"], ["cat"])
    assert processes(factfold, "worker", "beat") == []
    assert (factfold.rows("import", path)[0]["stored"], len(scripted.requests)) == (0, 2)

    log = (factfold.folder / "home/logs/worker.log").read_text()
    done = [json.loads(line) for line in log.splitlines() if "windows done" in line]
    assert sorted((each["tenant"], each["windows"]) for each in done) == [("default", 2), ("other", 1)]
    assert "Lisbon" not in log


@pytest.mark.slow
def test_a_bad_key_and_a_bad_reply_are_failures_that_lose_nothing(factfold, scripted):
    scripted.always(status_error(401))
    assert "Paused" in factfold.run("import", factfold.file(turn(1, "pet = cat")), status=1).stderr
    (status,) = factfold.rows("status")
    assert (status["pending"], "401" in status["paused"][0]["reason"]) == (1, True)

    scripted.always(cut_json())
    assert factfold.rows("drain", status=1) == [{"pending": 0, "parked": 1}]
    assert "1 turn parked" in factfold.run("status").stdout

    scripted.respond = default_script
    assert factfold.rows("retry") == [{"retried": 1}]
    factfold.run("drain")
    assert values(factfold) == ["cat"]


@pytest.mark.slow
def test_a_timeout_exits_1_and_releases_the_window(factfold, scripted, memory):
    scripted.respond = lambda request: delayed(600, default_script(request))
    factfold.run("import", factfold.file(turn(1, "pet = cat")), "--timeout", "4", status=1)
    assert memory.sql("select state, attempts from windows") == [("ready", 0)]


@pytest.mark.slow
def test_a_home_survives_a_lost_redis_and_a_kill_and_stops_whole(bare, scripted):
    bare.environment |= {"FACTFOLD_LLM_BASE_URL": scripted.url, "FACTFOLD_LEASE_SECONDS": "2"}
    bare.run("up")
    for process in processes(bare, "redis"):
        process.kill()
    bare.run("import", bare.file(turn(1, "actually pet = cat")), "--no-wait")
    bare.run("up")
    assert eventually(lambda: values(bare) == ["cat"])

    called = threading.Event()
    scripted.respond = lambda request: called.set() or delayed(600, default_script(request))
    bare.run("import", bare.file(turn(2, "actually diet = vegan", minute=100)), "--no-wait")
    assert called.wait(90)
    killed = processes(bare, *STOP_ORDER)
    for process in filter(is_alive, killed):
        process.kill()
    assert eventually(lambda: not any(map(is_alive, killed)))

    scripted.respond = default_script
    bare.run("up")
    bare.run("drain")
    assert values(bare) == ["vegan", "cat"]
    last = processes(bare, *STOP_ORDER)
    assert bare.rows("down") == [{"stopped": ["api", "beat", "worker", "redis", "postgres"]}]
    assert not any(map(is_alive, last))


@pytest.mark.slow
def test_plain_celery_workers_share_the_work_and_do_each_window_once(factfold, scripted, memory):
    memory.store(*(turn(n, f"owns = rack {n}", minute=n * 100) for n in range(40)))
    memory.cut()
    factfold.environment["FACTFOLD_PACK_TOKENS"] = "8"
    celery = [sys.executable, "-m", "celery", "-A", "workers"]
    commands = [["worker", "-n", "one"], ["worker", "-n", "two", "--pool=prefork", "--concurrency=2"], ["beat"]]
    quiet = {"env": factfold.environment, "cwd": factfold.folder, "stdout": subprocess.DEVNULL}
    started = [psutil.Popen([*celery, *command], **quiet) for command in commands]
    try:
        assert eventually(lambda: memory.totals()["pending"] == 0)
    finally:
        for process in started:
            process.terminate()
        for process in started:
            process.wait(60)
    assert (len(memory.values()), sum(len(request.texts) for request in scripted.requests)) == (40, 40)


@pytest.mark.slow
def test_commands_that_share_a_home_read_only_their_own_tenants(factfold, scripted, memory):
    for tenant in ("hr", "slow", "default"):
        Memory(memory.database, tenant).store(*(turn(n, f"owns = {tenant} {n}", minute=n * 100) for n in range(3)))
    factfold.environment |= {"FACTFOLD_EMBEDDER": "openai:scripted", "FACTFOLD_CONCURRENCY": "1"}
    with ScriptedModel(lambda _: status_error(429, retry_after=0.2)) as other:
        environment = factfold.environment | {"FACTFOLD_LLM_BASE_URL": other.url}
        with subprocess.Popen(factfold.command("drain", "--tenant", "slow", "--timeout", 200), env=environment) as slow:
            try:
                assert eventually(lambda: other.requests)
                assert "Paused" not in factfold.run("drain").stderr
                other.respond = default_script
                assert slow.wait(90) == 0
            finally:
                slow.kill()
    for model, tenant in ((scripted, "default"), (other, "slow")):
        assert set(re.findall(r"(hr|slow|default) \d", str(model.requests))) == {tenant}
    assert memory.sql("select distinct tenant from turns where window_id is null") == [("hr",)]


@pytest.mark.slow
def test_a_start_expires_old_turns_and_no_mistake_puts_chat_in_the_logs(factfold, memory, drain):
    memory.store(turn(1, "pet = cat"))
    drain()
    memory.consolidate()
    memory.sql("update tenants set keep_turns_days = 30")
    memory.sql("alter table turns add check (text !~ 'axolotl')")
    factfold.environment["FACTFOLD_LOG_LEVEL"] = "DEBUG"
    (up,) = factfold.rows("up")
    assert eventually(lambda: memory.totals()["turns"] == 0)

    turns = [turn(2, "pet = axolotl")]
    (issued,) = factfold.rows("token", "create", "--scope", "write", "--scope", "read")
    headers = {"Authorization": f"Bearer {issued['token']}"}
    with httpx2.Client(base_url=up["url"], headers=headers, trust_env=False) as http:
        assert http.get("/v1/search?text=axolotl").is_success
        assert http.post("/v1/turns", json={"turns": turns}).is_server_error
    settings = Settings(redis_url=factfold.environment["FACTFOLD_REDIS_URL"])
    with make_app(settings) as app:
        app.send_task("factfold.injest", ["default", turns])
        app.send_task("factfold.ingest", ["default", turns], serializer="pickle")
        app.send_task("factfold.ingest", ["default", turns])

    def logs():
        return "".join(path.read_text() for path in (factfold.folder / "home/logs").iterdir())

    assert eventually(lambda: logs().count('"CheckViolation"') >= 2)
    assert all(sign in logs() for sign in ("unregistered task", "ContentDisallowed", "Chat text is sent to scripted"))
    passwords = [urlsplit(factfold.environment[f"FACTFOLD_{name}_URL"]).password for name in ("DATABASE", "REDIS")]
    assert not [word for word in ("axolotl", issued["token"], *passwords) if word in logs()]


@pytest.mark.slow
def test_a_live_correction_is_read_while_a_backfill_holds_every_call(factfold, scripted, memory):
    factfold.environment |= {"FACTFOLD_CONCURRENCY": "2", "FACTFOLD_PACK_TOKENS": "8"}
    scripted.respond = lambda request: delayed(600 * ("rack" in str(request.texts)), default_script(request))
    memory.store(*(turn(n, f"owns = rack {n}", minute=n * 100) for n in range(10, 20)))
    (up,) = factfold.rows("up")
    (issued,) = factfold.rows("token", "create", "--scope", "write")
    assert eventually(lambda: len(scripted.requests) == 2)
    said = [turn(1, "locker = 214", channel="live"), turn(2, "actually locker = 241", channel="live")]
    headers = {"Authorization": f"Bearer {issued['token']}"}
    assert httpx2.post(f"{up['url']}/v1/turns", json={"turns": said}, headers=headers, trust_env=False).is_success
    assert eventually(lambda: memory.values() == ["241"])

    with make_app(Settings(redis_url=factfold.environment["FACTFOLD_REDIS_URL"])) as app:
        turns = [{"text": "my password is Tr0ub4dor"}, turn(3, "actually pet = axolotl", channel="live")]
        app.send_task("factfold.ingest", kwargs={"tenant": "default", "turns": turns})
    assert eventually(lambda: "axolotl" in memory.values())

    factfold.run("erase", "--person", "ana", status=2)
    assert factfold.rows("erase", "--person", "ana", "--yes") == [{"turns": 13, "claims": 3}]
    logs = "".join(path.read_text() for path in (factfold.folder / "home/logs").iterdir())
    assert "record refused" in logs
    assert not [word for word in ("axolotl", "Tr0ub4dor", "rack", issued["token"]) if word in logs]
