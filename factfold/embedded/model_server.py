"""Serve a GGUF model on loopback with the OpenAI API: `python -m factfold.embedded.model_server GGUF PORT`."""

import argparse
import os
import signal
from pathlib import Path

import psutil
import xllamacpp

CONTEXT_TOKENS = 4096
LOG_WARNINGS_ONLY = 2


def usable_cores() -> int:
    """llama.cpp's threads wait for each other, so one more than there are real cores slows them all."""
    physical = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(physical, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else physical


def serve(model: Path, port: int, api_key: str | None, host: str = "127.0.0.1") -> None:
    params = xllamacpp.CommonParams()
    params.model.path = str(model)
    params.hostnames = [host]
    params.port = port
    params.api_keys = [api_key] if api_key else []
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = LOG_WARNINGS_ONLY
    params.n_parallel = 1
    params.n_ctx = CONTEXT_TOKENS
    params.cache_prompt = True
    # The slot keeps the shared start of the prompts; copies of older prompts would take gigabytes.
    params.cache_ram_mib = 0
    params.cache_idle_slots = False
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = usable_cores()

    server = xllamacpp.Server(params)
    # The server has nothing to save, so a signal need not wait for a reply in progress.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_DFL)
    print(f"Serving {model.name} at {server.listening_address}", flush=True)
    while True:
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("port", type=int)
    arguments = parser.parse_args()
    serve(arguments.model, arguments.port, os.environ.get("FACTFOLD_LLM_API_KEY"))


if __name__ == "__main__":
    main()
