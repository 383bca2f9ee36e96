"""The first night of a Slack or Discord export: its episodes and calls, and a sample of keyless episodes to be read.

The calls are counted against a scripted model, which never fails a check. A real one adds a call for each that does.
"""

import argparse
import random
from pathlib import Path

from evals.harness import Harness, harness
from evals.scripted_model import ScriptedModel
from pipeline.read.conversation import speaker
from pipeline.text.tokens import count_tokens
from pipeline.zones import zones_of
from storage import conversations
from storage.database import Row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("--sample", type=Path, help="the file to write the sample to")
    parser.add_argument("--size", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ScriptedModel() as model, harness(FACTFOLD_EMBEDDER="none") as home:
        home.run("import", options.export, "--all-public", "--no-wait")
        (keyless,) = home.run("consolidate")
        episodes = sorted(home.run("episodes"), key=lambda row: (row["channel"], row["sources"][-1]["id"]))
        ((turns, windows),) = home.sql("select sum(turns) as turns, count(*) from windows")
        lengths = sorted(count_tokens(row["text"]) for row in episodes) or [0]
        print(f"{turns:,} turns in {windows:,} windows")
        print(f"keyless: {len(episodes):,} episodes, of {lengths[len(lengths) // 2]} tokens at the median")
        print(f"  {sum(len(row['open_questions']) for row in episodes)} open questions, {keyless['lessons']} lessons")
        if options.sample:
            drawn = random.Random(options.seed).sample(episodes, min(options.size, len(episodes)))
            blocks = (with_turns(home, number, row) for number, row in enumerate(drawn, 1))
            options.sample.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
        (hosted,) = home.run("consolidate", "--redo", FACTFOLD_LLM_BASE_URL=model.url, FACTFOLD_LLM_MODEL="scripted")
        print(f"hosted: {hosted['episodes']:,} episodes in {hosted['model_calls']:,} calls")


def with_turns(home: Harness, number: int, episode: Row) -> str:
    keys = [(each["channel"], each["id"]) for each in episode["sources"]]
    with home.database.connection() as connection:
        turns = conversations.with_keys(connection, "default", keys).values()
        zones = zones_of(connection, "default", keys)
    lines = [
        f"[{turn.ts.astimezone(zones[turn.channel, turn.id].clock):%a %Y-%m-%d %H:%M %z}] {speaker(turn)}"
        f"{' (bot)' * (turn.role != 'user')}{' (in thread)' * bool(turn.thread)}: {turn.text}"
        for turn in turns
    ]
    asked = [f"Still open: {each}" for each in episode["open_questions"]]
    return "\n".join(
        [f"=== Episode {number}", episode["text"], *asked, "--- Its turns, in their speakers' time", *lines]
    )


if __name__ == "__main__":
    main()
