"""The profile for a strong model: one call a window, answered as JSON."""

import json
from collections.abc import Sequence
from string import Template
from typing import Any

from pydantic import BaseModel

from conflict.catalogue import Catalogue
from pipeline.extraction.gate import is_chatter
from pipeline.extraction.pieces import ending
from pipeline.extraction.prompting import Call, Record, as_literal, ask, parse_json, read_prompt
from pipeline.extraction.proposal import Proposal
from pipeline.extraction.referents import earlier_turn_meant
from pipeline.extraction.window import WindowText, is_evidence
from pipeline.llm import Llm, Reply
from storage.rows import Turn

MAX_REPLY_TOKENS = 4096


class _Answer(BaseModel):
    claims: list[Proposal]


def _strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


# Strict mode wants every field required and has no defaults; titles only cost tokens.
_FIELDS = {
    name: {keyword: value for keyword, value in field.items() if keyword not in ("title", "default")}
    for name, field in Proposal.model_json_schema()["properties"].items()
}
SCHEMA = _strict_object({"claims": {"type": "array", "items": _strict_object(_FIELDS)}})


class HostedProfile:
    def __init__(self) -> None:
        schema = json.dumps(SCHEMA, separators=(",", ":"))
        self.prompt_text = Template(read_prompt("hosted.txt")).safe_substitute(schema=schema).strip()

    def calls(self, window: WindowText, catalogue: Catalogue) -> list[Call]:
        telling = [turn for turn in window.turns if is_evidence(turn) and not is_chatter(turn, window)]
        if not telling:
            return []
        meant = {
            (turn.channel, turn.id): turn for turn in filter(None, (earlier_turn_meant(t, window) for t in telling))
        }
        recalled = [turn for turn in meant.values() if turn not in window.shown]
        keys = "\n".join(f"{name}: {spec.description}" for name, spec in catalogue.keys.items())
        # Nothing of the window goes here, and what tenants share comes first, so that a provider can cache it.
        system = Template(self.prompt_text).substitute(keys=keys)
        if window.instructions:
            system += f"\n\nThis workspace adds:\n{window.instructions}"
        messages = [{"role": "system", "content": system}, {"role": "user", "content": _render(window, recalled)}]
        return [Call(messages=messages, shown=(*recalled, *window.shown), max_tokens=MAX_REPLY_TOKENS, schema=SCHEMA)]

    def propose(self, llm: Llm, window: WindowText, catalogue: Catalogue, record: Record) -> list[Proposal]:
        return [proposal for call in self.calls(window, catalogue) for proposal in ask(llm, call, _parse, record)]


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
        f"earlier {as_literal(turn.author_name or turn.author)}: {as_literal(ending(turn.text))}" for turn in recalled
    ]
    context = ["Context:", *earlier, *lines[:first]] if first or earlier else []
    return "\n".join([*context, "Turns:", *lines[first:]])


def _parse(reply: Reply) -> list[Proposal]:
    return parse_json(reply, _Answer).claims
