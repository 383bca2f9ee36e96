"""The reader that asks a language model: one call a window, answered as JSON."""

import json
from collections.abc import Sequence
from importlib.resources import files
from itertools import starmap
from string import Template
from typing import Any

from pydantic import BaseModel

from conflict.catalogue import Catalogue, KeySpec
from conflict.claims import content_id
from pipeline.extract.gate import worth_reading
from pipeline.extract.proposal import Proposal, Reading
from pipeline.extract.referents import earlier_turn_meant
from pipeline.extract.window_text import WindowText
from pipeline.models.llm import Llm, Reply
from pipeline.models.prompting import Call, RecordTrace, as_literal, ask, parse_json
from storage.rows import Turn

MAX_REPLY_TOKENS = 4096
RECALLED_CHARACTERS = 200


class _Answer(BaseModel):
    claims: list[Proposal]
    changes: list[int] = []


def strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


# Strict mode wants every field required and has no defaults; titles only cost tokens.
_FIELDS = {
    name: {keyword: value for keyword, value in field.items() if keyword not in ("title", "default")}
    for name, field in Proposal.model_json_schema()["properties"].items()
}
SCHEMA = strict_object(
    {
        "claims": {"type": "array", "items": strict_object(_FIELDS)},
        "changes": {"type": "array", "items": {"type": "integer"}},
    }
)


_TEMPLATE = (files("pipeline.extract") / "prompts" / "hosted.txt").read_text(encoding="utf-8")
PROMPT = Template(_TEMPLATE).safe_substitute(schema=json.dumps(SCHEMA, separators=(",", ":"))).strip()


class HostedReader:
    def __init__(self, llm: Llm) -> None:
        self._llm = llm
        self.name = f"{llm.endpoint.model}/hosted/{content_id(PROMPT)[:8]}"

    def knows_language_of(self, turn: Turn) -> bool:
        return True

    def propose(self, window: WindowText, catalogue: Catalogue, record: RecordTrace) -> Reading:
        call = call_for(window, catalogue)
        return ask(self._llm, call, _parse, record) if call else Reading([], {})


def call_for(window: WindowText, catalogue: Catalogue) -> Call | None:
    """Build the model call for a window, or None if it holds only chatter."""
    worth_a_call = worth_reading(window)
    if not worth_a_call:
        return None
    meant = {
        (turn.channel, turn.id): turn for turn in filter(None, (earlier_turn_meant(t, window) for t in worth_a_call))
    }
    recalled = [turn for turn in meant.values() if turn not in window.shown]
    # Any remark would pass for a note.
    sought = [(key, spec) for key, spec in catalogue.keys.items() if key != "note" or spec.description]
    # Nothing of the window goes here, and what tenants share comes first, so that a provider can cache it.
    system = Template(PROMPT).substitute(keys="\n".join(starmap(_describe, sought)))
    if window.instructions:
        system += f"\n\nThis workspace adds:\n{window.instructions}"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": _render(window, recalled)}]
    return Call(messages=messages, shown=(*recalled, *window.shown), max_tokens=MAX_REPLY_TOKENS, schema=SCHEMA)


def _describe(key: str, spec: KeySpec) -> str:
    values = f" (one of: {', '.join(spec.values)})" if spec.values else ""
    examples = f" (as in: {' / '.join(spec.examples)})" if spec.examples else ""
    return f"{key}: {spec.description}{values}{examples}"


def _render(window: WindowText, recalled: Sequence[Turn]) -> str:
    numbers = {turn.id: number for number, turn in enumerate(window.shown, 1)}

    def line(number: int, turn: Turn) -> str:
        name = turn.author_name or window.people.get(turn.author) or turn.author
        bot = "" if turn.role == "user" else " (bot)"
        parent = f" (re {numbers[turn.reply_to]})" if turn.reply_to in numbers else ""
        return f"{number} {as_literal(name)}{bot}{parent}: {as_literal(turn.text)}"

    lines = [line(number, turn) for number, turn in enumerate(window.shown, 1)]
    first = len(window.context)
    earlier = [
        f"earlier {as_literal(turn.author_name or turn.author)}: {as_literal(turn.text[-RECALLED_CHARACTERS:])}"
        for turn in recalled
    ]
    context = ["Context:", *earlier, *lines[:first]] if first or earlier else []
    return "\n".join([*context, "Turns:", *lines[first:]])


def _parse(reply: Reply) -> Reading:
    answer = parse_json(reply, _Answer)
    return Reading(answer.claims, dict.fromkeys(answer.changes))
