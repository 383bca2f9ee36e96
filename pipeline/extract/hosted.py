"""The reader that asks a language model: one call a pack of windows, answered as JSON."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import starmap
from string import Template
from typing import Any

from pydantic import BaseModel

from conflict.catalogue import Catalogue, KeySpec
from conflict.claims import content_id
from pipeline.extract.proposal import Proposal, Reading
from pipeline.extract.transcript import Transcript
from pipeline.extract.window_text import WindowText
from pipeline.models.llm import Llm, Reply
from pipeline.models.prompting import Call, RecordTrace, ask, parse_json
from storage.rows import Turn

MAX_REPLY_TOKENS = 4096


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


_PROMPTS = files("pipeline.extract") / "prompts"
_TEMPLATE = (_PROMPTS / "hosted.txt").read_text(encoding="utf-8")
PROMPT = Template(_TEMPLATE).safe_substitute(schema=json.dumps(SCHEMA, separators=(",", ":"))).strip()
PACKED = (_PROMPTS / "packed.txt").read_text(encoding="utf-8").strip()


class HostedReader:
    def __init__(self, llm: Llm) -> None:
        self._llm = llm
        self.name = f"{llm.endpoint.model}/hosted/{content_id(PROMPT, PACKED)[:8]}"

    def knows_language_of(self, turn: Turn) -> bool:
        return True

    def propose(self, pack: Sequence[WindowText], catalogue: Catalogue, record: RecordTrace) -> list[Reading]:
        transcript = Transcript(pack)
        if not transcript.parts:
            return transcript.readings([], [])
        window_ids = tuple(part.window.id for part in transcript.parts)

        def parse(reply: Reply) -> list[Reading]:
            answer = parse_json(reply, _Answer)
            return transcript.readings(answer.claims, answer.changes)

        call = _call(transcript, catalogue)
        return ask(self._llm, call, parse, lambda trace: record(replace(trace, window_ids=window_ids)))


def call_for(pack: Sequence[WindowText], catalogue: Catalogue) -> Call | None:
    """Build the model call for a pack, or None if it holds only chatter."""
    transcript = Transcript(pack)
    return _call(transcript, catalogue) if transcript.parts else None


def _call(transcript: Transcript, catalogue: Catalogue) -> Call:
    # Any remark would pass for a note.
    sought = [(key, spec) for key, spec in catalogue.keys.items() if key != "note" or spec.description]
    # Nothing of the chat goes here, and what tenants share comes first, so that a provider can cache it.
    system = Template(PROMPT).substitute(keys="\n".join(starmap(_describe, sought)))
    if len(transcript.parts) > 1:
        system += f"\n\n{PACKED}"
    if instructions := transcript.parts[0].window.instructions:
        system += f"\n\nThis workspace adds:\n{instructions}"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": transcript.text}]
    return Call(messages=messages, shown=transcript.shown, max_tokens=MAX_REPLY_TOKENS, schema=SCHEMA)


def _describe(key: str, spec: KeySpec) -> str:
    values = f" (one of: {', '.join(spec.values)})" if spec.values else ""
    examples = f" (as in: {' / '.join(spec.examples)})" if spec.examples else ""
    return f"{key}: {spec.description}{values}{examples}"
