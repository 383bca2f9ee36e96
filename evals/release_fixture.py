"""Store a small memory as this release writes it, for every later release to open."""

import argparse
import json
import shutil
import socket
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from factfold_client import Client, Turn

from evals.harness import Harness, harness
from evals.scripted_model import Request, Response, ScriptedModel, claims, default_script, proposal
from factfold.embedded.worker_group import stop_workers
from factfold.plain_text import iso
from pipeline.ingest.enqueued import accept
from storage import rulings, summaries, transfer
from storage.database import Database
from storage.installation import own_objects
from storage.migrate import SCRIPTS
from storage.reading import Reader

SAID: list[tuple[str, str, dict[str, str]]] = [
    ("ana", "lives_in = Leeds", {}),
    ("ben", "lives_in = 成都", {}),
    ("ben", "locker = 214", {}),
    ("ben", "actually locker = 241", {}),
    ("ana", "how do I deploy the docs site", {}),
    ("bot", "Run make deploy on your laptop", {"role": "assistant"}),
    ("ana", "No, never deploy from a laptop", {}),
    ("ana", "likes = figs", {"channel": "D1", "visibility": "dm"}),
    ("erased", "pet = ferret", {}),
]
RUMOUR = {"subject": "ana", "speaker": "ben", "key": "lives_in", "value": "Oslo", "ts": "2025-02-01T00:00:00Z"}
MOVES = [{"key": "lives_in", "value": f"Town {day}", "ts": f"2024-01-{day:02}T00:00:00Z"} for day in range(1, 4)]
# Never posted to: its tenant has no later event, and the tests that restore it start no worker.
RECEIVER = "http://127.0.0.1:9/events"
SPOOL_TOKEN = "the token of the spool"
SPOOLED: list[tuple[str, dict[str, str]]] = [
    ("kept in 成都", {}),
    ("deleted", {}),
    ("in a deleted thread", {"thread": "gone"}),
    ("closed", {"channel": "hr"}),
    ("erased", {"channel": "random"}),
]


def answers(database: Database) -> dict[str, list[dict[str, Any]]]:
    """What a reader in the private channel is told of one fixed day."""
    with database.connection() as connection:
        reader = Reader.for_channel(connection, "default", "D1")
        told = {
            "turns": [*Reader.for_channel(connection, "default", None).turns(), *reader.turns()],
            "facts": list(reader.facts(history=True, as_of=datetime(2025, 6, 1, tzinfo=UTC))),
            "conflicts": list(reader.conflicts()),
            "rulings": rulings.trail(connection, "default", reader.audience),
            "episodes": summaries.of_kind(reader, "episode"),
            "lessons": summaries.of_kind(reader, "lesson"),
        }
    return dict(json.loads(json.dumps(told, default=iso)))


def script(request: Request) -> Response:
    """Answer as usual, and also propose a claim that the checks reject."""
    usual = default_script(request)
    if not request.turns or not isinstance(usual.body, dict):
        return usual
    found = json.loads(usual.body["choices"][0]["message"]["content"])
    return claims(*found["claims"], proposal(min(request.turns), "pet", "yak", "never said"), changes=found["changes"])


def turn(number: int, author: str, text: str, **more: object) -> dict[str, Any]:
    at = f"2025-01-01T09:{number:02}:00Z"
    return {"id": str(number), "channel": "general", "author": author, "ts": at, "text": text} | more


def fill(home: Harness, model_url: str) -> None:
    """Use every command that stores a kind of row."""
    signed = ("--actor", "analyst", "--reason", "confirmed")
    home.run("tenant", "--timezone", "Europe/Lisbon", "--daily-tokens", 10**6, "--instructions", "A squad is a team.")
    home.run("import", home.file(turn(number, who, text, **more) for number, (who, text, more) in enumerate(SAID)))
    later = [
        turn(20, "cy", "employer = Acme Works", author_name="Cy"),
        turn(21, "cy", "employer = Acme Work"),
        turn(22, "cy2", "owns = kayak"),
        turn(23, "cy", "pet = newt"),
        turn(24, "cy", "likes = chess"),
        turn(25, "cy", "a first draft", thread="20"),
        turn(26, "cy", "to be deleted"),
        turn(27, "cy", "to be erased", channel="random"),
    ]
    home.run("import", home.file(later))
    changes = [
        turn(25, "cy", "a second draft", thread="20", edited_ts="2025-01-02T00:00:00Z"),
        {"id": "26", "channel": "general", "deleted": True},
        turn(30, "cy", "ended: chess", ts="2025-01-03T00:00:00Z"),
    ]
    home.run("import", home.file(changes))
    # A profile has only facts that are fresh.
    fresh = {"subject": "cy", "key": "team", "value": "docs", "ts": datetime.now(UTC).isoformat()}
    home.run("remember", home.file([RUMOUR, fresh, *({**fresh, "subject": "dee", **each} for each in MOVES)]))
    home.run("remember", home.file([RUMOUR]), "--tenant", "other")
    (dispute,) = home.run("conflicts", "--open", "--subject", "ana")
    home.run("rule", dispute["id"], "accept", "--pin", *signed)
    home.run("amend", home.run("facts", "--subject", "cy", "--key", "team")[0]["id"], "confirm", *signed)
    home.run("what-if", "likes", "--half-life-days", 900, "--apply", *signed)
    home.run("merge", "cy", "cy2")
    home.run("forget", "--person", "cy", "--key", "pet")
    home.run("erase", "--person", "erased", "--yes")
    home.run("erase", "--channel", "random", "--yes")
    home.run("channels", "--exclude", "random")
    home.run("consolidate", FACTFOLD_LLM_BASE_URL="", FACTFOLD_EMBEDDER_BASE_URL=model_url)
    home.run("lessons", "--approve", home.run("lessons")[0]["id"], *signed)
    home.run("context", "where does ana live", "--budget", 200, "--speaker", "ana")
    home.run("reextract")
    home.run("token", "create", "--scope", "sql")
    home.run("token", "revoke", home.run("token", "create", "--scope", "read")[0]["id"])
    # What follows stays pending.
    stop_workers(home.settings.home)
    home.run("import", home.file([turn(40, "cy", "uses = vim")]), "--no-wait")
    add_operating_rows(home)


def add_operating_rows(home: Harness) -> None:
    """Store what a backup holds and an export does not. Call it last, since the defaults apply to later tenants."""
    home.run("webhook", "add", RECEIVER, "--tenant", "other")
    accept(home.database, {"tenant": "other", "turns": [turn(41, "cy", "uses = ed", ts="soon")]})
    home.run("tenant", "--defaults", "--timezone", "Asia/Tokyo", "--daily-tokens", 10**6)
    home.run("token", "create", "--scope", "read", "--all-tenants")


def write_spool(folder: Path) -> None:
    """Leave one record of each kind in the spool of a client whose server is away."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{closed.getsockname()[1]}", SPOOL_TOKEN, spool=folder)
        for number, (text, more) in enumerate(SPOOLED):
            client.enqueue(cast(Turn, turn(number, "ana", text, **more)))
        client.delete("general", "1")
        client.delete_thread("general", "gone")
        client.end_thread("general")
        client.update_channel("hr", visibility="private")
        client.delete_channel("random")
        client.close(timeout=0)


def empty_tables(home: Harness) -> list[str]:
    return [name for name in sorted(own_objects(SCRIPTS)["table"]) if not home.sql(f"select 1 from {name} limit 1")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, under tests/releases")
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists, and what a release stored is never written again")
    with (
        ScriptedModel(script) as model,
        harness(FACTFOLD_LLM_BASE_URL=model.url, FACTFOLD_EMBEDDER="openai:scripted") as home,
    ):
        fill(home, model.url)
        empty = empty_tables(home)
        if missing := [name for name in empty if name in transfer.TABLES]:
            raise SystemExit(f"An export would have no row of {', '.join(missing)}. Make `fill` store some.")
        (made := home.folder / "release").mkdir()
        home.run("backup", made / "database.dump")
        home.run("export", made / "export.jsonl")
        (made / "answers.json").write_text(json.dumps(answers(home.database)) + "\n")
        write_spool(made / "spool")
        shutil.copytree(made, folder, ignore=shutil.ignore_patterns("lock"))
    print(f"Wrote {folder}. Tables with no row, none of which is exported: {', '.join(empty) or 'none'}.")


if __name__ == "__main__":
    main()
