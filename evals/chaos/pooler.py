"""A TCP proxy on loopback that can stop forwarding, as a frozen pooler does, while it still accepts connections."""

import socket
import threading
import time
from contextlib import suppress

from factfold.embedded.endpoints import LOOPBACK


class Pooler:
    def __init__(self, server_port: int) -> None:
        self._server_port = server_port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]
        self._thaws_at = 0.0
        self._generation = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze(self, seconds: float) -> None:
        self._thaws_at = max(self._thaws_at, time.monotonic() + seconds)

    def abandon(self) -> None:
        """Never again forward on the connections that are open now, and leave their clients waiting."""
        self._generation += 1

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            try:
                server = socket.create_connection((LOOPBACK, self._server_port))
            except OSError:
                client.close()
                continue
            # Before either thread starts, since each closes its socket when its peer does.
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for source, target in ((client, server), (server, client)):
                threading.Thread(target=self._forward, args=(source, target, self._generation), daemon=True).start()

    def _forward(self, source: socket.socket, target: socket.socket, generation: int) -> None:
        with source:
            with suppress(OSError):
                while data := source.recv(2**16):
                    while (left := self._thaws_at - time.monotonic()) > 0:
                        time.sleep(left)
                    if generation == self._generation:
                        target.sendall(data)
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
