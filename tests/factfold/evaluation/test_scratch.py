import signal
import subprocess
import sys
import time

from factfold.evaluation.scratch import scratch_tenants
from storage import scratch
from tests.memory import Memory, turn

HOLDING = """
import sys
from factfold.evaluation.scratch import scratch_tenants
from storage.database import Database
with scratch_tenants(Database(sys.argv[1]), 1, like="default") as (name,):
    print(name, flush=True)
    sys.stdin.read()
"""


def swept(memory):
    with memory.database.connection() as connection:
        scratch.remove_abandoned(connection)
    return {name for (name,) in memory.sql("select id from tenants")}


def test_a_killed_runs_tenants_are_swept_and_no_others(memory, database_url):
    Memory(memory.database, "eval-team-1").store(turn(1))
    command = [sys.executable, "-c", HOLDING, database_url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        name = run.stdout.readline().strip()
        Memory(memory.database, name).store(turn(1, "a scratch turn"))
        with scratch_tenants(memory.database, 1, like="default") as (own,):
            assert swept(memory) >= {name, own}
        assert swept(memory) == {name, "eval-team-1"}
        run.send_signal(signal.SIGKILL)
    for _ in range(100):
        if name not in swept(memory):
            break
        time.sleep(0.1)
    assert swept(memory) == {"eval-team-1"} and "a scratch turn" not in memory.everything_stored()
