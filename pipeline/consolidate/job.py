"""One tenant's consolidation, from its lease to its report."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from itertools import groupby

from conflict.importance import WORTH_ASKING_IMPORTANCE, WORTH_ASKING_WEIGHT, importance
from pipeline.consolidate.episodes import EpisodeWriter
from pipeline.consolidate.report import Report
from pipeline.models.embedders import Embedder
from pipeline.models.heartbeat import start_heartbeat
from pipeline.models.llm import Llm
from pipeline.models.store import ModelUnavailable
from pipeline.privacy.expiry import expire
from pipeline.read.profiles import render
from pipeline.read.search.indexing import catch_up
from pipeline.reconcile.near_duplicates import nominate_near_duplicates
from pipeline.reconcile.reconciler import Reconciler
from pipeline.window.assign import close_due_windows
from pipeline.window.breaks import BreakPolicy
from storage import changes, consolidations, locks, tenants, verdicts
from storage.consolidations import Run
from storage.database import Database, Row
from storage.reading import Reader

SUBJECTS_AT_ONCE = 100

Progress = Callable[[str, int, int], object]


@dataclass(frozen=True, kw_only=True)
class Consolidator:
    database: Database
    llm: Llm | None
    embedder: Embedder | None
    reconciler: Reconciler | None
    policy: BreakPolicy
    lease: timedelta
    concurrency: int = 1
    redo: bool = False
    """Write again the episodes that this model did not write."""
    progress: Progress = lambda *_: None

    def run(self, tenant: str) -> Report | None:
        """Consolidate a tenant, drop its old text, and return the report, or None while another run is under way."""
        with self.database.connection() as connection:
            run = consolidations.begin(connection, tenant, self.lease)
        if run is None:
            return None
        report, started = Report(), time.monotonic()
        finished = start_heartbeat(self.database, self.lease, lambda each: consolidations.renew(each, run, self.lease))
        try:
            self._steps(run, report)
        except BaseException as error:
            report.stopped = f"it was interrupted ({type(error).__name__})"
            raise
        finally:
            finished.set()
            report.seconds = round(time.monotonic() - started, 2)
            with self.database.connection() as connection:
                consolidations.finish(connection, run, vars(report))
        # An installation that only imports and consolidates has no beat to do this.
        expire(self.database, tenant)
        return report

    def _steps(self, run: Run, report: Report) -> None:
        tenant = run.tenant
        close_due_windows(self.database, tenant, self.policy, everything=True)
        writer = EpisodeWriter(self.database, tenant, self.llm, self.concurrency)
        writer.write_all(report, lambda done, total: self.progress("Summarizing", done, total), redo=self.redo)
        is_merged = False
        with _noting_failure(report):
            self._merge(tenant, report)
            is_merged = True
        self._mark_dormant(run, report)
        self._write_profiles(tenant, report, still_due={} if is_merged else {"due_at": run.started_at})
        with _noting_failure(report):
            for done, total in catch_up(self.database, self.embedder, tenant):
                report.embedded = done
                self.progress("Embedding", done, total)

    def _merge(self, tenant: str, report: Report) -> None:
        if self.reconciler is None:
            return
        for audience, subjects in self._changed_subjects(tenant) if self.embedder else ():
            assert self.embedder is not None
            nominate_near_duplicates(self.database, self.embedder, tenant, audience, subjects)
        before = self._same_count(tenant)
        while self.reconciler.work(tenant):
            report.merged = self._same_count(tenant) - before

    def _same_count(self, tenant: str) -> int:
        with self.database.connection() as connection:
            return verdicts.same_count(connection, tenant)

    def _mark_dormant(self, run: Run, report: Report) -> None:
        with self.database.transaction() as connection:
            locks.lock_exclusive(connection, run.tenant)
            dormant = consolidations.mark_dormant(connection, run)
            changes.note(connection, run.tenant, {(fact["subject"], fact["audience"]) for fact in dormant})
        with self.database.connection() as connection:
            catalogue = tenants.catalogue(connection, run.tenant)
            faded = consolidations.faded_by_key(connection, run.tenant, WORTH_ASKING_WEIGHT)
        report.dormant = len({fact["id"] for fact in dormant})
        report.worth_asking = sum(
            count for key, count in faded.items() if importance(catalogue.spec(key), 1) >= WORTH_ASKING_IMPORTANCE
        )

    def _write_profiles(self, tenant: str, report: Report, still_due: Row) -> None:
        """Rewrite the profiles that are due. `still_due` keeps them due, which marks their subjects for merging."""
        for audience, subjects in self._changed_subjects(tenant):
            with self.database.transaction() as connection:
                locks.lock_shared(connection, tenant)
                locks.lock_subjects(connection, tenant, subjects)
                reader = Reader(connection, tenant, None, audience)
                facts = reader.facts_of(subjects)
                rows = [
                    asdict(render(reader, subject, facts[subject])) | {"audience": audience} | still_due
                    for subject in subjects
                ]
                report.profiles += consolidations.store_profiles(connection, tenant, rows)

    def _changed_subjects(self, tenant: str) -> Iterator[tuple[str, list[str]]]:
        """The subjects whose profiles are due, in batches of one audience each."""
        with self.database.connection() as connection:
            due = consolidations.due_profiles(connection, tenant)
        for audience, pairs in groupby(due, lambda pair: pair[0]):
            subjects = [subject for _, subject in pairs]
            for start in range(0, len(subjects), SUBJECTS_AT_ONCE):
                yield audience, subjects[start : start + SUBJECTS_AT_ONCE]


@contextmanager
def _noting_failure(report: Report) -> Iterator[None]:
    """Note a missing local model in the report, so that only its own step is lost."""
    try:
        yield
    except ModelUnavailable as error:
        report.stopped = report.stopped or str(error)
