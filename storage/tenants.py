"""Tenants, with their key catalogues, instructions and budgets, and how each of them is faring."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from conflict.catalogue import Catalogue
from storage.catalogue import with_additions
from storage.database import Connection, Row, one
from storage.named_queries import composed, fragments, load

SQL = load("tenants")

BUDGET_SPENT = "the daily token budget is spent"
SWEEP_OVERDUE = timedelta(seconds=30)
STALLED_AFTER = timedelta(minutes=5)
NIGHT_OVERDUE = timedelta(hours=30)
"""A day, with room for a change of the clocks and for the other tenants' nights."""

_KNOWN = fragments(SQL, "known")
_RECEIVERS = fragments(load("webhooks"), "with_state")


@dataclass(frozen=True, slots=True)
class Budget:
    """A tenant's daily limit and use, in prompt and completion tokens together, by the UTC day."""

    daily_tokens: int | None
    tokens_today: int
    renews_at: datetime

    @property
    def is_spent(self) -> bool:
        return self.daily_tokens is not None and self.tokens_today >= self.daily_tokens


@dataclass(frozen=True, slots=True)
class Defaults:
    """What a new tenant begins with. They are kept in the database, so that every process gives the same."""

    daily_tokens: int | None = None
    keep_turns_days: int | None = None
    keep_traces_days: int | None = None
    timezone: str = "UTC"


def register(connection: Connection, tenant: str, *, with_defaults: bool = True) -> None:
    connection.execute(SQL["register"], {"tenant": tenant, "with_defaults": with_defaults}, prepare=True)


def defaults(connection: Connection) -> Defaults:
    return Defaults(**(connection.execute(SQL["defaults"]).fetchone() or {}))


def set_defaults(connection: Connection, chosen: Defaults) -> bool:
    """Store the defaults, or return False if Postgres knows no time zone of that name."""
    return connection.execute(SQL["set_defaults"], asdict(chosen)).rowcount > 0


def exists(connection: Connection, tenant: str) -> bool:
    return bool(one(connection.execute(SQL["exists"], {"tenant": tenant}))["exists"])


def register_like(connection: Connection, tenant: str, like: str) -> None:
    """Register a tenant with another's keys and instructions, and no budget or retention."""
    register(connection, tenant, with_defaults=False)
    connection.execute(SQL["copy_settings"], {"tenant": tenant, "like": like})


def catalogue(connection: Connection, tenant: str) -> Catalogue:
    return with_additions(own_keys(connection, tenant))


def prompt_settings(connection: Connection, tenant: str) -> tuple[Catalogue, str]:
    """Return the tenant's catalogue and instructions."""
    row = connection.execute(SQL["prompt_settings"], {"tenant": tenant}).fetchone() or {}
    return with_additions(row.get("catalogue", "")), row.get("instructions", "")


def own_keys(connection: Connection, tenant: str) -> str:
    """Return the tenant's additions to the catalogue, in TOML."""
    row = connection.execute(SQL["catalogue"], {"tenant": tenant}).fetchone()
    return str(row["catalogue"]) if row else ""


def set_catalogue(connection: Connection, tenant: str, additions: str) -> None:
    connection.execute(SQL["set_catalogue"], {"tenant": tenant, "catalogue": additions})


def set_instructions(connection: Connection, tenant: str, text: str) -> None:
    connection.execute(SQL["set_instructions"], {"tenant": tenant, "instructions": text})


def budget(connection: Connection, tenant: str) -> Budget:
    return Budget(**one(connection.execute(SQL["budget"], {"tenant": tenant})))


def set_daily_tokens(connection: Connection, tenant: str, tokens: int | None) -> None:
    connection.execute(SQL["set_daily_tokens"], {"tenant": tenant, "tokens": tokens})


def over_budget(connection: Connection, tenants: Collection[str]) -> list[str]:
    return [row["tenant"] for row in connection.execute(SQL["over_budget"], {"tenants": list(tenants)})]


def timezone(connection: Connection, tenant: str) -> str:
    return str(one(connection.execute(SQL["timezone"], {"tenant": tenant}))["timezone"])


def set_timezone(connection: Connection, tenant: str, name: str) -> bool:
    """Set the time zone, or return False if Postgres knows none of that name."""
    return connection.execute(SQL["set_timezone"], {"tenant": tenant, "timezone": name}).rowcount > 0


def names(connection: Connection) -> list[str]:
    return [row["tenant"] for row in connection.execute(composed(SQL["names"], **_KNOWN))]


def with_other_vectors(connection: Connection, model: str, only: str | None) -> dict[str, str]:
    """Map each tenant whose vectors are not of this model to the model that made them."""
    rows = connection.execute(SQL["with_other_vectors"], {"model": model, "only": only})
    return {row["id"]: row["vector_space"] for row in rows}


def limit_lock_waits(connection: Connection, seconds: float) -> None:
    """Make a longer wait for a lock raise LockNotAvailable, until the transaction ends."""
    connection.execute(SQL["limit_lock_waits"], {"patience": f"{seconds * 1000:.0f}ms"})


def overview(connection: Connection, only: str | None = None, *, silence_seconds: float = 600) -> list[Row]:
    """List every tenant, or only one, with its backlog, tokens and last night. `problems` maps each kind to its cause.

    Every command, route and metric takes a tenant's problems from here. An open window is not late until it has been
    silent for `silence_seconds`.
    """
    limits = {"sweep_overdue": SWEEP_OVERDUE, "stalled_after": STALLED_AFTER, "night_overdue": NIGHT_OVERDUE}
    scope = limits | {"only": only, "silence": timedelta(seconds=silence_seconds), "budget_spent": BUDGET_SPENT}
    shown = ("tenant", "pending", "parked", "waiting_since", "tokens_today", "daily_tokens", "last_night")
    return [
        {name: row[name] for name in shown} | {"healthy": not (problems := dict(_problems(row))), "problems": problems}
        for row in connection.execute(composed(SQL["overview"], **_KNOWN, **_RECEIVERS), scope)
    ]


def _problems(row: Row) -> Iterator[tuple[str, str]]:
    if row["parked"]:
        yield "parked", f"{_counted(row['parked'], 'turn')} parked"
    if row["refused"]:
        yield "refused", f"{_counted(row['refused'], 'record')} sent through Celery could not be stored"
    if row["daily_tokens"] is not None and row["tokens_today"] >= row["daily_tokens"]:
        yield "budget", BUDGET_SPENT
    elif row["is_unmoved"]:
        yield (
            "stalled",
            f"{_counted(row['pending'], 'turn')} pending, and none read for over {STALLED_AFTER.seconds // 60} minutes",
        )
    elif row["pending"] and row["is_unswept"]:
        yield "stalled", f"{_counted(row['pending'], 'turn')} pending, and no worker is running"
    chores = dict(row["failing_chores"])
    unreported = chores.pop("consolidation", None)
    if failure := row["night_failure"] or unreported:
        yield "night_failed", f"its last night failed: {failure}"
    if row["is_night_overdue"]:
        yield "night_overdue", f"no whole night for over {NIGHT_OVERDUE // timedelta(hours=1)} hours"
    causes: dict[str, list[str]] = {}
    for chore, reason in chores.items():
        kind = "indexing" if chore in ("indexing", "embedding") else "chore"
        causes.setdefault(kind, []).append(f"{chore} fails: {reason}")
    for receiver in row["troubled_receivers"]:
        cause = f"receiver {receiver['id']} is {receiver['state']}"
        causes.setdefault("webhook", []).append(f"{cause}: {receiver['reason']}" if receiver["reason"] else cause)
    yield from ((kind, "; ".join(each)) for kind, each in causes.items())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
