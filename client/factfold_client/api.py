"""One HTTP request to the server, and what its answer means."""

import ipaddress
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import quote

import httpx2

from factfold_client.entries import Tenant
from factfold_client.errors import FactfoldError
from factfold_client.records import Json

Parameter = str | float | bool | datetime | Sequence[str] | Sequence[int] | None

DEFAULT_URL = "http://127.0.0.1:8642"
ALL_TENANTS_PREFIX = "ff_all_"
_LONGEST_RETRY_AFTER = 3600
_LONGEST_TENANT_BYTES = 256

# Loading the certificates can take 50 ms, and a bot may make a client from its event loop.
_tls = cache(httpx2.create_ssl_context)

# httpx2 logs each URL, and ours hold the text of a search. The bot's other requests are still logged.
_is_sending = ContextVar("is_sending", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _is_sending.get())


def credentials(url: str | None, token: str | None) -> tuple[str, str]:
    """Return the URL and the token, taking from the environment whichever is not given."""
    token = (os.environ.get("FACTFOLD_TOKEN", "") if token is None else token).strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("Set FACTFOLD_TOKEN or pass a token. `factfold token create` makes one")
    return url or os.environ.get("FACTFOLD_URL") or DEFAULT_URL, token


def tenant_name(given: str | int) -> str:
    """Check a tenant's name now, since records under one that the server refuses would wait for ever."""
    name = str(given) if isinstance(given, str | int) else ""
    if not (name.strip() and name.isprintable() and len(name.encode()) <= _LONGEST_TENANT_BYTES):
        raise ValueError(f"A tenant is an int, or printable text of 1 to {_LONGEST_TENANT_BYTES} bytes")
    return name


class Api:
    """Reads, in the caller's thread."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self._http = httpx2.Client(**_options(url, token, timeout, httpx2.HTTPTransport))

    def get(self, tenant: Tenant, path: str, /, **parameters: Parameter) -> Json:
        query = {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in parameters.items()
            if value is not None
        }
        request = self._http.build_request("GET", path, params=query, headers=_naming(tenant))
        with _sending(request):
            return _answer(self._http.send(request))

    def close(self) -> None:
        self._http.close()


class AsyncApi:
    """Writes, in the sender's event loop."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self._http = httpx2.AsyncClient(**_options(url, token, timeout, httpx2.AsyncHTTPTransport))

    async def post(self, tenant: Tenant, path: str, body: bytes) -> Json:
        headers = {"Content-Type": "application/json"} | _naming(tenant)
        request = self._http.build_request("POST", path, content=body, headers=headers)
        with _sending(request):
            return _answer(await self._http.send(request))

    async def close(self) -> None:
        await self._http.aclose()


def _options(
    url: str, token: str, timeout: float, transport: type[httpx2.HTTPTransport | httpx2.AsyncHTTPTransport]
) -> dict[str, Any]:
    address = httpx2.URL()
    # Its message may quote a password.
    with suppress(httpx2.InvalidURL):
        address = httpx2.URL(url)
    if address.scheme not in ("http", "https") or not address.host:
        raise ValueError("The Factfold URL must look like http://127.0.0.1:8642")
    pool: dict[str, Any] = {"verify": _tls()}
    if transport is httpx2.AsyncHTTPTransport:
        # The connections that overtook a slow request are not kept.
        pool["limits"] = httpx2.Limits(max_keepalive_connections=1)
    return pool | {
        "base_url": address,
        "headers": {"Authorization": f"Bearer {token}"},
        "timeout": timeout,
        # Given a transport, httpx2 ignores the proxy variables.
        "transport": transport(**pool) if _is_this_machine(address.host) else None,
    }


def _naming(tenant: Tenant) -> dict[str, str]:
    return {} if tenant is None else {"Factfold-Tenant": quote(tenant)}


@contextmanager
def _sending(request: httpx2.Request) -> Iterator[None]:
    sending = _is_sending.set(True)
    try:
        yield
    except httpx2.HTTPError as error:
        raise FactfoldError(f"No answer from {request.url.netloc.decode()}: {type(error).__name__}") from error
    finally:
        _is_sending.reset(sending)


def _answer(response: httpx2.Response) -> Json:
    body = None
    with suppress(ValueError):
        body = response.json()
    if not isinstance(body, dict):
        body = None
    if response.is_success and body is not None:
        return body
    raise FactfoldError(
        str(body["detail"]) if body and "detail" in body else f"Unexpected answer, HTTP {response.status_code}",
        response.status_code,
        body=body,
        retry_after=_retry_after(response.headers),
    )


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.removesuffix(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _retry_after(headers: Mapping[str, str]) -> float:
    given = headers.get("Retry-After", "0")
    try:
        seconds = float(given)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
        except ValueError:
            return 0
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else 0
