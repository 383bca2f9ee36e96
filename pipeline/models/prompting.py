"""Ask a language model: make chat text inert, call, trace the call, and parse the reply."""

import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from pipeline.models.llm import BadReply, Llm, Reply
from pipeline.text.cleaning import clean
from storage.rows import Trace, Turn

Parsed = TypeVar("Parsed")
Answer = TypeVar("Answer", bound=BaseModel)
RecordTrace = Callable[[Trace], None]
"""Takes the trace of each model call."""

# The start of a control token (<|im_end|>, </s>, [INST]), and the line breaks that JSON leaves as they are.
_ACTIVE = re.compile(r"<(?=[^\s\d])|\[(?=/?[A-Z_]{3,}\])|[\x85\u2028\u2029]")


@dataclass(frozen=True, kw_only=True)
class Call:
    messages: list[dict[str, str]]
    shown: tuple[Turn, ...]
    max_tokens: int
    schema: Mapping[str, Any] | None = None


def as_literal(text: str) -> str:
    """A JSON string on one line, in which no chat template can find a control token."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(clean(text), ensure_ascii=False))


def parse_json(reply: Reply, answer_type: type[Answer]) -> Answer:
    """Return the one answer in a reply. Of two that differ, either may be an example or a quotation."""
    documents = reply.json_objects()
    answers: list[Answer] = []
    for document in documents:
        with suppress(ValueError):
            answers.append(answer_type.model_validate(document))
    if not answers:
        raise BadReply("the reply does not follow the schema" if documents else "the reply is not JSON")
    if any(other != answers[0] for other in answers):
        raise BadReply("the reply holds several answers")
    return answers[0]


def ask(llm: Llm, call: Call, parse: Callable[[Reply], Parsed], record: RecordTrace) -> Parsed:
    """Make the call and record it, whether or not `parse` accepts the answer. An outage leaves no trace."""
    started = time.monotonic()

    def trace(reply: Reply | None, error: str | None) -> Trace:
        return Trace(
            shown=call.shown,
            prompt=call.messages,
            reply=reply.text if reply else None,
            model=llm.endpoint.model,
            prompt_tokens=reply.prompt_tokens if reply else 0,
            completion_tokens=reply.completion_tokens if reply else 0,
            seconds=time.monotonic() - started,
            error=error,
        )

    reply = None
    try:
        reply = llm.complete(call.messages, max_tokens=call.max_tokens, schema=call.schema)
        parsed = parse(reply)
    except BadReply as error:
        record(trace(reply or error.reply, error.reason))
        raise
    record(trace(reply, None))
    return parsed
