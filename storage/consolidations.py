"""The record of each consolidation, and the profiles that it stores. One runs at a time for a tenant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from storage.database import Connection, Row, one
from storage.named_queries import as_json, load

SQL = load("consolidations")


@dataclass(frozen=True, slots=True)
class Run:
    tenant: str
    started_at: datetime

    @property
    def scope(self) -> dict[str, object]:
        return {"tenant": self.tenant, "started_at": self.started_at}


def begin(connection: Connection, tenant: str, lease: timedelta) -> Run | None:
    """Start a run, or return None while another is running."""
    connection.execute(SQL["abandon_dead"], {"tenant": tenant})
    row = connection.execute(SQL["begin"], {"tenant": tenant, "lease": lease}).fetchone()
    return Run(tenant, row["started_at"]) if row else None


def renew(connection: Connection, run: Run, lease: timedelta) -> None:
    connection.execute(SQL["renew"], run.scope | {"lease": lease})


def finish(connection: Connection, run: Run, report: Mapping[str, object]) -> None:
    connection.execute(SQL["finish"], run.scope | {"report": as_json(report)})


def mark_dormant(connection: Connection, run: Run) -> list[Row]:
    """Mark what has decayed by now as dormant, and return the facts that were not so before."""
    return connection.execute(SQL["mark_dormant"], run.scope).fetchall()


def due_tenants(connection: Connection, now: datetime, tenant: str | None = None) -> list[str]:
    """List the tenants whose night is due, or only that one."""
    return [row["id"] for row in connection.execute(SQL["due_tenants"], {"now": now, "only": tenant})]


def reports(connection: Connection, tenant: str, limit: int) -> list[Row]:
    """List the reports, the latest first. A run that has not finished has only its times."""
    rows = connection.execute(SQL["reports"], {"tenant": tenant, "limit": limit}).fetchall()
    for row in rows:
        row.update(row.pop("report") or {})
    return rows


def trouble(report: Row) -> str:
    if report["finished_at"] is None:
        return "still running"
    return "; ".join(dict.fromkeys(filter(None, [report.get("stopped"), *report.get("failures", ())])))


def due_profiles(connection: Connection, tenant: str) -> list[tuple[str, str]]:
    """List the audience and subject of each profile that is missing or out of date."""
    return [(row["audience"], row["subject"]) for row in connection.execute(SQL["due_profiles"], {"tenant": tenant})]


def store_profiles(connection: Connection, tenant: str, rows: Sequence[Row]) -> int:
    """Store profiles, and return how many of their texts are new."""
    return int(one(connection.execute(SQL["store_profiles"], {"tenant": tenant, "rows": as_json(rows)}))["count"])


def faded_by_key(connection: Connection, tenant: str, weight: float) -> dict[str, int]:
    """Count the current facts that have decayed below the weight."""
    rows = connection.execute(SQL["faded_by_key"], {"tenant": tenant, "weight": weight})
    return {row["key"]: row["count"] for row in rows}
