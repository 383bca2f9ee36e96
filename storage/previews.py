"""New extractions of finished windows, kept aside until they are applied or their window is reopened."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from storage.database import Connection, Row
from storage.named_queries import as_json, load
from storage.sources import Source
from storage.turns import TurnKey, keys_of

SQL = load("previews")


@dataclass(frozen=True, slots=True)
class Selection:
    tenant: str
    channel: str | None = None
    since: datetime | None = None
    extractor: str | None = None
    """Only the windows that this one was the last to read."""


@dataclass(frozen=True, slots=True)
class DoneWindow:
    id: int
    audience: str
    is_staged: bool
    is_previewed: bool


def fingerprint(connection: Connection, tenant: str, extractor: str) -> str:
    """Return a name for the extractor together with the tenant's keys and instructions."""
    row = connection.execute(SQL["fingerprint"], {"tenant": tenant, "extractor": extractor}).fetchone()
    return str(row["recipe"]) if row else extractor


def windows(connection: Connection, scope: Selection, fingerprint: str) -> list[DoneWindow]:
    asked = {"tenant": scope.tenant, "channel": scope.channel, "since": scope.since, "recipe": fingerprint}
    return [DoneWindow(**row) for row in connection.execute(SQL["windows"], asked | {"extractor": scope.extractor})]


def extractors(connection: Connection, tenant: str) -> list[str]:
    """Name the extractors that have read a tenant's chat."""
    return [row["extractor"] for row in connection.execute(SQL["extractors"], {"tenant": tenant})]


def add(
    connection: Connection,
    tenant: str,
    window_id: int,
    fingerprint: str,
    extraction: str,
    shown: list[Source],
    turns: int,
) -> None:
    """Store a window's preview, if the window is still done and still has that many turns."""
    staged = {"window": window_id, "recipe": fingerprint, "extraction": extraction, "turns": turns}
    connection.execute(SQL["add"], {"tenant": tenant, "sources": as_json(shown)} | staged)


def read(connection: Connection, tenant: str, window_ids: list[int]) -> list[Row]:
    return connection.execute(SQL["read"], {"tenant": tenant, "windows": window_ids}).fetchall()


def turns(connection: Connection, tenant: str, window_ids: list[int]) -> list[TurnKey]:
    return keys_of(connection.execute(SQL["turns"], {"tenant": tenant, "windows": window_ids}))


def mark_previewed(connection: Connection, tenant: str, window_ids: list[int]) -> None:
    connection.execute(SQL["mark_previewed"], {"tenant": tenant, "windows": window_ids})


def mark_applied(connection: Connection, tenant: str, window_ids: list[int], extractor: str) -> None:
    """Remove these windows' previews, and record whose reading they now have."""
    connection.execute(SQL["mark_applied"], {"tenant": tenant, "windows": window_ids, "extractor": extractor})


def remove_about(connection: Connection, tenant: str, subjects: Collection[str]) -> None:
    """Remove the previews that would store a claim about one of these subjects."""
    patterns = [{"claims": [{"claim": {"subject": subject}}]} for subject in subjects]
    connection.execute(SQL["remove_about"], {"tenant": tenant, "patterns": as_json(patterns)})
