"""Sort a model server's errors by their scope: this input, or the provider.

Only the status, the codes and the server's own message are read, never a field that echoes the prompt or the model's
output. Even a message may quote them, so no words alone can pause a provider: see `Complaint.is_in_doubt`.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self

from pipeline.models.reply import Reply

MESSAGE_CHARACTERS = 2000

_SPENT_CODES = frozenset(
    {
        *("insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error"),
        *("blocked_api_access", "enforced_spend_limit_reached"),
    }
)
_TOO_LONG_CODES = frozenset({"context_length_exceeded", "exceed_context_size_error", "string_above_max_length"})
_FILTERED_CODES = frozenset({"content_filter", "content_policy_violation", "invalid_prompt", "moderated"})
_BAD_OUTPUT_CODES = frozenset({"json_validate_failed", "tool_use_failed", "output_parse_failed"})

_SPENT = re.compile(r"credit balance|usage limits|key limit exceeded|insufficient credits")
_BAD_KEY = re.compile(r"api.key")
_UNKNOWN_MODEL = re.compile(r"(invalid|unknown|not a valid) model|model\b.{0,80}(not found|not exist|decommissioned)")
_REASONING = re.compile(r"reasoning|thinking")
_TOO_LONG = re.compile(r"context.(length|size|window|limit)|too long|request too large|input token count")
_TOO_LARGE = ("request too large", "input is too large")


class ProviderDown(Exception):
    """No answer is to be had for now. The reason is logged, so it never repeats the server's words."""

    def __init__(
        self, reason: str, retry_after: float | None = None, needs_person: bool = False, maybe_input: bool = False
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.retry_after = retry_after
        self.needs_person = needs_person
        """Waiting will not help: the key, the quota or a setting is wrong."""
        self.maybe_input = maybe_input
        """This input could be the cause, so others may still get through."""


class BadReply(Exception):
    """The server works, but gave nothing usable for this input. The reason holds no chat text."""

    def __init__(self, reason: str, reply: Reply | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.reply = reply


@dataclass(frozen=True, repr=False)
class Complaint:
    """A server's error. It is only for matching, as its message can repeat the prompt or the key."""

    status: int
    codes: frozenset[str]
    message: str
    """In lower case."""
    retry_after: float | None

    @classmethod
    def read(cls, status: int, headers: Mapping[str, str], body: object) -> Self:
        """Read an error's body, as JSON or text. One that came under HTTP 200 may have its status as its code."""
        error = _error_in(body)
        if status < 300 and isinstance(code := error.get("code"), int) and 400 <= code < 600:
            status = code
        metadata, details = _object(error.get("metadata")), _object(error.get("details"))
        # OpenRouter wraps the error of the provider behind it, and marks moderation only by these fields.
        errors = [error, _error_in(metadata.get("raw"))]
        codes = [each.get(name) for each in errors for name in ("code", "type")]
        codes += [details.get("error_code"), "moderated" if {"flagged_input", "reasons"} & metadata.keys() else None]
        words = [each.get(name) for each in errors for name in ("param", "message", "detail")]
        return cls(
            status,
            frozenset(code.lower() for code in codes if isinstance(code, str)),
            " ".join(str(each)[:MESSAGE_CHARACTERS] for each in words if each).lower(),
            _retry_after(headers),
        )

    @property
    def is_too_long(self) -> bool:
        # A 429 that says so is one request above the limit for a minute: no wait lets it through.
        says_so = _TOO_LONG.search(self.message) if self._is_refusal else self.message.startswith(_TOO_LARGE)
        return self.status == 413 or bool(self.codes & _TOO_LONG_CODES or says_so)

    @property
    def is_in_doubt(self) -> bool:
        """Whether this may be a refusal of this input or of every one. Only a harmless request can tell which."""
        return self._is_refusal and not (self.codes & _SPENT_CODES or self.bad_reply())

    @property
    def _is_refusal(self) -> bool:
        return self.status in (400, 403, 422)

    def bad_reply(self) -> BadReply | None:
        """The failure, if the server lays it on this input."""
        if self.codes & _BAD_OUTPUT_CODES:
            return BadReply(f"the provider found that the reply does not follow the schema (HTTP {self.status})")
        if self.codes & _FILTERED_CODES:
            return BadReply(f"the provider's content filter refused the input (HTTP {self.status})")
        if self.is_too_long:
            return BadReply(f"the input is too long for the model (HTTP {self.status})")
        return None

    def outage(self) -> ProviderDown:
        """The failure, given that it is not known to lie with this input."""
        if lasting := self._lasting_cause():
            return ProviderDown(f"{lasting} (HTTP {self.status})", self.retry_after, needs_person=True)
        if self.status == 429:
            return ProviderDown("rate limited (HTTP 429)", self.retry_after)
        if self.status < 300:
            return ProviderDown(f"the server reported an error under HTTP {self.status}", maybe_input=True)
        overloaded = self.status in (498, 503, 529)
        return ProviderDown(f"the server failed (HTTP {self.status})", self.retry_after, maybe_input=not overloaded)

    def _lasting_cause(self) -> str | None:
        status, message = self.status, self.message if self._is_refusal else ""
        if 300 <= status < 400:
            return "the base URL redirects to another address"
        if status == 402 or self.codes & _SPENT_CODES or _SPENT.search(message):
            return "the quota is spent"
        if status in (404, 405) or "model_not_found" in self.codes or _UNKNOWN_MODEL.search(message):
            return "the model or base URL is unknown"
        if status in (401, 403) or _BAD_KEY.search(message):
            return "the API key was refused"
        if _REASONING.search(message):
            return "the reasoning effort was refused"
        return "the server refuses even a harmless request" if self._is_refusal else None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _error_in(body: object) -> dict[str, Any]:
    if isinstance(body, str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            return {"message": body}
    # Gemini puts its error in a list.
    document = _object(body[0] if isinstance(body, list) and body else body)
    error = document.get("error") or document
    return error if isinstance(error, dict) else {"message": error}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    text = headers.get("retry-after", "")
    try:
        seconds = float(text)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None
