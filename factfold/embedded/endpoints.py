"""A service's loopback port and password, kept across restarts so that its clients can reconnect."""

import json
import secrets
import socket
from dataclasses import asdict, dataclass, field
from pathlib import Path

from factfold.embedded.folders import write_private

LOOPBACK = "127.0.0.1"
FILE_NAME = "endpoint.json"


@dataclass(frozen=True)
class Endpoint:
    port: int
    password: str = field(repr=False)


def read_endpoint(folder: Path) -> Endpoint:
    return Endpoint(**json.loads((folder / FILE_NAME).read_bytes()))


def choose_endpoint(folder: Path) -> Endpoint:
    """For a service about to start: its last endpoint, on a new port if the old one is taken."""
    last = read_endpoint(folder) if (folder / FILE_NAME).exists() else Endpoint(0, secrets.token_hex(24))
    try:
        port = _bindable(last.port)
    except OSError:
        port = _bindable(0)
    endpoint = Endpoint(port, last.password)
    if endpoint != last:
        write_private(folder / FILE_NAME, json.dumps(asdict(endpoint)))
    return endpoint


def _bindable(port: int) -> int:
    with socket.create_server((LOOPBACK, port)) as probe:
        return int(probe.getsockname()[1])
