"""Fill Postgres's disk while turns arrive, free it, and compare with a calm run. It needs a small disk of its own."""

import argparse
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from evals.chaos.chat import Chat
from evals.chaos.rig import VARIABLES, MoodyModel, Rig, offer
from evals.chaos.runs import BATCH_RECORDS, SAME, differences, run, settled
from evals.chaos.subscriber import Subscriber
from evals.harness import harness
from evals.scripted_model import ScriptedModel
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.redis import ensure_redis

TURNS = 4000
LARGEST_DISK = 2**30
LEFT_FREE = 2**16
FULL_SECONDS = 15


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="on a file system of 200 MB to 1 GiB that nothing else uses")
    folder = parser.parse_args().folder
    if shutil.disk_usage(folder).total > LARGEST_DISK:
        raise SystemExit(f"{folder} is on a disk of more than 1 GiB, which this would fill.")
    chat, moody, answers = Chat.made_up(TURNS, 1), MoodyModel(1, 0.2), Counter[int | None]()
    batches = [chat.records[start : start + BATCH_RECORDS] for start in range(0, len(chat.records), BATCH_RECORDS)]
    with ScriptedModel(moody) as model, harness(folder, FACTFOLD_LLM_BASE_URL=model.url, **VARIABLES) as home:
        rig, ballast = Rig(home, moody, 1), home.settings.home / "ballast"
        with rig.client() as http:
            for _ in range(len(batches) // 3):
                rig.deliver(http, batches.pop(0))
            with suppress(OSError):
                ballast.write_bytes(bytes(shutil.disk_usage(folder).free - LEFT_FREE))
            deadline = time.monotonic() + FULL_SECONDS
            while batches and time.monotonic() < deadline:
                answers[status := offer(http, batches[0])] += 1
                batches = batches[status == 200 :]
                time.sleep(0.1)
            ballast.unlink()
            # As `factfold up` does: a server that cannot write its log exits.
            ensure_postgres(home.settings)
            ensure_redis(home.settings)
            for batch in batches:
                rig.deliver(http, batch)
            stormy = settled(home, Counter(), Subscriber(http))
    print(f"Answers while the disk was full: {dict(answers)}. Turns parked: {stormy.parked}")
    found = list(differences(chat, run(chat, 0, 1), stormy)) + ["the disk never filled"] * (answers.keys() == {200})
    print("\n".join(found) or SAME)
    raise SystemExit(bool(found))


if __name__ == "__main__":
    main()
