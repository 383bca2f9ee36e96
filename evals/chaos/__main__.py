"""Exit 0 if a stormy run ends as a calm one does; with --unfenced, if the check notices that it does not."""

import argparse

from evals.chaos.chat import Chat
from evals.chaos.runs import SAME, differences, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unfenced", action="store_true")
    asked = parser.parse_args()
    chat = Chat.made_up(asked.turns, asked.seed)
    calm = run(chat, 0, asked.seed)
    print(
        f"Calm: {len(chat.records):,} records gave",
        ", ".join(f"{len(rows):,} {name}" for name, rows in calm.memory.items()),
    )
    stormy = run(chat, asked.faults, asked.seed, unfenced=asked.unfenced)
    print(
        "Stormy, with two beats and half of the turns through Celery:",
        ", ".join(f"{count} × {name}" for name, count in sorted(stormy.faults.items())),
    )
    print(f"Turns parked, and put back by `retry`: {stormy.parked}")
    found = list(differences(chat, calm, stormy))
    print("\n".join(found) or SAME)
    raise SystemExit(bool(found) != asked.unfenced)


if __name__ == "__main__":
    main()
