"""Tenants, with their key catalogues, instructions and budgets."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from conflict.catalogue import Catalogue
from storage.catalogue import with_additions
from storage.database import Connection, one
from storage.named_queries import load

SQL = load("tenants")

BUDGET_SPENT = "the daily token budget is spent"


@dataclass(frozen=True, slots=True)
class Budget:
    """A tenant's daily limit and use, in prompt and completion tokens together, by the UTC day."""

    daily_tokens: int | None
    tokens_today: int
    renews_at: datetime

    @property
    def is_spent(self) -> bool:
        return self.daily_tokens is not None and self.tokens_today >= self.daily_tokens


def register(connection: Connection, tenant: str) -> None:
    connection.execute(SQL["register"], {"tenant": tenant}, prepare=True)


def exists(connection: Connection, tenant: str) -> bool:
    return bool(one(connection.execute(SQL["exists"], {"tenant": tenant}))["exists"])


def register_like(connection: Connection, tenant: str, like: str) -> None:
    """Register a tenant with another's keys and instructions."""
    register(connection, tenant)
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
    row = connection.execute(SQL["timezone"], {"tenant": tenant}).fetchone()
    return str(row["timezone"]) if row else "UTC"


def set_timezone(connection: Connection, tenant: str, name: str) -> bool:
    """Set the time zone, or return False if Postgres knows none of that name."""
    return connection.execute(SQL["set_timezone"], {"tenant": tenant, "timezone": name}).rowcount > 0
