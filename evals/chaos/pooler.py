"""A TCP proxy on loopback that can stop forwarding, as a frozen pooler does, while it still accepts connections."""

import math
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from factfold.embedded.endpoints import LOOPBACK

LOOK_SECONDS = 0.02


class Pooler:
    def __init__(self, database_url: str) -> None:
        self._server_port = urlsplit(database_url).port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.url = database_url.replace(f":{self._server_port}/", f":{self._listener.getsockname()[1]}/")
        self._thaws_at = 0.0
        self._generation = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze(self, seconds: float = math.inf) -> None:
        self._thaws_at = max(self._thaws_at, time.monotonic() + seconds)

    def thaw(self) -> None:
        self._thaws_at = 0

    def abandon(self) -> None:
        """Never again forward on the connections that are open now, and leave their clients waiting."""
        self._generation += 1

    def close(self) -> None:
        self.thaw()
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client: socket.socket) -> None:
        try:
            server = socket.create_connection((LOOPBACK, self._server_port))
        except OSError:
            client.close()
            return
        # Before either thread starts, since each closes its socket when its peer does.
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for source, target in ((client, server), (server, client)):
            threading.Thread(target=self._forward, args=(source, target, self._generation), daemon=True).start()

    def _forward(self, source: socket.socket, target: socket.socket, generation: int) -> None:
        with source:
            with suppress(OSError):
                while data := source.recv(2**16):
                    while time.monotonic() < self._thaws_at:
                        time.sleep(LOOK_SECONDS)
                    if generation == self._generation:
                        target.sendall(data)
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
