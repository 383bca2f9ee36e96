"""A bot with memory, for the terminal: it notes a statement, or answers a question. docs/tutorial.md uses it."""

import argparse
import secrets
from datetime import UTC, datetime
from typing import Literal

from factfold_client import Client, FactfoldError
from factfold_client.commands import UNAVAILABLE, recited

CHANNEL = "terminal"
BUDGET = 800
NOTED = "Noted."


def record(memory: Client, name: str, role: Literal["user", "assistant"], text: str, reply_to: str | None) -> str:
    turn = secrets.token_hex(4)
    memory.enqueue(
        {
            "id": turn,
            "channel": CHANNEL,
            "author": name.lower(),
            "author_name": name,
            "role": role,
            "ts": datetime.now(UTC),
            "text": text,
            "reply_to": reply_to,
        }
    )
    return turn


def reply_to(memory: Client, name: str, text: str) -> str:
    if text.endswith("?"):
        try:
            return recited(memory.context(text, BUDGET, channel=CHANNEL, speaker=name.lower()))
        except FactfoldError:
            return UNAVAILABLE
    turn = record(memory, name, "user", text, None)
    # Recording the reply has what it answers read at once.
    record(memory, "Bot", "assistant", NOTED, turn)
    return NOTED if memory.flush() else "My memory is out of reach. I will deliver this the next time I run."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="who is speaking")
    parser.add_argument("text", help="what they say")
    said = parser.parse_args()
    with Client() as client:
        print(reply_to(client, said.name, said.text))
