"""A receiver of webhooks on loopback, which verifies each with the Standard Webhooks library."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook


class Receiver:
    def __init__(self, tls=None):
        self.requests = []
        self.secret = None
        self.answer = lambda handler: self.reply(handler, 204)
        self.closing = threading.Event()
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                outer.requests.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
                outer.answer(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/hook"
        threading.Thread(target=self._server.serve_forever, args=(0.01,)).start()

    @staticmethod
    def reply(handler, status, headers=()):
        handler.send_response(status)
        for name, value in dict(headers).items():
            handler.send_header(name, value)
        handler.end_headers()

    def answer_with(self, status, headers=()):
        self.answer = lambda handler: self.reply(handler, status, headers)

    def events(self):
        return [Webhook(self.secret).verify(body, headers) for body, headers in self.requests]

    def values(self):
        return [event["data"].get("value", event["type"]) for event in self.events()]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
