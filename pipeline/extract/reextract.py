"""Read finished windows again with the current model, show what that would change, and only then change it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from pydantic import TypeAdapter

from pipeline.extract.admission import admitted
from pipeline.extract.context import read_window, turns_relied_on
from pipeline.extract.extractor import SCHEMA_VERSION, Extractor
from pipeline.extract.fact_changes import FactChange, fact_changes
from pipeline.extract.window_text import Extraction
from pipeline.fold.refold import store_claims
from pipeline.models.llm import BadReply, ProviderDown
from pipeline.models.runner import Attempt, Commit, ModelRunner, attempt
from pipeline.privacy.screening import screen
from storage import claims, locks, previews, sources, statements, traces
from storage.claims import Origin
from storage.database import Connection, Database, now
from storage.previews import DoneWindow, Selection
from storage.reading import Reader
from storage.tenants import BUDGET_SPENT

FOLDED_AT_ONCE = 500

_EXTRACTION = TypeAdapter(Extraction)


@dataclass
class Report:
    changes: list[FactChange] = field(default_factory=list)
    windows: int = 0
    """Windows whose new extraction is in `changes`, or would be if their channel could be seen."""
    hidden_windows: int = 0
    left_out: int = 0
    """Selected windows that have no new extraction, and keep their claims."""
    calls: int = 0
    tokens: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    stopped: str | None = None
    applied: bool = False


class Reextraction:
    def __init__(self, database: Database, extractor: Extractor, selection: Selection, concurrency: int = 1) -> None:
        self._database = database
        self._extractor = extractor
        self._selection = selection
        self._tenant = selection.tenant
        self._concurrency = concurrency
        self._runner = ModelRunner(database, selection.tenant)
        with database.connection() as connection:
            self._fingerprint = previews.fingerprint(connection, selection.tenant, extractor.name)

    def run(self, *, apply: bool, progress: Callable[[int, int], None] = lambda done, total: None) -> Report:
        report = Report()
        with self._database.connection() as connection:
            windows = previews.windows(connection, self._selection, self._fingerprint)
        # What has been shown is applied as it was shown, without the windows that were finished since.
        as_previewed = apply and any(window.is_previewed for window in windows)
        if not as_previewed:
            self._extract_previews([window.id for window in windows if not window.is_staged], report, progress)
        report.applied = apply and not report.stopped
        with self._database.transaction() as connection:
            # Exclusive: no turn changes meanwhile, and subjects are locked in several rounds.
            locks.lock_exclusive(connection, self._tenant)
            locks.lock_cutting(connection, self._tenant)
            windows = previews.windows(connection, self._selection, self._fingerprint)
            ready = [window for window in windows if (window.is_previewed if as_previewed else window.is_staged)]
            report.windows, report.left_out = len(ready), len(windows) - len(ready)
            with connection.transaction(force_rollback=not report.applied):
                self._replace(connection, ready, report)
            if not report.applied and not report.stopped:
                previews.mark_previewed(connection, self._tenant, [window.id for window in ready])
        return report

    def _extract_previews(self, window_ids: list[int], report: Report, progress: Callable[[int, int], None]) -> None:
        """Read the windows again, until the budget is spent or the provider is down."""
        for attempts in self._runner.in_batches(self._extract_preview, window_ids, self._concurrency, progress):
            for made in attempts:
                report.calls += len(made.traces)
                report.tokens += made.tokens
                if isinstance(made.failure, ProviderDown):
                    report.stopped = made.failure.reason
                elif made.failure:
                    report.failures[made.failure.reason] += 1
            if report.stopped:
                return

    def _extract_preview(self, window_id: int, is_over_budget: bool) -> Attempt[Extraction]:
        if is_over_budget:
            return Attempt(failure=ProviderDown(BUDGET_SPENT))
        window, catalogue = read_window(self._database, self._tenant, window_id)
        made = attempt(partial(self._extractor.extract, window, catalogue))
        if isinstance(made.failure, ProviderDown) and made.failure.maybe_input and self._extractor.is_answering():
            # One window that breaks the server must not block all those after it.
            made.failure = BadReply(made.failure.reason)
        relied_on = turns_relied_on(window, made)

        def store(commit: Commit) -> None:
            if made.result is not None and commit.is_unchanged and window.turns:
                extraction, screened = admitted(commit, self._tenant, window, made.result)
                preview, shown = (
                    _EXTRACTION.dump_json(extraction).decode(),
                    sources.listed(relied_on, relied_on[0].channel),
                )
                previews.add(
                    commit.connection, self._tenant, window_id, self._fingerprint, preview, shown, len(window.turns)
                )
                screened.remove_words(commit.connection, self._tenant)

        self._runner.commit(made, window_id, relied_on, store)
        return made

    def _replace(self, connection: Connection, windows: list[DoneWindow], report: Report) -> None:
        reader, moment = Reader.for_channel(connection, self._tenant, self._selection.channel), now(connection)
        report.hidden_windows = 0 if self._selection.channel else sum(window.is_private for window in windows)
        before = list(reader.facts(as_of=moment, history=True))
        origin = Origin(self._extractor.name, SCHEMA_VERSION)
        for start in range(0, len(windows), FOLDED_AT_ONCE):
            ids = [window.id for window in windows[start : start + FOLDED_AT_ONCE]]
            new, stated = [], []
            for row in previews.read(connection, self._tenant, ids):
                extraction = _EXTRACTION.validate_json(row["extraction"])
                new += screen(connection, self._tenant, extraction.claims).kept
                stated += extraction.statements
                traces.replace_rejections(
                    connection, self._tenant, row["window_id"], extraction.rejections, row["source_turns"]
                )
            keys = previews.turns(connection, self._tenant, ids)
            earlier = claims.extracted_from(connection, self._tenant, keys)
            store_claims(connection, self._tenant, new, origin, replacing=earlier)
            statements.replace(connection, self._tenant, keys, stated)
            previews.mark_applied(connection, self._tenant, ids, self._extractor.name)
        report.changes = fact_changes(before, reader.facts(as_of=moment, history=True))
