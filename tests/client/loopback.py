"""HTTP servers on loopback that answer from a script: Factfold with faults, and the platforms' web APIs."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    fields: dict
    """From the query, and from a JSON, form or multipart body."""


@dataclass
class Answer:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Loopback:
    def __init__(self):
        self.requests = []
        self.respond = self.as_usual
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def as_usual(self, request):
        return Answer({})

    def always(self, answer):
        self.respond = lambda _: answer

    def recover(self):
        self.respond = self.as_usual

    def calls(self, ending):
        return [request.fields for request in self.requests if request.path.endswith(ending)]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class ScriptedFactfold(Loopback):
    """Keeps what it accepts, in order."""

    def __init__(self):
        super().__init__()
        self.stored = []

    def as_usual(self, request):
        route = request.path.removeprefix("/v1/")
        records = request.fields.get(route, [request.fields])
        self.stored += [(route, record) for record in records]
        return Answer({"received": len(records), "accepted": len(records), "forgotten": 1})

    def records(self, route="turns"):
        return [record for each, record in self.stored if each == route]

    def ids(self):
        return [record["id"] for record in self.records()]


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def handle_any(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fields = dict(parse_qsl(address.query)) | _fields(self.headers.get("Content-Type", ""), body)
        request = Request(self.command, address.path, dict(self.headers), body, fields)
        self.server.owner.requests.append(request)
        answer = self.server.owner.respond(request)
        if answer is None:
            return
        payload = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(payload)}.items():
                self.send_header(name, value)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = do_PUT = handle_any

    def log_message(self, *_):
        pass


def _fields(kind, body):
    if kind.startswith("multipart"):
        parts = message_from_bytes(f"Content-Type: {kind}\n\n".encode() + body).get_payload()
        return {part.get_param("name", header="Content-Disposition"): json.loads(part.get_payload()) for part in parts}
    try:
        parsed = json.loads(body)
    except ValueError:
        return dict(parse_qsl(body.decode()))
    return parsed if isinstance(parsed, dict) else {"items": parsed}
