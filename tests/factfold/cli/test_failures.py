"""A failure is told in one line."""

import socket

import psycopg
import pytest

from factfold.cli.failures import postgres_cause
from storage.connection import WatchedConnection


def test_each_host_that_failed_is_named_once_with_its_cause():
    with socket.socket() as first, socket.socket() as second:
        for unheard in (first, second):
            unheard.bind(("127.0.0.1", 0))
        hosts = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
        with pytest.raises(psycopg.OperationalError) as failure:
            WatchedConnection.open(f"postgresql://{','.join(hosts)}/factfold")
    assert postgres_cause(failure.value) == "; ".join(f"{host}: Connection refused" for host in hosts)
