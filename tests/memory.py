"""One tenant's memory, written and read as the commands do it."""

from datetime import UTC, datetime, timedelta

from pipeline.consolidate.job import Consolidator
from pipeline.ingest.channels import update_channels
from pipeline.ingest.claims import Remembered, remember_batch
from pipeline.ingest.turns import Stored, store_batch
from pipeline.models.reranker import Reranker
from pipeline.models.token_counter import TokenCounter
from pipeline.read.context import build_context
from pipeline.read.experts import who_knows
from pipeline.read.profiles import profile_of
from pipeline.read.search.indexing import catch_up
from pipeline.read.search.searcher import Query, Searcher
from pipeline.reconcile.pairing import Pairing
from pipeline.reconcile.reconciler import Reconciler
from pipeline.records.schemas import ChannelRecord, ClaimRecord, turn_or_deletion
from pipeline.window.assign import close_due_windows
from pipeline.window.breaks import BreakPolicy
from storage import reading, statements, summaries
from storage.database import now
from storage.reading import Reader
from tests.claims import day
from workers.settings import Settings

POLICY = BreakPolicy()
RERANKER = Reranker(Settings().model_store)
TOKEN_COUNTER = TokenCounter(Settings().model_store, print)


def turn(number, text="the build passed", *, minute=None, **more):
    ts = day("2025-01-01") + timedelta(minutes=number if minute is None else minute)
    return {"id": str(number), "channel": "general", "author": "ana", "ts": ts.isoformat(), "text": text} | more


def lately(days_ago=0):
    """A date for `claim`, so that the fact has not decayed."""
    return (datetime.now(UTC) - timedelta(days=days_ago)).date().isoformat()


def claim(when, value, key="lives_in", **more):
    return {"subject": "ana", "key": key, "value": value, "ts": f"{when}T00:00:00Z"} | more


class Memory:
    def __init__(self, database, tenant="default"):
        self.database = database
        self.tenant = tenant
        self.embedder = None
        self.warnings = []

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

    def report_channel(self, channel, visibility, ts="2026-01-01T00:00:00Z"):
        update_channels(self.database, self.tenant, [ChannelRecord(channel=channel, visibility=visibility, ts=ts)])

    def cut(self, policy=POLICY, everything=True):
        close_due_windows(self.database, self.tenant, policy, everything=everything)

    def read(self, what, channel=None, **options):
        with self.database.connection() as connection:
            return list(getattr(Reader.for_channel(connection, self.tenant, channel), what)(**options))

    def values(self, **options):
        return [fact["value"] for fact in self.read("facts", **options)]

    def statuses(self, **options):
        return [(fact["value"], fact["status"]) for fact in self.read("facts", history=True, **options)]

    def outcomes(self, **options):
        return [decision["outcome"] for decision in self.read("conflicts", **options)]

    def searcher(self):
        return Searcher(self.database, self.embedder, RERANKER, TOKEN_COUNTER, self.warnings.append)

    def index(self):
        return list(catch_up(self.database, self.embedder, self.tenant))

    def search(self, text, **options):
        self.index()
        return self.searcher().search(Query(tenant=self.tenant, text=text, **options))

    def found(self, text, **options):
        return [row["text"] for row in self.search(text, **options)]

    def context(self, text, budget=2000, **options):
        self.index()
        return build_context(self.searcher(), Query(tenant=self.tenant, text=text, **options), budget)

    def who(self, topic, **options):
        self.index()
        return who_knows(self.searcher(), Query(tenant=self.tenant, text=topic, **options))

    def profile(self, subject="ana", channel=None):
        with self.database.connection() as connection:
            return profile_of(Reader.for_channel(connection, self.tenant, channel), subject).text

    def summaries(self, kind="episode", channel=None):
        with self.database.connection() as connection:
            return summaries.of_kind(Reader.for_channel(connection, self.tenant, channel), kind)

    def consolidate(self, llm=None, judge=None):
        parts = {"llm": llm, "embedder": self.embedder, "reconciler": judge and self.reconciler(judge)}
        return Consolidator(database=self.database, policy=POLICY, lease=timedelta(minutes=1), **parts).run(self.tenant)

    def reconciler(self, judge):
        pairing = Pairing(self.database, self.embedder)
        return Reconciler(database=self.database, pairing=pairing, judge=judge, provider="judge")

    def reconcile(self, judge):
        reconciler = self.reconciler(judge)
        while reconciler.work(self.tenant):
            pass

    def unjudged(self):
        with self.database.connection() as connection:
            return statements.unjudged(connection, [self.tenant])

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
        tables = self.sql("select tablename from pg_tables where schemaname = 'public' and tablename <> 'heartbeats'")
        return " ".join(str(self.sql(f"select * from {table}")) for (table,) in tables)
