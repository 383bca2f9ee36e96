"""Read finished windows again with the current model, show what that would change, and only then change it."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from pipeline.extraction.extractor import SCHEMA_VERSION, Extractor
from pipeline.extraction.window import Extraction
from pipeline.facts.fact_changes import FactChange, fact_changes
from pipeline.facts.folding import store_claims
from pipeline.llm import BadReply, ProviderDown
from pipeline.windows.window_reading import read_window, turns_relied_on
from storage import claims, locks, staging, tenants, traces, turns
from storage.claims import Origin
from storage.database import Connection, Database, now
from storage.reading import Reader
from storage.rows import Trace
from storage.staging import DoneWindow, Scope
from storage.tenants import BUDGET_SPENT

FOLDED_AT_ONCE = 500

_EXTRACTION = TypeAdapter(Extraction)


@dataclass
class Report:
    changes: list[FactChange] = field(default_factory=list)
    windows: int = 0
    """Those whose new reading is in `changes`, or would be if their channel could be seen."""
    hidden_windows: int = 0
    left_out: int = 0
    """Windows in scope that have no new reading, and keep their claims."""
    calls: int = 0
    tokens: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    stopped: str | None = None
    applied: bool = False


class Reextraction:
    def __init__(self, database: Database, extractor: Extractor, scope: Scope, concurrency: int = 1) -> None:
        self._database = database
        self._extractor = extractor
        self._scope = scope
        self._tenant = scope.tenant
        self._concurrency = concurrency
        with database.connection() as connection:
            self._recipe = staging.recipe(connection, scope.tenant, extractor.name)

    def run(self, *, apply: bool, progress: Callable[[int, int], None] = lambda done, total: None) -> Report:
        report = Report()
        with self._database.connection() as connection:
            windows = staging.windows(connection, self._scope, self._recipe)
        # What has been shown is applied as it was shown, without the windows that were finished since.
        as_previewed = apply and any(window.is_previewed for window in windows)
        if not as_previewed:
            self._stage([window.id for window in windows if not window.is_staged], report, progress)
        report.applied = apply and not report.stopped
        with self._database.transaction() as connection:
            # Alone: no turn changes meanwhile, and subjects are locked in several rounds.
            locks.own_tenant(connection, self._tenant)
            locks.own_cutting(connection, self._tenant)
            windows = staging.windows(connection, self._scope, self._recipe)
            ready = [window for window in windows if (window.is_previewed if as_previewed else window.is_staged)]
            report.windows, report.left_out = len(ready), len(windows) - len(ready)
            with connection.transaction(force_rollback=not report.applied):
                self._replace(connection, ready, report)
            if not report.applied and not report.stopped:
                staging.mark_previewed(connection, self._tenant, [window.id for window in ready])
        return report

    def _stage(self, window_ids: list[int], report: Report, progress: Callable[[int, int], None]) -> None:
        with ThreadPoolExecutor(self._concurrency) as pool:
            for start in range(0, len(window_ids), self._concurrency):
                progress(start, len(window_ids))
                with self._database.connection() as connection:
                    if tenants.budget(connection, self._tenant).is_spent:
                        report.stopped = BUDGET_SPENT
                        return
                for calls, failure in pool.map(self._stage_one, window_ids[start : start + self._concurrency]):
                    report.calls += len(calls)
                    report.tokens += sum(call.prompt_tokens + call.completion_tokens for call in calls)
                    if isinstance(failure, ProviderDown):
                        report.stopped = failure.reason
                    elif failure:
                        report.failures[failure.reason] += 1
                if report.stopped:
                    return

    def _stage_one(self, window_id: int) -> tuple[list[Trace], BadReply | ProviderDown | None]:
        window, catalogue = read_window(self._database, self._tenant, window_id)
        calls: list[Trace] = []
        outcome: Extraction | BadReply | ProviderDown
        try:
            outcome = self._extractor.extract(window, catalogue, calls.append)
        except BadReply as failure:
            outcome = failure
        except ProviderDown as failure:
            # One window that breaks the server must not bar the way to all those after it.
            outcome = BadReply(failure.reason) if failure.maybe_input and self._extractor.is_answering() else failure
        relied_on = turns_relied_on(window, calls, outcome.claims if isinstance(outcome, Extraction) else [])
        with self._database.transaction() as connection:
            locks.share_tenant(connection, self._tenant)
            unchanged = turns.unchanged(connection, self._tenant, relied_on)
            traces.add(connection, self._tenant, window_id, calls, with_text=unchanged)
            if not isinstance(outcome, Extraction):
                return calls, outcome
            if unchanged:
                staged = _EXTRACTION.dump_json(outcome).decode()
                staging.add(connection, self._tenant, window_id, self._recipe, staged, relied_on, len(window.turns))
        return calls, None

    def _replace(self, connection: Connection, windows: list[DoneWindow], report: Report) -> None:
        reader, moment = Reader.speaking_in(connection, self._tenant, self._scope.channel), now(connection)
        report.hidden_windows = 0 if self._scope.channel else sum(window.is_private for window in windows)
        before = list(reader.facts(as_of=moment, history=True))
        origin = Origin(self._extractor.name, SCHEMA_VERSION)
        for start in range(0, len(windows), FOLDED_AT_ONCE):
            ids = [window.id for window in windows[start : start + FOLDED_AT_ONCE]]
            new = []
            for window_id, staged in staging.read(connection, self._tenant, ids).items():
                extraction = _EXTRACTION.validate_json(staged)
                new += extraction.claims
                traces.replace_rejections(connection, self._tenant, window_id, extraction.rejections)
            earlier = claims.extracted_from(connection, self._tenant, staging.turns(connection, self._tenant, ids))
            store_claims(connection, self._tenant, new, origin, replacing=earlier)
            staging.remove(connection, self._tenant, ids)
        report.changes = fact_changes(before, reader.facts(as_of=moment, history=True))
