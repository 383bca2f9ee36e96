"""What is on disk, and who may send it."""

import json
import shutil
import subprocess
import sys
import tracemalloc

import pytest
from factfold_client import Client, StillQueued, sender, spool

from tests.client.chat import numbers, on_disk, turn
from tests.client.loopback import Answer
from tests.waiting import eventually

DOWN = Answer({"detail": "down"}, 503)
PRELUDE = """
import os, resource, sys
from factfold_client import Client
from tests.client.chat import turn
client = Client(sys.argv[1], "token", on_problem=lambda problem: print(problem.kind))
"""


def run_bot(server, program):
    command = [sys.executable, "-c", PRELUDE + program, server.url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


@pytest.fixture
def leave_behind(server, connect):
    def leave_behind(*turns, token="token"):
        server.always(DOWN)
        client = connect(token, on_problem=None)
        for each in turns:
            client.enqueue(each)
        assert not client.close(0)
        server.recover()
        return client.spool_path

    return leave_behind


def test_files_are_the_owners_alone_and_do_not_hold_the_token(leave_behind, spool_root):
    leave_behind(turn(1), token="ff_hidden")
    paths = [spool_root, *spool_root.rglob("*")]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}
    assert b"ff_hidden" not in on_disk(spool_root) + str(paths).encode()


def test_delivered_text_is_gone_at_once_and_not_sent_again(server, connect, spool_root):
    server.respond = lambda request: DOWN if "claims" in request.path else server.as_usual(request)
    client = connect(timeout=0)
    client.enqueue(turn(1, "first secret"))
    assert client.flush(60)
    with pytest.raises(StillQueued):
        client.remember({"subject": "U1", "key": "pet", "value": "second secret", "ts": "2025-01-01"})
    assert b"first secret" not in on_disk(spool_root)
    assert b"second secret" in on_disk(spool_root)
    client.close(0)
    server.recover()
    assert connect().close(60)
    assert [route for route, _ in server.stored] == ["turns", "claims"]
    assert list(spool_root.rglob("*.spool")) == []


def test_another_token_never_sends_the_records_unless_it_is_told_to(server, connect, leave_behind, monkeypatch):
    leave_behind(turn(1), token="old")
    monkeypatch.setenv("FACTFOLD_PREVIOUS_TOKENS", "older,old")
    assert connect("of another tenant").flush(60)
    assert server.stored == []
    monkeypatch.setenv("FACTFOLD_TOKEN", "new")
    assert Client(server.url).close(60)
    assert server.ids() == ["1"]
    assert server.requests[-1].headers["Authorization"] == "Bearer new"


def test_clients_share_a_spool_and_one_takes_over_what_another_left(server, connect, monkeypatch):
    monkeypatch.setattr(sender, "ADOPTION_SECONDS", 0.01)
    server.always(DOWN)
    first, second = connect(), connect()
    first.enqueue(turn(1))
    second.enqueue(turn(2))
    assert first.pending_bytes == second.pending_bytes
    first.close(0)
    server.recover()
    assert eventually(lambda: len(server.ids()) == 2)
    assert sorted(server.ids()) == ["1", "2"]


def test_a_line_torn_by_a_crash_costs_no_other(server, connect, leave_behind, problems):
    (path,) = leave_behind(turn(1), turn(2), turn(3)).rglob("*.spool")
    path.write_bytes(b" " * 20 + path.read_bytes()[20:-9])
    client = connect()
    client.enqueue(turn(4))
    assert client.flush(60)
    assert server.ids() == ["2", "4"]
    assert [problem.kind for problem in problems] == ["dropped", "dropped"]


def test_a_spool_deleted_under_the_client_is_reported_and_delivery_goes_on(server, client, problems, spool_root):
    client.enqueue(turn(1))
    assert client.flush(60)
    shutil.rmtree(spool_root)
    client.enqueue(turn(2))
    assert client.flush(60)
    client.enqueue(turn(3))
    assert client.flush(60)
    assert server.ids() == ["1", "3"]
    assert [problem.kind for problem in problems] == ["dropped", "disk"]


def test_a_long_outage_takes_disk_and_not_memory(server, client, problems):
    server.always(Answer({}, 429, {"Retry-After": "3000"}))
    client.enqueue(turn(0))
    assert eventually(lambda: problems)
    tracemalloc.start()
    for number in range(400):
        client.enqueue(turn(number, "x" * 50_000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < client.pending_bytes / 10


@pytest.mark.parametrize("options", [{"max_spool_bytes": 1000}, {"spool": False}])
def test_a_full_spool_drops_the_newest_and_says_so(server, connect, problems, monkeypatch, options):
    monkeypatch.setattr(spool, "MAX_MEMORY_BYTES", 1000)
    server.always(DOWN)
    client = connect(**options)
    assert [client.enqueue(turn(number, "x" * 400)) for number in range(3)] == [True, True, False]
    server.recover()
    assert client.flush(60)
    assert eventually(lambda: client.enqueue(turn(3, "x" * 400)))
    assert client.flush(60)
    assert server.ids() == ["0", "1", "3"]
    assert next(problem.record["id"] for problem in problems if problem.kind == "dropped") == "2"


@pytest.mark.parametrize("options", [{"max_spool_bytes": 1000}, {"spool": False}])
def test_a_full_spool_takes_all_that_withdraws(server, connect, monkeypatch, options):
    monkeypatch.setattr(spool, "MAX_MEMORY_BYTES", 1000)
    server.always(DOWN)
    client = connect(timeout=0, **options)
    while client.enqueue(turn(1)):
        pass
    assert client.delete("C1", numbers(100)) and client.delete_thread("C1", "1") and client.delete_channel("C2")
    assert client.update_channel("C1", visibility="private")
    assert not client.update_channel("C3", visibility="public")
    for request in (client.opt_out, client.forget_everything, lambda person: client.forget(person, "pet")):
        with pytest.raises(StillQueued):
            request("U1")
    server.recover()
    assert client.flush(60)
    assert [each["id"] for each in server.records() if each.get("deleted")] == numbers(100)
    assert [route for route, _ in server.stored[-6:]] == [
        *("threads", "channels", "channels"),
        *("member/opt-out", "member/forget", "member/forget"),
    ]


def test_a_dropped_record_still_closes_its_channel_and_only_once(server, connect):
    client = connect(max_spool_bytes=1000)
    for _ in range(2):
        assert not any(client.enqueue(turn(number, "x" * 2000, visibility="private")) for number in range(50))
        assert client.enqueue(turn(50, "relies on the closing"))
        assert client.update_channel("C1", visibility="public")
        assert client.flush(60)
    in_order = [("channels", "private"), ("turns", None), ("channels", "public")]
    assert [(route, each.get("visibility")) for route, each in server.stored] == in_order * 2


def test_what_release_3d593e3_left_is_delivered_whole_and_its_refusals_lose_their_text(server, connect, spool_root):
    folder = spool_root / "52753beabda73cb09fb9dbf2"
    lines = [
        'turns {"id":"1","channel":"C1","author":"U1","ts":1735689601,"text":"a secret","visibility":"private"}',
        'turns {"channel":"C1","id":"0","deleted":true}',
        'claims {"subject":"U1","key":"pet","value":"secret","ts":"2025-01-01"}',
        'channels {"channel":"C1","ts":"2025-01-01T00:00:00+00:00","visibility":"public"}',
        'threads {"channel":"C1"}',
        'member/forget {"person":"U1","key":"pet"}',
        'member/opt-out {"person":"U1"}',
        'member/opt-in {"person":"U1"}',
    ]
    (folder / "slot-0").mkdir(parents=True)
    (folder / "slot-0/000000000007.spool").write_text("\n".join([" " * 90, *lines, ""]))
    kept = {"at": "2025-01-01T00:00:00+00:00", "status": 422, "route": "turns"}
    old = json.dumps(kept | {"detail": "ts: 'secret' is not a time", "record": turn(2, "a secret")})
    refusals = [folder / "refused.jsonl", spool_root / ("0" * 24) / "refused.old.jsonl"]
    for path in refusals:
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{old}\n{old[:-3]}")
    assert connect().close(60)
    assert server.stored == [(route, json.loads(record)) for route, record in (each.split(" ", 1) for each in lines)]
    scrubbed = kept | {"record": {"channel": "C1", "id": "2"}, "cause": "ts: … is not a time"}
    assert [json.loads(path.read_text()) for path in refusals] == [scrubbed] * 2
    assert b"secret" not in on_disk(spool_root)


def test_with_a_full_disk_records_wait_in_memory_and_leave_at_exit(server):
    reported = run_bot(
        server,
        """
resource.setrlimit(resource.RLIMIT_FSIZE, (250, 250))
assert all([client.enqueue(turn(number)) for number in range(10)])
""",
    )
    assert set(reported) == {"disk"}
    assert server.ids() == numbers(10)


def test_a_forked_worker_delivers_its_own_turns(server):
    run_bot(
        server,
        """
client.enqueue(turn(1))
if os.fork() == 0:
    client.enqueue(turn(2))
    sys.exit(not client.flush(60))
assert os.wait()[1] == 0
client.enqueue(turn(3))
""",
    )
    assert sorted(server.ids()) == ["1", "2", "3"]


def test_a_host_name_is_looked_up_even_while_the_process_exits(server):
    server.url = server.url.replace("127.0.0.1", "localhost")
    assert run_bot(server, "client.enqueue(turn(1))") == []
    assert server.ids() == ["1"]
