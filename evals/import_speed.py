"""`import --no-wait` beside a bare COPY of the same turns into the same indexed table, in one run."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from factfold.embedded.home import stop_all
from factfold.embedded.postgres import ensure_postgres
from storage.database import Database, one
from workers.settings import Settings

COLUMNS = ("id", "channel", "author", "author_name", "ts", "text")
WORDS = ("the", "a", "deploy", "is", "we", "lunch", "tomorrow", "anyone", "seen", "that", "thanks", "failing", "I")


def write_turns(count: int, json_lines: Path, copy_text: Path) -> None:
    chance, start = random.Random(0), datetime(2025, 1, 1, tzinfo=UTC)
    with json_lines.open("w") as as_json, copy_text.open("w") as as_copy:
        for number in range(count):
            author = chance.randrange(500)
            row = (
                *(str(10**17 + number), f"C{chance.randrange(50)}", f"U{author}", f"Member {author}"),
                (start + timedelta(seconds=10 * number)).isoformat(),
                " ".join(chance.choices(WORDS, k=chance.randint(2, 30))),
            )
            as_json.write(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n")
            as_copy.write("\t".join(("default", *row)) + "\n")


def time_copy(database: Database, copy_text: Path) -> float:
    started = time.monotonic()
    with (
        database.transaction() as connection,
        connection.cursor().copy(f"copy turns (tenant, {', '.join(COLUMNS)}) from stdin".encode()) as copy,
        copy_text.open("rb") as source,
    ):
        while block := source.read(1 << 20):
            copy.write(block)
    return time.monotonic() - started


def time_import(url: str, json_lines: Path) -> tuple[float, float]:
    """Seconds, start-up included, and peak memory in MB."""
    command = [str(Path(sys.executable).with_name("factfold")), "import", str(json_lines), "--no-wait"]
    started = time.monotonic()
    with subprocess.Popen(
        command, env=os.environ | {"FACTFOLD_DATABASE_URL": url}, stdout=subprocess.DEVNULL
    ) as process:
        usage = os.wait4(process.pid, 0)[2]
    return time.monotonic() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def empty_after_counting(database: Database, expected: int) -> None:
    with database.connection() as connection:
        if (stored := one(connection.execute("select count(*) from turns"))["count"]) != expected:
            raise SystemExit(f"{stored:,} of {expected:,} turns were stored")
        connection.execute("truncate turns cascade")
        connection.execute("checkpoint")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=500_000)
    count = parser.parse_args().turns
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings = Settings(home=folder / "home", database_url=None)
        write_turns(count, folder / "turns.jsonl", folder / "turns.tsv")
        try:
            url = ensure_postgres(settings)
            with Database(url) as database:
                copy_seconds = time_copy(database, folder / "turns.tsv")
                empty_after_counting(database, count)
                import_seconds, megabytes = time_import(url, folder / "turns.jsonl")
                empty_after_counting(database, count)
        finally:
            stop_all(settings)
    print(f"bare COPY         {count / copy_seconds:9,.0f} turns/s")
    print(f"import --no-wait  {count / import_seconds:9,.0f} turns/s, peak {megabytes:.0f} MB")
    print(f"ratio             {copy_seconds / import_seconds:9.2f}")


if __name__ == "__main__":
    main()
