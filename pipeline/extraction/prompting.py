"""What the profiles share: prompt files, chat text made inert, and a traced model call."""

import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel

from conflict.catalogue import Catalogue
from pipeline.extraction.proposal import Proposal
from pipeline.extraction.window import WindowText
from pipeline.llm import BadReply, Llm, Reply
from pipeline.text import clean
from storage.rows import Trace, Turn

Parsed = TypeVar("Parsed")
Answer = TypeVar("Answer", bound=BaseModel)
Record = Callable[[Trace], None]

# The start of a control token (<|im_end|>, </s>, [INST]), and the line breaks that JSON leaves as they are.
_ACTIVE = re.compile(r"<(?=[^\s\d])|\[(?=/?[A-Z_]{3,}\])|[\x85\u2028\u2029]")


class Profile(Protocol):
    """One way of asking a model for proposals."""

    @property
    def prompt_text(self) -> str:
        """All the fixed text that the model gets; its hash goes into the extractor's name."""

    def calls(self, window: WindowText, catalogue: Catalogue) -> list["Call"]:
        """The calls that `propose` would begin with."""

    def propose(self, llm: Llm, window: WindowText, catalogue: Catalogue, record: Record) -> list[Proposal]: ...


@dataclass(frozen=True, kw_only=True)
class Call:
    messages: list[dict[str, str]]
    shown: tuple[Turn, ...]
    max_tokens: int
    schema: Mapping[str, Any] | None = None
    grammar: str | None = None
    logprobs: bool = False


def read_prompt(name: str) -> str:
    return (files("pipeline.extraction") / "prompts" / name).read_text(encoding="utf-8")


def as_literal(text: str) -> str:
    """A JSON string on one line, in which no chat template can find a control token."""
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(clean(text), ensure_ascii=False))


def parse_json(reply: Reply, shape: type[Answer]) -> Answer:
    # `from None`, because both parsers' errors carry the text.
    try:
        document = json.loads(reply.answer, strict=False)
    except (ValueError, RecursionError):
        raise BadReply("the reply is not JSON") from None
    try:
        return shape.model_validate(document)
    except ValueError:
        raise BadReply("the reply does not follow the schema") from None


def ask(llm: Llm, call: Call, parse: Callable[[Reply], Parsed], record: Record) -> Parsed:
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
        reply = llm.complete(
            call.messages, max_tokens=call.max_tokens, schema=call.schema, grammar=call.grammar, logprobs=call.logprobs
        )
        parsed = parse(reply)
    except BadReply as error:
        record(trace(reply or error.reply, error.reason))
        raise
    record(trace(reply, None))
    return parsed
