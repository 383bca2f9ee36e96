"""REALTALK's chats (Lee et al., 2025) as turns, with the questions that have evidence."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evals.locomo import Conversation, Question

TUNING_CHATS = (1, 6, 8)
REPORTED_CHATS = (2, 4, 7, 10)


def chats(folder: Path, numbers: Iterable[int]) -> Iterator[Conversation]:
    for number in numbers:
        (file,) = folder.glob(f"Chat_{number}_*.json")
        record = json.loads(file.read_bytes())
        turns = list(_turns(record))
        ids = {turn["id"] for turn in turns}
        questions = [
            Question(asked["question"], evidence, asked["category"], str(asked["answer"]))
            for asked in record["qa"]
            # Some evidence is a photo, which the data set has no turn for.
            if (evidence := frozenset(re.findall(r"D\d+:\d+", str(asked["evidence"]))) & ids)
        ]
        yield Conversation(f"chat-{number}", turns, questions)


def _turns(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for part in filter(re.compile(r"session_\d+").fullmatch, record):
        for line in record[part]:
            yield {
                "id": line["dia_id"],
                "channel": "chat",
                "author": line["speaker"].lower(),
                "author_name": line["speaker"],
                "ts": datetime.strptime(line["date_time"], "%d.%m.%Y, %H:%M:%S").replace(tzinfo=UTC).isoformat(),
                "text": line["clean_text"],
            }
