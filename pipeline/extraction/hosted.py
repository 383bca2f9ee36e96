"""The profile for a strong model: one call a window, answered as JSON."""

import json
from string import Template
from typing import Any

from pydantic import BaseModel

from conflict.catalogue import Catalogue
from pipeline.extraction.prompting import Call, Record, as_literal, ask, read_prompt
from pipeline.extraction.proposal import Proposal
from pipeline.extraction.window import WindowText
from pipeline.llm import BadReply, Llm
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

    def propose(self, llm: Llm, window: WindowText, catalogue: Catalogue, record: Record) -> list[Proposal]:
        keys = "\n".join(f"{name}: {spec.description}" for name, spec in catalogue.keys.items())
        messages = [
            # Nothing of the window goes here, so that a provider can cache it.
            {"role": "system", "content": Template(self.prompt_text).substitute(keys=keys)},
            {"role": "user", "content": _render(window)},
        ]
        call = Call(messages=messages, shown=window.shown, max_tokens=MAX_REPLY_TOKENS, schema=SCHEMA)
        return ask(llm, call, _parse, record)


def _render(window: WindowText) -> str:
    numbers = {turn.id: number for number, turn in enumerate(window.shown, 1)}

    def line(number: int, turn: Turn) -> str:
        name = turn.author_name or window.people.get(turn.author) or turn.author
        bot = "" if turn.role == "user" else " (bot)"
        parent = f" (re {numbers[turn.reply_to]})" if turn.reply_to in numbers else ""
        return f"{number} {as_literal(name)}{bot}{parent}: {as_literal(turn.text)}"

    lines = [line(number, turn) for number, turn in enumerate(window.shown, 1)]
    first = len(window.context)
    context = ["Context:", *lines[:first]] if first else []
    return "\n".join([*context, "Turns:", *lines[first:]])


def _parse(answer: str) -> list[Proposal]:
    # `from None`, because both parsers' errors carry the text.
    try:
        document = json.loads(answer, strict=False)
    except (ValueError, RecursionError):
        raise BadReply("the reply is not JSON") from None
    try:
        return _Answer.model_validate(document).claims
    except ValueError:
        raise BadReply("the reply does not follow the schema") from None
