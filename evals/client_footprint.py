"""The threads and open files of a client that serves many tenants ÷ those of one that serves one. The target is 1.

Each is a process of its own against the real server. It stores a turn in every tenant and reads it, and then keeps a
replica of each as well. It is counted at the end of both stages, and every 5 ms on the way for the peaks.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
from factfold_client import Client, Replica

PROGRAM = str(Path(sys.executable).with_name("factfold"))
SAMPLE_SECONDS = 0.005
DELIVERY_SECONDS = 600


def serve(tenants: int, done: Path) -> None:
    """Be the bot. After each stage, leave a file and wait for a line of standard input."""
    with Client() as client, ExitStack() as replicas:
        for tenant in range(tenants):
            now = datetime.now(UTC)
            client.for_tenant(tenant).enqueue({"id": "1", "channel": "C1", "author": "U1", "ts": now, "text": "hello"})
        if not client.flush(DELIVERY_SECONDS):
            raise SystemExit("The server did not take the turns")
        for tenant in range(tenants):
            if len(client.for_tenant(tenant).turns()) != 1:
                raise SystemExit(f"Tenant {tenant} lacks its turn")
        done.touch()
        input()
        for tenant in range(tenants):
            replicas.enter_context(Replica(tenant=tenant))
        done.touch()
        input()


def measure(tenants: int, folder: Path, environment: dict[str, str]) -> dict[str, int]:
    done = folder / "done"
    counts: dict[str, int] = {}
    command = [sys.executable, "-m", "evals.client_footprint", f"--tenants={tenants}", f"--as-bot={done}"]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, text=True) as bot:
        for stage in ("client", "with replicas"):
            threads, files = zip(*_samples(bot, done), strict=True)
            counts |= {f"{stage}, threads": threads[-1], f"{stage}, threads at the peak": max(threads)}
            counts |= {f"{stage}, open files": files[-1], f"{stage}, open files at the peak": max(files)}
            done.unlink()
            print(file=bot.stdin, flush=True)
    return counts


def _samples(bot: subprocess.Popen[str], done: Path) -> Iterator[tuple[int, int]]:
    process, is_done = psutil.Process(bot.pid), False
    while not is_done:
        time.sleep(SAMPLE_SECONDS)
        if bot.poll() is not None:
            raise SystemExit("The bot failed")
        is_done = done.exists()
        yield process.num_threads(), process.num_fds()


def _wait_for(port: int, server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise SystemExit("The server did not start")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=1000)
    parser.add_argument("--as-bot", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_bot:
        serve(options.tenants, options.as_bot)
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    with tempfile.TemporaryDirectory() as folder:
        environment = {name: value for name, value in os.environ.items() if not name.endswith("_URL")}
        environment |= {"FACTFOLD_HOME": f"{folder}/home", "FACTFOLD_LOG_LEVEL": "ERROR"}
        try:
            create = [PROGRAM, "token", "create", "--all-tenants", "--scope=write", "--scope=read", "--json"]
            settings = {
                "FACTFOLD_TOKEN": json.loads(subprocess.check_output(create, env=environment))["token"],
                "FACTFOLD_URL": f"http://127.0.0.1:{port}",
                "FACTFOLD_SPOOL": f"{folder}/spool",
            }
            with subprocess.Popen([PROGRAM, "serve", f"--port={port}"], env=environment) as server:
                try:
                    _wait_for(port, server)
                    one, many = (measure(count, Path(folder), environment | settings) for count in (1, options.tenants))
                finally:
                    server.kill()
        finally:
            subprocess.run([PROGRAM, "down"], env=environment, check=False, capture_output=True)
    for name, few in one.items():
        print(f"{name:>38}: {many[name]} with {options.tenants:,} tenants ÷ {few} with one = {many[name] / few:.2f}")


if __name__ == "__main__":
    main()
