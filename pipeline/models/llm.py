"""One chat completion from any OpenAI-compatible server. Every failure is raised as an outage or a bad reply."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import httpx2
from pydantic import BaseModel

from pipeline.models.cut_prompts import CutDetector, Messages
from pipeline.models.endpoint import Endpoint, http_client, is_openai
from pipeline.models.failures import BadReply, Complaint, ProviderDown
from pipeline.models.reply import Reply
from pipeline.text.cleaning import clean
from pipeline.text.tokens import BYTES_PER_TOKEN

__all__ = ["BadReply", "Endpoint", "Llm", "ProviderDown", "Reply"]

MAX_REPLY_BYTES = 8_000_000
COUNTING_REPLY_TOKENS = 16
HARMLESS: Messages = (
    {"role": "user", "content": "This is a test. Answer with the shortest JSON object that you may."},
)

_FORMAT = re.compile(r"response.(format|schema)|json.(schema|object|mode)|structured.output")
_TOKEN_LIMIT = re.compile(r"max_(completion_)?tokens|in the completion")


@dataclass(frozen=True)
class _Dialect:
    """The optional parameters that a server accepts."""

    response_format: Literal["json_schema", "json_object"] | None = "json_schema"
    token_limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    temperature: bool = True

    def without_refused(self, complaint: Complaint) -> "_Dialect":
        """Return the dialect one step plainer in what the complaint names, or unchanged if nothing can go."""
        message = complaint.message if complaint.status in (400, 422, 500, 501) else ""
        if self.response_format and _FORMAT.search(message):
            return replace(self, response_format="json_object" if self.response_format == "json_schema" else None)
        if self.token_limit and _TOKEN_LIMIT.search(message):
            return replace(self, token_limit="max_completion_tokens" if self.token_limit == "max_tokens" else None)
        if self.temperature and "temperature" in message:
            return replace(self, temperature=False)
        return self


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None


class _Completion(BaseModel):
    """A chat completion with every field optional, since compatible servers leave much of it out."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None

    @property
    def choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()

    @property
    def counted_prompt(self) -> int:
        return (self.usage and self.usage.prompt_tokens) or 0

    def reply(self, messages: Messages) -> Reply:
        """The reply, with estimates for the counts that the server left out, so that a budget still holds."""
        message, usage = self.choice.message or _Message(), self.usage or _Usage()
        text = message.refusal or message.content
        if isinstance(text, list):
            text = "".join(str(part.get("text", "")) for part in text if part.get("type") == "text")
        text = None if text is None else clean(text)
        prompt = usage.prompt_tokens or sum(len(each["content"].encode()) for each in messages) // BYTES_PER_TOKEN
        # Gemini counts its thinking only in the total.
        written = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt)
        return Reply(text, prompt, written or len((text or "").encode()) // BYTES_PER_TOKEN)


class Llm:
    """A client of one endpoint, safe to share between threads. It never retries a failure: the work queue does."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        # Replaced whole, so threads need no lock.
        self._dialect = _Dialect()
        self._cuts = CutDetector()
        self._client = http_client(endpoint)

    def close(self) -> None:
        self._client.close()

    def complete(self, messages: Messages, *, max_tokens: int, schema: Mapping[str, Any] | None = None) -> Reply:
        """Ask for a completion, and return a whole, non-empty reply. A server may ignore the schema, so validate it.

        The reply's tokens include those of any call that was made to explain this one.
        """
        spent: list[Reply] = []

        def billed(text: str | None) -> Reply:
            return Reply(text, sum(each.prompt_tokens for each in spent), sum(each.completion_tokens for each in spent))

        def count(other: Messages) -> int:
            answer = self._post(other, self._options(self._dialect, COUNTING_REPLY_TOKENS, None, exactly=True), spent)
            if isinstance(answer, Complaint) and not (answer.bad_reply() or answer.is_in_doubt):
                raise answer.outage()
            return answer.counted_prompt if isinstance(answer, _Completion) else 0

        completion = self._negotiate(messages, max_tokens, schema, spent)
        if isinstance(completion, BadReply):
            raise BadReply(completion.reason, billed(None) if spent else None)
        reply, counted = spent[-1], completion.counted_prompt
        if self._cuts.was_cut(messages, counted, count):
            raise BadReply(
                f"the server cut the prompt to {counted:,} tokens: its context is too small", billed(reply.text)
            )
        if flaw := _flaw(completion.choice, reply):
            raise BadReply(flaw, billed(reply.text))
        return billed(reply.text)

    def _negotiate(
        self, messages: Messages, max_tokens: int, schema: Mapping[str, Any] | None, spent: list[Reply]
    ) -> _Completion | BadReply:
        """Get a completion with the parameters that the server takes, or else find out whose fault its error is."""
        dialect, is_settled = self._dialect, False
        while isinstance(answer := self._post(messages, self._options(dialect, max_tokens, schema), spent), Complaint):
            if answer.is_too_long and dialect.token_limit and _TOKEN_LIMIT.search(answer.message):
                # The prompt may fit, though not with the whole limit set aside for the reply.
                dialect = replace(dialect, token_limit=None)
            elif bad := answer.bad_reply():
                return bad
            elif not is_settled and (answer.is_in_doubt or dialect.without_refused(answer) != dialect):
                settled, is_settled = self._settle(dialect, max_tokens, schema, spent), True
                if settled == dialect:
                    break
                dialect = settled
            else:
                break
        if isinstance(answer, _Completion):
            return answer
        if answer.is_in_doubt:
            return BadReply(f"the server refused this input (HTTP {answer.status})")
        raise answer.outage()

    def _settle(
        self, dialect: _Dialect, max_tokens: int, schema: Mapping[str, Any] | None, spent: list[Reply]
    ) -> _Dialect:
        """Find the dialect in which a harmless request is answered, or raise the outage. Its errors quote no chat."""
        first = dialect
        while isinstance(answer := self._post(HARMLESS, self._options(dialect, max_tokens, schema), spent), Complaint):
            if answer.bad_reply() and not answer.is_too_long:
                break
            if (plainer := dialect.without_refused(answer)) == dialect:
                raise answer.outage()
            dialect = plainer
        if dialect != first:
            self._dialect = dialect
        return dialect

    def _options(
        self, dialect: _Dialect, max_tokens: int, schema: Mapping[str, Any] | None, *, exactly: bool = False
    ) -> dict[str, Any]:
        options: dict[str, Any] = {}
        if schema and dialect.response_format == "json_schema":
            strict = {"name": "reply", "strict": True, "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": strict}
        elif schema and dialect.response_format == "json_object":
            options["response_format"] = {"type": "json_object"}
        if dialect.token_limit:
            # A model that wants `max_completion_tokens` spends part of it on hidden reasoning.
            usual = max_tokens if dialect.token_limit == "max_tokens" else max_tokens * 4
            options[dialect.token_limit] = max_tokens if exactly else self.endpoint.max_tokens or usual
        if dialect.temperature:
            options["temperature"] = 0
        if self.endpoint.reasoning_effort:
            options["reasoning_effort"] = self.endpoint.reasoning_effort
        if is_openai(self.endpoint.base_url):
            options["store"] = False
        return options

    def _post(self, messages: Messages, options: dict[str, Any], spent: list[Reply]) -> _Completion | Complaint:
        """Make one request, and add any reply to `spent`."""
        response, body = self._send({"model": self.endpoint.model, "messages": messages, **options})
        if not response.is_success:
            return Complaint.read(response.status_code, response.headers, body)
        try:
            # The standard parser, because pydantic's refuses half an emoji.
            completion = _Completion.model_validate(json.loads(body))
        except (ValueError, RecursionError):
            raise ProviderDown("the server answered with something other than a chat completion") from None
        choice = completion.choice
        if choice.error or choice.finish_reason == "error" or (completion.error and not completion.choices):
            return Complaint.read(response.status_code, response.headers, {"error": choice.error or completion.error})
        spent.append(completion.reply(messages))
        return completion

    def _send(self, sent: dict[str, Any]) -> tuple[httpx2.Response, str]:
        # The client's timeout is for each read, which a server that drips keep-alive bytes never trips.
        deadline = time.monotonic() + self.endpoint.timeout
        timed_out = ProviderDown(f"no reply within {self.endpoint.timeout:g} s", maybe_input=True)
        body = bytearray()
        try:
            with self._client.stream("POST", self.endpoint.url("chat/completions"), json=sent) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if time.monotonic() > deadline:
                        raise timed_out
                    if len(body) > MAX_REPLY_BYTES:
                        raise BadReply(f"the reply is longer than {MAX_REPLY_BYTES} bytes")
        except httpx2.ReadTimeout:
            raise timed_out from None
        except (httpx2.RemoteProtocolError, httpx2.ReadError):
            raise ProviderDown("the server dropped the connection", maybe_input=True) from None
        except httpx2.RequestError:
            raise ProviderDown("the server cannot be reached") from None
        return response, body.decode(errors="replace")


def _flaw(choice: _Choice, reply: Reply) -> str | None:
    ending = choice.finish_reason or ""
    if ending == "refusal" or (choice.message and choice.message.refusal):
        return "the model refused"
    if ending == "length":
        return "the reply was cut at the token limit"
    # Gemini adds its reason after a colon.
    if ending.startswith("content_filter"):
        return "the provider's content filter stopped the reply"
    return None if reply.answer else "the reply was empty"
