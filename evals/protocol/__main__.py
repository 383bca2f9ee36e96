"""Run doctor, import and consolidate against llama.cpp's server, to prove the protocol and not the quality."""

import argparse
import json
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2

from evals.harness import Harness, harness, wait_until

KEY = "protocol-check"
CONTEXT_TOKENS = 4096
SETTINGS = {
    "FACTFOLD_LLM_MODEL": "small",
    "FACTFOLD_LLM_API_KEY": KEY,
    "FACTFOLD_LLM_TIMEOUT": "600",
    "FACTFOLD_LLM_MAX_TOKENS": "400",
    "FACTFOLD_PACK_TOKENS": "100",
    "FACTFOLD_CONCURRENCY": "1",
    "FACTFOLD_EMBEDDER": "none",
}
CHAT = [
    ("ana", "09:00", "I moved to Porto last week, so the release meeting needs a new time."),
    ("ben", "09:01", "Then we will hold the release meeting on Thursdays at ten."),
    ("ana", "09:02", "Thursdays work for me, and I will send the new invitation today."),
    ("ben", "15:00", "I use Vim for everything."),
]
# A model this small may write until its limit, or cite a turn that is not there. Both are whole exchanges.
FLAWS_OF_THE_MODEL = ("the reply was cut at the token limit", "the reply cites a turn that was not shown")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gguf", type=Path, help="the model; by default SmolLM2-135M-Instruct is fetched")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    if not (program := shutil.which("llama-server")):
        raise SystemExit("llama-server is not on the PATH. Install llama.cpp, from conda-forge or Homebrew.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with harness(FACTFOLD_LLM_BASE_URL=f"{url}/v1", **SETTINGS) as home:
        model = arguments.gguf or _small_model(home.folder)
        options = ("--port", port, "--ctx-size", CONTEXT_TOKENS, "--parallel", 1, "--threads", arguments.threads)
        # Without a penalty, a small model repeats itself until the reply's limit.
        server = home.start(program, "--model", model, "--api-key", KEY, "--dry-multiplier", 1, *options)
        wait_until(lambda: server.poll() is not None or _is_up(url), 120)
        if server.poll() is not None:
            raise SystemExit(home.log(server).read_text()[-2000:])
        results = _run(home, is_able=arguments.gguf is not None)
    raise SystemExit(0 if all(results) else 1)


def _small_model(folder: Path) -> Path:
    from evals.protocol.small_model import convert

    return convert(folder / "small.gguf")


def _is_up(url: str) -> bool:
    with suppress(httpx2.RequestError):
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    return False


def _run(home: Harness, *, is_able: bool) -> list[bool]:
    def doctor(step: str, *wanted: str, **variables: str) -> bool:
        found = next(row["found"] for row in _rows(home, "doctor", **variables) if row["check"] == "model")
        return _report(step, any(each in found for each in wanted), found)

    def job(*command: object, must_finish: bool) -> bool:
        [(before,)] = home.sql("select coalesce(max(id), 0) from traces")
        rows = _rows(home, *command)
        calls = home.sql("select prompt_tokens, completion_tokens, error from traces where id > %s order by id", before)
        is_sound = all(sent and written and error in (None, *FLAWS_OF_THE_MODEL) for sent, written, error in calls)
        is_read = any(error is None or not must_finish for *_, error in calls)
        return _report(str(command[0]), is_sound and is_read and not home.pending("default"), f"{rows} {calls}")

    chat = (
        {"id": str(number), "channel": "general", "author": author, "ts": f"2025-03-03T{time}:00Z", "text": text}
        for number, (author, time, text) in enumerate(CHAT)
    )
    return [
        doctor("a wrong key", "key was refused", FACTFOLD_LLM_API_KEY="wrong"),
        doctor("a pack past the context", "too long", FACTFOLD_PACK_TOKENS=str(CONTEXT_TOKENS)),
        doctor("doctor", "a full pack", *FLAWS_OF_THE_MODEL),
        job("import", home.file(chat), must_finish=True),
        # SmolLM2 never ends an episode, so with it this shows only that the call is taken and its cut is noticed.
        job("consolidate", must_finish=is_able),
    ]


def _rows(home: Harness, *arguments: object, **variables: str) -> list[dict[str, Any]]:
    """Run a command whatever its exit status, since a small model misses facts and has turns parked."""
    command = home.command(*arguments, "--json")
    done = subprocess.run(command, env=home.environment | variables, stdout=subprocess.PIPE, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def _report(step: str, is_right: bool, found: str) -> bool:
    print(f"{'ok' if is_right else 'WRONG':6}{step}: {found}", flush=True)
    return is_right


if __name__ == "__main__":
    main()
