"""Run by mem0's own Python: add each batch of a file, and print when that began and ended."""

import json
import sys
import time
from pathlib import Path

from mem0 import Memory


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_bytes())
    memory = Memory.from_config(job["config"])
    memory.add("warming up", user_id="nobody")
    print("ready", flush=True)
    input()
    started = time.time()
    for scope, messages in job["batches"]:
        memory.add(messages, user_id=scope)
    print(json.dumps([started, time.time()]))


if __name__ == "__main__":
    main()
