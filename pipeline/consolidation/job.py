"""One tenant's consolidation, from its lease to its report."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from itertools import groupby

import psycopg

from conflict.importance import WORTH_ASKING_IMPORTANCE, WORTH_ASKING_WEIGHT, importance
from pipeline.consolidation.duplicates import nominate_near_duplicates
from pipeline.consolidation.episodes import EpisodeWriter
from pipeline.consolidation.report import Report
from pipeline.entailment.model import Entailment
from pipeline.facts.judging import judge_nominated
from pipeline.llm import Llm
from pipeline.local_models.files import ModelUnavailable
from pipeline.search.embedders import Embedder
from pipeline.search.indexing import catch_up
from pipeline.serving.profiles import render
from pipeline.windows.breaks import BreakPolicy
from pipeline.windows.windowing import close_due_windows
from storage import changes, consolidations, judgements, locks, tenants
from storage.consolidations import Run
from storage.database import Database, Row
from storage.reading import Reader

SUBJECTS_AT_ONCE = 100
PAIRS_AT_ONCE = 100

Progress = Callable[[str, int, int], object]


@dataclass(frozen=True, kw_only=True)
class Consolidator:
    database: Database
    llm: Llm | None
    embedder: Embedder | None
    entailment: Entailment | None
    policy: BreakPolicy
    lease: timedelta
    concurrency: int = 1
    progress: Progress = lambda *_: None

    def run(self, tenant: str) -> Report | None:
        """None while another run of the tenant is under way."""
        with self.database.connection() as connection:
            run = consolidations.begin(connection, tenant, self.lease)
        if run is None:
            return None
        report, started = Report(), time.monotonic()
        try:
            with self._renewing(run):
                self._steps(run, report)
        except BaseException as error:
            report.stopped = f"it was interrupted ({type(error).__name__})"
            raise
        finally:
            report.seconds = round(time.monotonic() - started, 2)
            with self.database.connection() as connection:
                consolidations.finish(connection, run, vars(report))
        return report

    def _steps(self, run: Run, report: Report) -> None:
        tenant = run.tenant
        close_due_windows(self.database, tenant, self.policy, everything=True)
        writer = EpisodeWriter(self.database, tenant, self.llm, self.concurrency)
        writer.write_all(report, lambda done, total: self.progress("Summarizing", done, total))
        is_merged = False
        with _noting_failure(report):
            self._merge(tenant, report)
            is_merged = True
        self._put_to_sleep(run, report)
        self._write_profiles(tenant, report, still_due={} if is_merged else {"due_at": run.started_at})
        with _noting_failure(report):
            for done, total in catch_up(self.database, self.embedder, tenant):
                report.embedded = done
                self.progress("Embedding", done, total)

    def _merge(self, tenant: str, report: Report) -> None:
        if self.entailment is None:
            return
        for audience, subjects in self._changed_subjects(tenant) if self.embedder else ():
            assert self.embedder is not None
            nominate_near_duplicates(self.database, self.embedder, tenant, audience, subjects)
        before = self._same_count(tenant)
        while judge_nominated(self.database, self.entailment, tenant, PAIRS_AT_ONCE):
            report.merged = self._same_count(tenant) - before

    def _same_count(self, tenant: str) -> int:
        with self.database.connection() as connection:
            return judgements.same_count(connection, tenant)

    def _put_to_sleep(self, run: Run, report: Report) -> None:
        with self.database.transaction() as connection:
            locks.own_tenant(connection, run.tenant)
            asleep = consolidations.put_to_sleep(connection, run)
            changes.note(connection, run.tenant, {(fact["subject"], fact["audience"]) for fact in asleep})
        with self.database.connection() as connection:
            catalogue = tenants.catalogue(connection, run.tenant)
            faded = consolidations.faded_by_key(connection, run.tenant, WORTH_ASKING_WEIGHT)
        report.dormant = len({fact["id"] for fact in asleep})
        report.worth_asking = sum(
            count for key, count in faded.items() if importance(catalogue.spec(key), 1) >= WORTH_ASKING_IMPORTANCE
        )

    def _write_profiles(self, tenant: str, report: Report, still_due: Row) -> None:
        """A profile that is due also marks its subject for merging."""
        for audience, subjects in self._changed_subjects(tenant):
            with self.database.transaction() as connection:
                locks.share_tenant(connection, tenant)
                locks.own_subjects(connection, tenant, subjects)
                facts = Reader(connection, tenant, None, audience).facts_of(subjects)
                rows = [
                    asdict(render(subject, facts[subject])) | {"audience": audience} | still_due for subject in subjects
                ]
                report.profiles += consolidations.store_profiles(connection, tenant, rows)

    def _changed_subjects(self, tenant: str) -> Iterator[tuple[str, list[str]]]:
        """In lots, each of one audience."""
        with self.database.connection() as connection:
            due = consolidations.due_profiles(connection, tenant)
        for audience, pairs in groupby(due, lambda pair: pair[0]):
            subjects = [subject for _, subject in pairs]
            for start in range(0, len(subjects), SUBJECTS_AT_ONCE):
                yield audience, subjects[start : start + SUBJECTS_AT_ONCE]

    @contextmanager
    def _renewing(self, run: Run) -> Iterator[None]:
        finished = threading.Event()

        def keep_renewing() -> None:
            while not finished.wait(self.lease.total_seconds() / 4):
                # If the lease lapses a second run may begin, and every commit checks that its work is still to do.
                with suppress(psycopg.Error), self.database.connection() as connection:
                    consolidations.renew(connection, run, self.lease)

        threading.Thread(target=keep_renewing, daemon=True).start()
        try:
            yield
        finally:
            finished.set()


@contextmanager
def _noting_failure(report: Report) -> Iterator[None]:
    """A local model that is missing costs its own step alone."""
    try:
        yield
    except ModelUnavailable as error:
        report.stopped = report.stopped or str(error)
