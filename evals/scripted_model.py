"""An OpenAI-compatible server on loopback that answers from a script. For fault and load tests only."""

import json
import re
import threading
from array import array
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from zlib import crc32

DIMENSIONS = 384

_TURN_LINE = re.compile(r'(\d+) "(?:[^"\\]|\\.)*"(?: \([^)]*\))*: (".*")')
_CHANGE = re.compile(r"(ended|replaced|mistake|unsure): (\w+)")
_STATEMENT = re.compile(r"(actually )?(\w+) (!?=)(?: (.+))?")


@dataclass(frozen=True)
class Request:
    body: dict[str, Any]
    headers: dict[str, str]
    """By lower-case name."""

    @property
    def turns(self) -> dict[int, str]:
        """The texts of the turns to read, in every window of a pack, by number."""
        prompt = self.body["messages"][-1]["content"] if "messages" in self.body else ""
        own = (f"\n{part}".partition("\nTurns:\n")[2] for part in prompt.split("\n\n"))
        matches = (_TURN_LINE.fullmatch(line) for lines in own for line in lines.split("\n"))
        return {int(match[1]): json.loads(match[2]) for match in matches if match}

    @property
    def conversations(self) -> list[str]:
        """The lines of each conversation in a call for episodes."""
        prompt = self.body["messages"][-1]["content"] if "messages" in self.body else ""
        return re.split(r"(?m)^Conversation \d+\n", prompt)[1:]

    @property
    def is_for_the_judge(self) -> bool:
        return "messages" in self.body and '"verdicts"' in self.body["messages"][0]["content"]

    @property
    def texts(self) -> list[str]:
        return list(self.turns.values())


@dataclass(frozen=True)
class Response:
    body: object
    """A string is sent as it is, anything else as JSON."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0
    drip: bool = False
    """Spend the delay sending blank keep-alive bytes."""


def completion(content: str | None, *, finish_reason: str = "stop", refusal: str | None = None) -> Response:
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return Response(
        {
            "id": "scripted",
            "object": "chat.completion",
            "created": 0,
            "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }
    )


def proposal(turn: int, key: str, value: str, quote: str, **fields: object) -> dict[str, object]:
    defaults = {"subject": "me", "op": "assert", "target": None, "tense": "present", "since": None, "until": None}
    return {"turn": turn, "key": key, "value": value, "quote": quote, "confidence": 0.9, **defaults, **fields}


def claims(*proposals: dict[str, object], changes: Sequence[int] = ()) -> Response:
    return completion(json.dumps({"claims": proposals, "changes": changes}))


def verdicts(relations: Mapping[int, str]) -> Response:
    return completion(json.dumps({"verdicts": [{"n": number, "is": each} for number, each in relations.items()]}))


def episode(text: str = "They talked.", **fields: object) -> Response:
    """The answer to a call about one conversation."""
    return episodes({"text": text, **fields})


def episodes(*written: Mapping[str, object]) -> Response:
    usual = {"title": "a conversation", "text": "They talked.", "open_questions": [], "importance": 0.5, "lessons": []}
    listed = [{"conversation": number, **usual, **each} for number, each in enumerate(written, 1)]
    return completion(json.dumps({"episodes": listed}))


def embeddings(texts: str | list[str], encoding: str | None) -> Response:
    """Words hashed into dimensions, so that texts with the same words are near each other."""
    data = []
    for index, text in enumerate([texts] if isinstance(texts, str) else texts):
        vector = array("f", bytes(4 * DIMENSIONS))
        for word in re.findall(r"\w+", text.lower()) or [""]:
            vector[crc32(word.encode()) % DIMENSIONS] += 1
        encoded = b64encode(vector.tobytes()).decode() if encoding == "base64" else vector.tolist()
        data.append({"object": "embedding", "index": index, "embedding": encoded})
    return Response(
        {"object": "list", "model": "scripted", "data": data, "usage": {"prompt_tokens": 0, "total_tokens": 0}}
    )


def status_error(
    status: int, message: str = "scripted error", *, code: str | None = None, retry_after: float | str | None = None
) -> Response:
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Response({"error": {"message": message, "type": "error", "param": None, "code": code}}, status, headers)


def cut_json() -> Response:
    return completion('{"claims":[{"ke', finish_reason="length")


def delayed(seconds: float, response: Response) -> Response:
    return replace(response, delay=seconds)


def default_script(request: Request) -> Response:
    """A claim for each line `key = value` (assert), `key != value` (retract) or `actually key = value` (correct).

    A line `ended: words` is a change, and as a judge it gives that relation to each value that begins with the words.
    """
    if "input" in request.body:
        return embeddings(request.body["input"], request.body.get("encoding_format"))
    if request.conversations:
        return episodes(*[{}] * len(request.conversations))
    if request.is_for_the_judge:
        return verdicts(_relations(request.body["messages"][-1]["content"]))
    found = []
    for number, text in request.turns.items():
        for match in filter(None, map(_STATEMENT.fullmatch, text.splitlines())):
            op = "retract" if match[3] == "!=" else "correct" if match[1] else "assert"
            found.append(proposal(number, match[2], match[4] or "", match[0], op=op))
    return claims(*found, changes=[number for number, text in request.turns.items() if _CHANGE.search(text)])


def _relations(prompt: str) -> dict[int, str]:
    relations, change = {}, None
    for line in prompt.splitlines():
        if line.startswith("Message"):
            change = _CHANGE.search(line)
        else:
            is_meant = change and f": {change[2]}" in line.partition(" from ")[0]
            relations[int(line.split()[0])] = change[1] if change and is_meant else "unrelated"
    return relations


class ScriptedModel:
    def __init__(self, respond: Callable[[Request], Response] = default_script) -> None:
        self.respond = respond
        self.requests: list[Request] = []
        self.closing = threading.Event()
        self._server = _Server(self)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def always(self, response: Response) -> None:
        self.respond = lambda _: response

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, so a client that is never closed keeps no socket open."""

    server: _Server
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        model.requests.append(request)
        response = model.respond(request)
        # A client that timed out or was killed has gone.
        with suppress(ConnectionError):
            self._send(response, model.closing)

    def _send(self, response: Response, closing: threading.Event) -> None:
        payload = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        blanks = int(response.delay / 0.02) if response.drip else 0
        if not response.drip:
            closing.wait(response.delay)
        self.send_response(response.status)
        self.send_header("Content-Type", "text/html" if isinstance(response.body, str) else "application/json")
        self.send_header("Content-Length", str(blanks + len(payload)))
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        for _ in range(blanks):
            self.wfile.write(b" ")
            closing.wait(0.02)
        self.wfile.write(payload)

    def log_message(self, format: str, *args: Any) -> None:
        pass
