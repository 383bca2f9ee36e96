"""A script that answers any chat with about as much as a real model would, for the benchmarks of speed and cost.

Its claims and episodes are copied words that pass the checks, and mean nothing. An answer depends on its turn alone.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any
from zlib import crc32

from evals.scripted_model import Request, Response, claims, default_script, episodes, proposal
from pipeline.text.tokens import BYTES_PER_TOKEN

STATING_SHARE = 0.18
"""Of the sentences in the first person. That gives about the 0.18 claims a turn of a large model on real chat."""
CHANGING_SHARE = 0.03
"""Of the turns."""
KEYS = ("uses", "works_on", "likes", "skill") * 3 + ("employer", "lives_in", "job_title", "owns")
EPISODE_WORDS = 70

_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y)\b[^.!?\n]{12,100}")
_VALUE = re.compile(r"\b[A-Za-z]{4,}\b")
_SAID = re.compile(r'(?m)^\d+ (\S+) ("(?:[^"\\]|\\.)*"): (".*")$')
_BOTS_LINE = re.compile(r'(?m)^(\d+) "(?:[^"\\]|\\.)*" \(bot\)')


def statements_in(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield a key, a value and a quote for some of a text's sentences in the first person."""
    for quote in _FIRST_PERSON.findall(text):
        if _chance(quote) < STATING_SHARE and (words := _VALUE.findall(quote)):
            yield KEYS[crc32(quote[::-1].encode()) % len(KEYS)], max(words[-3:], key=len), quote


def plausible_script(request: Request) -> Response:
    if request.conversations:
        return episodes(*map(_episode, request.conversations))
    if not (turns := request.turns):
        return default_script(request)
    bots = set(map(int, _BOTS_LINE.findall(request.body["messages"][-1]["content"])))
    said = {number: text for number, text in turns.items() if number not in bots}
    found = [proposal(number, *each) for number, text in said.items() for each in statements_in(text)]
    return claims(*found, changes=[number for number, text in said.items() if _chance(text) < CHANGING_SHARE])


def by_bytes(text: str) -> int:
    return len(text.encode()) // BYTES_PER_TOKEN


def with_usage(request: Request, response: Response, count: Callable[[str], int] = by_bytes) -> Response:
    """Report the tokens of the request and its reply, as a provider does."""
    assert isinstance(response.body, dict)
    if "input" in request.body:
        texts = request.body["input"]
        prompt, reply = sum(map(count, [texts] if isinstance(texts, str) else texts)), 0
    else:
        # A chat template wraps each message in a few tokens.
        prompt = sum(count(message["content"]) + 4 for message in request.body["messages"])
        reply = count(response.body["choices"][0]["message"]["content"])
    usage = {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}
    return replace(response, body=response.body | {"usage": usage})


def _episode(conversation: str) -> dict[str, Any]:
    lines = _SAID.findall(conversation)
    words = [word for *_, text in lines for word in json.loads(text).split() if word.isalpha()][:EPISODE_WORDS]
    opening = f"On {lines[0][0]}, {json.loads(lines[0][1])} said" if lines else "They said"
    return {"title": " ".join(words[:4]), "text": f"{opening} {' '.join(words)}."}


def _chance(text: str) -> float:
    return crc32(text.encode()) / 2**32
