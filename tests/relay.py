"""A TCP relay on loopback in front of the tests' own Postgres, which can freeze as a pooler or a network does."""

import select
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url):
        self._port = urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}/", f":{self._listener.getsockname()[1]}/")
        self._sockets, self._lost = [], set()
        self._flowing = threading.Event()
        self.freeze, self.thaw = self._flowing.clear, self._flowing.set
        self.thaw()
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_connections(self):
        """Drop all that the open connections send from now on. New ones work."""
        self._lost = set(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                self._sockets.append(client)
                threading.Thread(target=self._pass_on, args=[client], daemon=True).start()

    def _pass_on(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    self._flowing.wait()
                    if not (data := source.recv(65536)):
                        return
                    if client not in self._lost:
                        (server if source is client else client).sendall(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.thaw()
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()
