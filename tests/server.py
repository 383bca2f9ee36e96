"""The real HTTP server, in a thread on loopback. No workers run."""

import socket
import threading

import httpx2

from factfold.http.app import server_for
from factfold.http.services import Services
from storage import tokens
from storage.tokens import Scope
from tests.waiting import eventually


class Api:
    def __init__(self, settings, database):
        self.services = Services(settings, database)
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._server = server_for(self.services, "127.0.0.1", 0)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],))
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)

    def token(self, *scopes, all_channels=False, channels=(), tenant="default"):
        with self.services.database.connection() as connection:
            return tokens.create(connection, tenant, list(map(Scope, scopes)), None if all_channels else channels).token

    def request(self, method, path, token, tenant=None, **options):
        named = {} if tenant is None else {"Factfold-Tenant": tenant}
        return self.http.request(method, path, headers={"Authorization": f"Bearer {token}"} | named, **options)

    def get(self, path, token, **parameters):
        return self.http.get(path, params=parameters or None, headers={"Authorization": f"Bearer {token}"})

    def post(self, path, token, **body):
        return self.http.post(path, json=body, headers={"Authorization": f"Bearer {token}"})

    def __enter__(self):
        self._thread.start()
        assert eventually(lambda: self._server.started or not self._thread.is_alive())
        return self

    def __exit__(self, *_):
        self.http.close()
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
        self.services.celery.close()
