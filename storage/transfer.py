"""Read a tenant's rows table by table, and write them into another home."""

from collections.abc import Iterator, Sequence

from psycopg import sql

from storage import changes, events
from storage.database import Connection, Row, one
from storage.named_queries import as_json, composed, load

SQL = load("transfer")

SETTINGS = "tenants"
# In an order that meets every reference. Passages go before the facts, whose trigger would make them anew.
TABLES = (
    *(SETTINGS, "channels", "people", "merged_ids", "tombstones", "windows", "turns", "turn_revisions", "traces"),
    *(
        "rejections",
        "claims",
        "statements",
        "comparisons",
        "verdicts",
        "passages",
        "vectors",
        "slots",
        "timelines",
        "facts",
        "evidence",
        "decisions",
    ),
    *("summaries", "rulings", "profiles", "consolidations", "reads"),
)
FORMER_TABLES = ("summary_sources",)
LEFT_BEHIND = (
    *("tokens", "tenant_service", "staged_extractions", "changes", "unembedded", "chore_failures"),
    *("events", "webhooks", "refused"),
)
# Their ids are serial numbers, which another home has given to other rows.
RENUMBERED = ("windows", "traces", "rulings")


Batch = tuple[str, list[Row]]
"""A table's name, and some of its rows."""


class UnknownColumn(Exception):
    pass


def rows_of(connection: Connection, tenant: str, table: str) -> Iterator[str]:
    """Yield a tenant's rows of one table, each as a JSON object."""
    for row in connection.cursor().stream(rows_query(table), {"tenant": tenant}, size=500):
        yield row["row"]


def rows_query(table: str, *schema: str) -> bytes:
    return composed(SQL["settings" if table == SETTINGS else "rows"], table=sql.Identifier(*schema, table)).as_bytes()


def is_in_use(connection: Connection, tenant: str) -> bool:
    """Say whether a tenant has any memory. Settings, tokens and tombstones are none."""
    return bool(one(connection.execute(SQL["is_in_use"], {"tenant": tenant}))["is_in_use"])


class Loader:
    """Writes exported rows in one transaction. A column that they lack takes its default."""

    def __init__(self, connection: Connection, tenant: str) -> None:
        self._connection = connection
        self._tenant = tenant
        self._windows: dict[int, int] = {}

    def add(self, table: str, rows: Sequence[Row]) -> None:
        known = {row["name"] for row in self._connection.execute(SQL["columns"], {"table": table})}
        if unknown := rows[0].keys() - known:
            raise UnknownColumn(f"{table} has no column {min(unknown)!r}")
        if table == SETTINGS:
            self._connection.execute(SQL["clear_settings"], {"tenant": self._tenant})
        if table in RENUMBERED:
            self._renumber(table, rows)
        for row in rows:
            # A trace or a rejection can outlive its window.
            if row.get("window_id") is not None:
                row["window_id"] = self._windows.get(row["window_id"], 0)
            if "window_ids" in row:
                row["window_ids"] = [self._windows[id_] for id_ in row["window_ids"] if id_ in self._windows]
        names = {
            "table": sql.Identifier(table),
            "owner": sql.Identifier("id" if table == SETTINGS else "tenant"),
            "columns": sql.SQL(", ").join(map(sql.Identifier, rows[0])),
        }
        self._connection.execute(composed(SQL["add"], **names), {"tenant": self._tenant, "rows": as_json(rows)})

    def finish(self) -> None:
        self._connection.execute(SQL["settle"], {"tenant": self._tenant})
        changes.note_everything(self._connection, self._tenant)
        events.restart(self._connection, self._tenant)

    def _renumber(self, table: str, rows: Sequence[Row]) -> None:
        fresh = self._connection.execute(SQL["new_ids"], {"table": table, "count": len(rows)})
        for row, new in zip(sorted(rows, key=lambda row: row["id"]), fresh, strict=True):
            if table == "windows":
                self._windows[row["id"]] = new["id"]
            row["id"] = new["id"]
