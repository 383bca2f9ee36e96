"""One tenant's memory, written and read as the commands do it."""

from datetime import timedelta

from pipeline.breaks import BreakPolicy
from pipeline.ingest import Stored, store_batch
from pipeline.records import ClaimRecord, turn_or_deletion
from pipeline.remember import Remembered, remember_batch
from pipeline.windowing import close_due_windows
from storage import reading
from storage.database import now
from storage.reading import Reader
from tests.claims import day

POLICY = BreakPolicy()


def turn(number, text="the build passed", *, minute=None, **more):
    ts = day("2025-01-01") + timedelta(minutes=number if minute is None else minute)
    return {"id": str(number), "channel": "general", "author": "ana", "ts": ts.isoformat(), "text": text} | more


def claim(when, value, key="lives_in", **more):
    return {"subject": "ana", "key": key, "value": value, "ts": f"{when}T00:00:00Z"} | more


class Memory:
    def __init__(self, database, tenant="default"):
        self.database = database
        self.tenant = tenant

    def store(self, *records, live=False):
        total = Stored()
        store_batch(self.database, self.tenant, list(map(turn_or_deletion, records)), total, live=live)
        return total

    def delete(self, number, channel="general"):
        return self.store({"id": str(number), "channel": channel, "deleted": True})

    def remember(self, *records):
        total = Remembered()
        remember_batch(self.database, self.tenant, list(map(ClaimRecord.model_validate, records)), total)
        return total

    def cut(self, policy=POLICY, everything=True):
        close_due_windows(self.database, self.tenant, policy, everything=everything)

    def read(self, what, channel=None, **options):
        with self.database.connection() as connection:
            return list(getattr(Reader.speaking_in(connection, self.tenant, channel), what)(**options))

    def values(self, **options):
        return [fact["value"] for fact in self.read("facts", **options)]

    def statuses(self, **options):
        return [(fact["value"], fact["status"]) for fact in self.read("facts", history=True, **options)]

    def outcomes(self, **options):
        return [decision["outcome"] for decision in self.read("conflicts", **options)]

    def totals(self):
        with self.database.connection() as connection:
            return reading.totals(connection, self.tenant)

    def now(self):
        with self.database.connection() as connection:
            return now(connection)

    def sql(self, query, *parameters):
        with self.database.connection() as connection:
            cursor = connection.execute(query, parameters or None)
            return [tuple(row.values()) for row in cursor] if cursor.description else None

    def everything_stored(self):
        """Every row of every table, as a dump would have it."""
        tables = self.sql("select tablename from pg_tables where schemaname = 'public'")
        return " ".join(str(self.sql(f"select * from {table}")) for (table,) in tables)
