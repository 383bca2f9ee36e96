"""How model servers are doing: which are paused and why, what embedding costs, and whether replies hold claims."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from storage.database import Connection, one
from storage.named_queries import load

SQL = load("providers")

LONGEST_BACKOFF_SECONDS = 60
LONGEST_RETRY_AFTER_SECONDS = 24 * 3600
EMPTY_WINDOWS_IN_A_ROW = 100
TRIAL_INTERVAL = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Outage:
    provider: str
    reason: str
    failing_from: datetime
    paused_until: datetime
    needs_person: bool


def state(connection: Connection, provider: str) -> Literal["well", "failing", "paused"]:
    """Say whether a provider is well, paused, or failing, which means that it has not answered since its pause."""
    row = connection.execute(SQL["state"], {"provider": provider}).fetchone()
    return "well" if row is None else "paused" if row["is_paused"] else "failing"


def is_paused(connection: Connection, provider: str) -> bool:
    """Whether not even a trial call may be made."""
    row = connection.execute(SQL["state"], {"provider": provider}).fetchone()
    return row is not None and row["is_paused"] and row["trial"] != "granted"


def grant_trial(connection: Connection) -> None:
    """Let one job through each pause, which ends if it is answered. All tenants together get one a minute."""
    connection.execute(SQL["grant_trial"], {"interval": TRIAL_INTERVAL})


def take_trial(connection: Connection, provider: str) -> bool:
    return connection.execute(SQL["take_trial"], {"provider": provider}).rowcount > 0


def return_trial(connection: Connection, provider: str) -> None:
    """Give the trial back, unless a call has used it up by ending in `answered` or `pause`."""
    connection.execute(SQL["return_trial"], {"provider": provider})


def pause(connection: Connection, provider: str, reason: str, retry_after: float | None, *, needs_person: bool) -> None:
    connection.execute(
        SQL["pause"],
        {
            "provider": provider,
            "reason": reason,
            "retry_after": retry_after and min(retry_after, LONGEST_RETRY_AFTER_SECONDS),
            "needs_person": needs_person,
            "longest": LONGEST_BACKOFF_SECONDS,
        },
    )


def answered(connection: Connection, provider: str) -> None:
    connection.execute(SQL["answered"], {"provider": provider})


def resume_all(connection: Connection) -> None:
    connection.execute(SQL["resume_all"])


def outages(connection: Connection, *, awaiting_trial: bool = True) -> list[Outage]:
    """List the failing providers, with or without those whose trial no worker has wanted so far."""
    return [Outage(**row) for row in connection.execute(SQL["outages"], {"awaiting_trial": awaiting_trial})]


def count_embedding(connection: Connection, tenant: str, model: str, tokens: int, seconds: float) -> None:
    """Add an embedder's tokens to a tenant's budget, as a trace without text."""
    connection.execute(SQL["count_embedding"], {"tenant": tenant, "model": model, "tokens": tokens, "seconds": seconds})


def gives_no_claims(connection: Connection, tenant: str) -> bool:
    """Whether none of the last `EMPTY_WINDOWS_IN_A_ROW` windows that a model read gave a claim."""
    scope = {"tenant": tenant, "windows": EMPTY_WINDOWS_IN_A_ROW}
    return bool(one(connection.execute(SQL["gives_no_claims"], scope))["gives_none"])
