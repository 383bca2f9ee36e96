"""Sign one message as Standard Webhooks says, and post it."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta
from functools import cache

import httpx2
from standardwebhooks import Webhook

TIMEOUT_SECONDS = 15.0
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class NotDelivered(Exception):
    """The reason is in words of our own, since a library's or a receiver's may repeat the URL or the message."""

    def __init__(self, reason: str, *, retry_after: timedelta = timedelta(0), is_gone: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.retry_after = retry_after
        self.is_gone = is_gone


def is_deliverable(url: str) -> bool:
    try:
        parsed = httpx2.URL(url)
        is_web = parsed.scheme in ("http", "https") and bool(parsed.host)
    except (httpx2.InvalidURL, UnicodeError):
        return False
    return is_web and (parsed.port is None or 0 < parsed.port < 2**16) and url.split() == [url]


def send(url: str, secret: str, id_: str, body: bytes) -> None:
    """Raises NotDelivered unless the receiver answers 2xx in time."""
    sent_at = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": id_,
        "webhook-timestamp": str(int(sent_at.timestamp())),
        "webhook-signature": Webhook(secret).sign(id_, sent_at, body.decode()),
    }
    try:
        answer = asyncio.run(_post(httpx2.URL(url), headers, body))
    except TimeoutError:
        raise NotDelivered(f"no answer in {TIMEOUT_SECONDS:g} seconds") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise NotDelivered(_why_not_connected(error)) from None
    if not answer.is_success:
        asked = answer.headers.get("retry-after", "")
        raise NotDelivered(
            f"it answered {answer.status_code}" + (", and no redirect is followed" if answer.is_redirect else ""),
            retry_after=timedelta(seconds=int(asked[:9]) if asked.isdecimal() else 0),
            is_gone=answer.status_code == httpx2.codes.GONE,
        )


def _why_not_connected(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "its certificate is not trusted, has expired or is for another host"
        cause = cause.__cause__ or cause.__context__
    return f"the connection failed ({type(error).__name__})"


async def _post(url: httpx2.URL, headers: dict[str, str], body: bytes) -> httpx2.Response:
    """Post, and read only the reply's head. It is asynchronous for the deadline, which a trickle cannot renew."""
    # A proxy named in the environment can read plain HTTP, but only tunnels HTTPS.
    may_use_proxy = url.scheme == "https" and url.host not in LOOPBACK
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx2.AsyncClient(verify=_trust(), trust_env=may_use_proxy, follow_redirects=False, timeout=None) as client,
        client.stream("POST", url, headers=headers, content=body) as answer,
    ):
        return answer


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
