"""One queued request: a line of the spool that holds its route, its tenant and its record."""

import json
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal, get_args
from urllib.parse import quote, unquote

from factfold_client.records import Json

BatchRoute = Literal["turns", "claims", "channels", "threads"]
MemberRoute = Literal["member/forget", "member/opt-out", "member/opt-in"]
Route = BatchRoute | MemberRoute
Receipt = Future[Json]
Tenant = str | None
"""None is the token's own."""

_BATCH_ROUTES = frozenset(get_args(BatchRoute))
_ROUTES: dict[bytes, Route] = {route.encode(): route for route in (*get_args(BatchRoute), *get_args(MemberRoute))}
_IDS = ("channel", "id", "thread", "subject", "person")


@dataclass(frozen=True, slots=True)
class Entry:
    route: Route
    payload: bytes
    receipt: Receipt | None
    """Takes the server's answer, if a caller waits for it."""

    @property
    def is_batched(self) -> bool:
        return self.route in _BATCH_ROUTES

    @property
    def goes_alone(self) -> bool:
        """Whether it needs a request of its own, since a batch's answer has only totals."""
        return self.route == "claims" or not self.is_batched

    @property
    def record(self) -> Json:
        try:
            return dict(json.loads(self.payload))
        except ValueError:
            return {"damaged": self.payload.decode(errors="replace")}


def only_ids(record: Json) -> dict[str, str]:
    return {name: str(record[name])[:64] for name in _IDS if record.get(name) is not None}


def ids_of(record: Json) -> str:
    return " ".join(f"{name}={value!r}" for name, value in only_ids(record).items())


def withdraws(route: Route, record: Json) -> bool:
    """Whether a request removes or hides something, so that losing it would leave that to be read."""
    if route in ("member/forget", "member/opt-out"):
        return True
    return bool(record.get("deleted") or (route == "channels" and closing_in(record)))


def closing_in(record: Json) -> Json | None:
    """Return a channel record that closes a record's channel as the record would, or None if it closes nothing."""
    visibility = str(record.get("visibility")).strip().lower()
    if visibility not in ("private", "dm") or record.get("channel") is None:
        return None
    return {"channel": record["channel"], "visibility": visibility, "ts": datetime.now(UTC).isoformat()}


def _iso_time(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"A record cannot hold a {type(value).__name__}")


_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_iso_time).encode


def to_line(tenant: Tenant, route: Route, record: Json) -> bytes:
    address = route if tenant is None else f"{route}@{quote(tenant)}"
    return f"{address} {_encode({name: value for name, value in record.items() if value is not None})}\n".encode()


def from_line(line: bytes) -> tuple[Tenant, Route, bytes] | None:
    """Split a line into its parts. None if it is erased, or a crash left it half written or half erased."""
    address, _, payload = line.lstrip().partition(b" ")
    name, _, tenant = address.partition(b"@")
    if name in _ROUTES and payload.startswith(b"{") and payload.endswith(b"}\n"):
        return unquote(tenant) or None, _ROUTES[name], payload[:-1]
    return None
