"""LoCoMo's conversations as turns, with the questions that have evidence."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

TURN_GAP = timedelta(seconds=20)
ADVERSARIAL = 5


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    category: int
    answer: str = ""


@dataclass(frozen=True)
class Conversation:
    name: str
    turns: list[dict[str, Any]]
    questions: list[Question]


def conversations(file: Path) -> Iterator[Conversation]:
    for record in json.loads(file.read_bytes()):
        turns = list(_turns(record["conversation"]))
        ids = {turn["id"] for turn in turns}
        questions = [
            Question(asked["question"], evidence, asked["category"])
            for asked in record["qa"]
            if asked["category"] != ADVERSARIAL
            and (evidence := frozenset(re.findall(r"D\d+:\d+", str(asked["evidence"]))) & ids)
        ]
        yield Conversation(record["sample_id"], turns, questions)


def _turns(dialogue: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for part in filter(re.compile(r"session_\d+").fullmatch, dialogue):
        start = datetime.strptime(dialogue[f"{part}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for index, line in enumerate(dialogue[part]):
            speaker = {"author": line["speaker"].lower(), "author_name": line["speaker"]}
            yield {
                "id": line["dia_id"],
                "channel": "chat",
                "ts": start + index * TURN_GAP,
                "text": line["text"],
            } | speaker
