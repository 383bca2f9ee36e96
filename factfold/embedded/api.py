"""The HTTP server as a background process of a home."""

import sys
from collections.abc import Mapping
from contextlib import suppress

import psutil

from factfold.embedded.daemons import Daemon
from factfold.embedded.endpoints import LOOPBACK, answers_http, choose_endpoint, read_endpoint
from factfold.embedded.errors import ServiceError
from factfold.embedded.folders import private_folder
from workers.settings import DEFAULT_HTTP_PORT, Settings

EVERY_ADDRESS = ("0.0.0.0", "::")


def ensure_api(settings: Settings, server: Daemon, environment: Mapping[str, str]) -> None:
    try:
        _start(settings, server, environment)
    except ServiceError:
        # Another home may have taken the port between its choice and its use.
        _start(settings, server, environment)


def _start(settings: Settings, server: Daemon, environment: Mapping[str, str]) -> None:
    folder = private_folder(settings.home, "api")
    if server.process() is None:
        port = choose_endpoint(folder, settings.http_port or DEFAULT_HTTP_PORT, insist=bool(settings.http_port)).port
        if settings.http_port not in (None, port):
            raise ServiceError(f"Port {settings.http_port} is taken; set FACTFOLD_HTTP_PORT to another.")
        command = [sys.executable, "-m", "factfold.cli.main", "serve", f"--port={port}"]
        server.start(command, folder=settings.home, environment=environment)
    port = read_endpoint(folder).port
    server.wait_until_ready(lambda: _listens(server) and answers_http(_reachable_host(settings), port, "/healthz"))


def _listens(server: Daemon) -> bool:
    with suppress(psutil.NoSuchProcess):
        if process := server.process():
            return any(each.status == psutil.CONN_LISTEN for each in process.net_connections())
    return False


def api_url(settings: Settings) -> str:
    host = _reachable_host(settings)
    return f"http://{f'[{host}]' if ':' in host else host}:{read_endpoint(settings.home / 'api').port}"


def _reachable_host(settings: Settings) -> str:
    return LOOPBACK if settings.http_host in EVERY_ADDRESS else settings.http_host
