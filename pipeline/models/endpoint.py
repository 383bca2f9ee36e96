"""A model on an OpenAI-compatible server, and the HTTP client that reaches it."""

from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

import httpx2

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    model: str
    api_key: str | None = field(repr=False)
    timeout: float
    max_tokens: int | None = None
    """The limit of every reply, in place of the one that each job asks for."""
    reasoning_effort: str | None = None

    def url(self, route: str) -> httpx2.URL:
        base = httpx2.URL(self.base_url)
        return base.copy_with(path=f"{base.path.rstrip('/')}/{route}")


def is_openai(base_url: str) -> bool:
    url = urlsplit(base_url)
    return url.scheme == "https" and f".{url.hostname}".endswith(".api.openai.com")


def http_client(endpoint: Endpoint) -> httpx2.Client:
    """Make a client that shows text only to this endpoint.

    It is not OpenAI's SDK, which follows redirects, and takes headers and debug logging from the environment.
    """
    url = urlsplit(endpoint.base_url)
    headers = {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
    # Azure's dated API takes a key in a header of its own.
    if endpoint.api_key and "api-version" in parse_qs(url.query):
        headers["api-key"] = endpoint.api_key
    return httpx2.Client(
        headers=headers,
        timeout=httpx2.Timeout(endpoint.timeout, connect=min(endpoint.timeout, CONNECT_SECONDS)),
        limits=httpx2.Limits(max_connections=None),
        follow_redirects=False,
        # A proxy named in the environment can read plain HTTP, but only tunnels HTTPS.
        trust_env=url.scheme == "https" and url.hostname not in ("localhost", "127.0.0.1", "::1"),
    )
