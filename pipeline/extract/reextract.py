"""Read finished windows again with the current model, show what that would change, and only then change it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby

from pydantic import TypeAdapter

from conflict.catalogue import Catalogue
from pipeline.extract.admission import admitted
from pipeline.extract.context import read_windows, still_stands, turns_relied_on
from pipeline.extract.defaults import PACK_TOKENS
from pipeline.extract.extractor import SCHEMA_VERSION, Extractor
from pipeline.extract.fact_changes import FactChange, fact_changes
from pipeline.extract.packs import apart, packs
from pipeline.extract.window_text import Extraction, WindowText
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
    def __init__(
        self,
        database: Database,
        extractor: Extractor,
        selection: Selection,
        concurrency: int = 1,
        pack_tokens: int = PACK_TOKENS,
    ) -> None:
        self._pack_tokens = pack_tokens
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
            self._extract_previews([window for window in windows if not window.is_staged], report, progress)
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

    def _extract_previews(
        self, windows: list[DoneWindow], report: Report, progress: Callable[[int, int], None]
    ) -> None:
        """Read the windows again, until the budget is spent or the provider is down."""
        planned = list(self._planned(windows))
        for attempts in self._runner.in_batches(self._extract_pack, planned, self._concurrency, progress):
            for made in chain.from_iterable(attempts):
                report.calls += len(made.traces)
                report.tokens += made.tokens
                if isinstance(made.failure, ProviderDown):
                    report.stopped = made.failure.reason
                elif made.failure:
                    report.failures[made.failure.reason] += 1
            if report.stopped:
                return

    def _planned(self, windows: list[DoneWindow]) -> Iterator[list[int]]:
        """Group the windows' ids into packs. Their text is loaded again for each call, as it may have gone by then."""
        for _, alike in groupby(windows, lambda window: window.audience):
            ids = [window.id for window in alike]
            for start in range(0, len(ids), FOLDED_AT_ONCE):
                loaded, _ = read_windows(self._database, self._tenant, ids[start : start + FOLDED_AT_ONCE])
                yield from ([window.id for window in pack] for pack in packs(loaded, self._pack_tokens))

    def _extract_pack(self, window_ids: Sequence[int], is_over_budget: bool) -> list[Attempt[None]]:
        """Stage a pack's extractions, and list the calls. What fails in company is asked again in less of it."""
        if is_over_budget:
            return [Attempt(failure=ProviderDown(BUDGET_SPENT))]
        pack, catalogue = read_windows(self._database, self._tenant, window_ids)
        made = attempt(partial(self._extractor.extract, pack, catalogue))
        failure = made.failure
        if isinstance(failure, ProviderDown) and failure.maybe_input and self._extractor.is_answering():
            # One window that breaks the server must not block all those after it.
            failure = BadReply(failure.reason)
        staged = self._stage(pack, made, catalogue)
        again = [[window.id] for window in pack if not failure and window.id not in staged]
        if isinstance(failure, BadReply) and len(pack) > 1:
            ids = [window.id for window in pack]
            failure, again = None, [ids[: len(ids) // 2], ids[len(ids) // 2 :]]
        later = (self._extract_pack(ids, self._runner.is_over_budget()) for ids in again)
        return [Attempt(None, failure, made.traces), *chain.from_iterable(later)]

    def _stage(self, pack: Sequence[WindowText], made: Attempt[list[Extraction]], catalogue: Catalogue) -> set[int]:
        """Commit a call's trace, and the extractions whose turns are unchanged. Returns the windows that it settles."""
        results = apart(pack, made.result, catalogue) if made.result else {}
        relied_on = {window.id: turns_relied_on(window, results[window.id]) for window in pack if window.id in results}

        def store(commit: Commit) -> None:
            intact = [
                window
                for window in pack
                if window.id in results and still_stands(window, results[window.id], commit.standing)
            ]
            kept, screened = admitted(commit, self._tenant, intact, results)
            for window in sorted(intact, key=lambda window: window.id):
                preview = _EXTRACTION.dump_json(kept[window.id]).decode()
                shown = sources.listed(relied_on[window.id], window.turns[0].channel)
                previews.add(
                    commit.connection, self._tenant, window.id, self._fingerprint, preview, shown, len(window.turns)
                )
            screened.remove_words(commit.connection, self._tenant)

        self._runner.commit(made, list(chain.from_iterable(relied_on.values())), store)
        return set(results)

    def _replace(self, connection: Connection, windows: list[DoneWindow], report: Report) -> None:
        reader, moment = Reader.for_channel(connection, self._tenant, self._selection.channel), now(connection)
        report.hidden_windows = 0 if self._selection.channel else sum(bool(window.audience) for window in windows)
        before = list(reader.facts(as_of=moment, history=True))
        origin = Origin(self._extractor.name, SCHEMA_VERSION)
        for start in range(0, len(windows), FOLDED_AT_ONCE):
            ids = [window.id for window in windows[start : start + FOLDED_AT_ONCE]]
            new, stated, refused = [], [], {}
            for row in previews.read(connection, self._tenant, ids):
                extraction = _EXTRACTION.validate_json(row["extraction"])
                new += screen(connection, self._tenant, extraction.claims).kept
                stated += extraction.statements
                refused[row["window_id"]] = extraction.rejections, row["source_turns"]
            traces.replace_rejections(connection, self._tenant, refused)
            keys = previews.turns(connection, self._tenant, ids)
            earlier = claims.extracted_from(connection, self._tenant, keys)
            store_claims(connection, self._tenant, new, origin, replacing=earlier)
            statements.replace(connection, self._tenant, keys, stated)
            previews.mark_applied(connection, self._tenant, ids, self._extractor.name)
        report.changes = fact_changes(before, reader.facts(as_of=moment, history=True))
