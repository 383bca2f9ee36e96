"""The chat that the benchmarks run on: made up, or a real export's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from evals.workspace_chat import workspace_chat
from pipeline.ingest.readers.files import read_turns
from pipeline.records.schemas import TurnRecord

Records = list[dict[str, Any]]
Chat = Callable[[int], Records]
"""Gives that many turns in the order of their times, or all of an export that has fewer."""


def made_up(turns: int) -> Records:
    return list(workspace_chat(turns))


def exported(path: Path) -> Chat:
    turns = sorted((each for each in read_turns(path) if isinstance(each, TurnRecord)), key=lambda turn: turn.ts)
    records = [turn.model_dump(mode="json", exclude_none=True, exclude={"tenant"}) for turn in turns]
    return lambda count: records[:count]
