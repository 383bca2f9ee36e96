"""A bot with memory, for the terminal: it notes a statement, or answers a question. docs/tutorial.md uses it."""

import argparse
import secrets
from datetime import UTC, datetime
from typing import Any, cast

from factfold_client import Client, FactfoldError
from factfold_client.commands import UNAVAILABLE, recited
from factfold_client.records import Turn

CHANNEL = "terminal"
BUDGET = 800
NOTED = "Noted."


def record(memory: Client, name: str, text: str, **more: Any) -> str:
    turn = secrets.token_hex(4)
    said = {"id": turn, "channel": CHANNEL, "author": name.lower(), "author_name": name, "text": text}
    memory.enqueue(cast(Turn, said | {"ts": datetime.now(UTC)} | more))
    return turn


def reply_to(memory: Client, name: str, text: str) -> str:
    turn, reply, used = record(memory, name, text), NOTED, None
    if text.endswith("?"):
        try:
            block = memory.context(text, BUDGET, channel=CHANNEL, speaker=name.lower(), asking=turn)
        except FactfoldError:
            return UNAVAILABLE
        reply, used = recited(block), block["read_id"]
    # Recording the reply has what it answers read at once, and `used` lets an analyst see what it was served.
    record(memory, "Bot", reply, role="assistant", reply_to=turn, used=used)
    return reply if memory.flush() else "My memory is out of reach. I will deliver this the next time I run."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="who is speaking")
    parser.add_argument("text", help="what they say")
    said = parser.parse_args()
    with Client() as client:
        print(reply_to(client, said.name, said.text))
