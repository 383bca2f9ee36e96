"""How long `enqueue` holds its caller, with the real server taking the turns and with no server."""

import argparse
import json
import logging
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from factfold_client import Client, Turn

from factfold.embedded.home import stop_all
from workers.settings import Settings

PROGRAM = str(Path(sys.executable).with_name("factfold"))
TEXT = "thanks <@U2>, the deploy is failing again and I will look at it tomorrow after lunch " * 2


def measure(client: Client, count: int, per_second: float | None) -> str:
    microseconds = []
    for _ in range(count):
        turn: Turn = {
            "id": str(time.time_ns()),
            "channel": "C1",
            "author": "U1",
            "author_name": "Member 1",
            "ts": datetime.now(UTC),
            "text": TEXT,
            "markup": "slack",
            "names": {"U2": "Member 2"},
        }
        started = time.perf_counter()
        client.enqueue(turn)
        microseconds.append((time.perf_counter() - started) * 1e6)
        if per_second:
            time.sleep(1 / per_second)
    percentiles = statistics.quantiles(microseconds, n=100, method="inclusive")
    pace = f"{per_second:g} a second" if per_second else "back to back"
    return f"{pace:>14}: p50 {percentiles[49]:.0f} µs, p99 {percentiles[98]:.0f} µs, max {max(microseconds):.0f} µs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=3000, help="for each measurement")
    parser.add_argument("--rate", type=float, default=200, help="turns a second, in the paced measurements")
    options = parser.parse_args()
    logging.getLogger("factfold_client").setLevel(logging.ERROR)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder) / "home"
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_URL")}
        environment |= {"FACTFOLD_HOME": str(home), "FACTFOLD_LOG_LEVEL": "ERROR"}
        try:
            created = subprocess.check_output([PROGRAM, "token", "create", "--scope=write", "--json"], env=environment)
            token = json.loads(created)["token"]
            with (
                Client(f"http://127.0.0.1:{port}", token, spool=Path(folder) / "spool") as client,
                subprocess.Popen([PROGRAM, "serve", f"--port={port}"], env=environment) as server,
            ):
                try:
                    measure(client, 2, None)
                    for per_second in (options.rate, None):
                        if not client.flush(120):
                            raise SystemExit("The server did not take the turns")
                        print("server up,  ", measure(client, options.turns, per_second))
                finally:
                    server.kill()
                for per_second in (options.rate, None):
                    print("server down,", measure(client, options.turns, per_second))
                client.close(0)
        finally:
            stop_all(Settings(home=home))


if __name__ == "__main__":
    main()
