"""Write the episodes and lessons of every conversation that waits. Each call commits by itself, so a run can resume."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from threading import Lock

from pipeline.consolidate.answers import seek_answers
from pipeline.consolidate.calls import packed
from pipeline.consolidate.hosted import Outcome, Transcript, probe, written_by_model
from pipeline.consolidate.lessons import from_corrections, from_repairs
from pipeline.consolidate.report import Report
from pipeline.consolidate.waiting import Loaded, Windows, Written, in_pages, load, settle
from pipeline.models.llm import BadReply, Llm, ProviderDown
from pipeline.models.runner import Attempt, Commit, ModelRunner, Result, attempt
from pipeline.read.excerpts import WRITER, excerpt, is_worth_telling
from storage import channels, locks, summaries
from storage.database import Connection, Database
from storage.rows import Trace
from storage.summaries import Summary
from storage.tenants import BUDGET_SPENT

MAX_ATTEMPTS = 3


class EpisodeWriter:
    def __init__(self, database: Database, tenant: str, llm: Llm | None, concurrency: int) -> None:
        """Write with `llm`, or without one make every summary extractive."""
        self._database = database
        self._tenant = tenant
        self._llm = llm
        self._writer = llm.endpoint.model if llm else WRITER
        self._runner = ModelRunner(database, tenant)
        self._concurrency = concurrency
        self._report = Report()
        self._counting = Lock()

    def write_all(self, report: Report, progress: Callable[[int, int], object], *, redo: bool = False) -> None:
        """Write what waits, and close the questions that have been answered. `redo` needs a model."""
        self._report = report
        with self._database.transaction() as connection:
            locks.lock_exclusive(connection, self._tenant)
            summaries.reopen_windows(connection, self._tenant, unless_by=self._writer if redo and self._llm else None)
        with self._database.transaction() as connection:
            window_ids = summaries.waiting_windows(connection, self._tenant)
        pages = partial(in_pages, self._database, self._tenant, window_ids)
        report.waiting = total = sum(map(len, pages()))
        self._write_each(packed(self._for_the_model(pages(), lambda: progress(total - report.waiting, total))))
        seek_answers(self._database, self._tenant)

    def _for_the_model(
        self, pages: Iterable[Sequence[Windows]], show: Callable[[], object]
    ) -> Iterator[tuple[Windows, str, Transcript]]:
        """Settle the conversations that need no model, and yield the others until the run is stopped."""
        for page in pages:
            show()
            for loaded in self._needing_a_call(page):
                if not self._report.stopped:
                    yield loaded.windows, loaded.audience, Transcript(loaded.conversation)
                    show()

    def _needing_a_call(self, page: Sequence[Windows]) -> list[Loaded]:
        """Load conversations, settle those that need no model, and return the others."""
        with self._database.snapshot() as connection:
            loaded = load(connection, self._tenant, page)
        needing = [each for each in loaded if self._llm and is_worth_telling(each.conversation.turns)]
        if others := [(each, None) for each in loaded if each not in needing]:
            self._commit(Attempt[None](), others)
        return needing

    def _write_each(self, calls: Iterable[Sequence[Windows]]) -> None:
        """Plan a call only when a thread is free for it, so that memory does not grow with the history."""
        running: set[Future[None]] = set()
        with ThreadPoolExecutor(self._concurrency) as pool:
            for call in calls:
                running.add(pool.submit(self._write, call))
                if len(running) == self._concurrency:
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for each in done:
                        each.result()
            for each in running:
                each.result()

    def _write(self, call: Sequence[Windows]) -> None:
        """Ask about conversations as they are now, since a channel may have closed after the calls were planned."""
        by_audience = defaultdict(list)
        for loaded in self._needing_a_call(call):
            by_audience[loaded.audience].append(loaded)
        if len(by_audience) > 1:
            for together in by_audience.values():
                self._write([each.windows for each in together])
        elif by_audience and not self._report.stopped:
            if self._runner.is_over_budget():
                self._report.stopped = BUDGET_SPENT
            else:
                self._ask(*by_audience.values())

    def _ask(self, together: list[Loaded]) -> None:
        """Make one call. Whatever fails in company is asked again in less of it, so only its own fault counts."""
        assert self._llm is not None
        made = attempt(partial(written_by_model, self._llm, [Transcript(each.conversation) for each in together]))
        self._report_call(made)
        if isinstance(made.failure, ProviderDown) and not (made.failure.maybe_input and self._is_answering(together)):
            self._report.stopped = made.failure.reason
        elif made.failure and len(together) > 1:
            self._commit(made, [], together)
            for half in (together[: len(together) // 2], together[len(together) // 2 :]):
                self._write([each.windows for each in half])
        elif isinstance(made.failure, ProviderDown):
            self._count_attempt(together[0], made.failure)
        else:
            outcomes = list(zip(together, [made.failure] if made.failure else made.result or [], strict=True))
            again = [each for each, outcome in outcomes if isinstance(outcome, BadReply) and len(together) > 1]
            self._commit(made, [pair for pair in outcomes if pair[0] not in again], together)
            for each in again:
                self._write([each.windows])

    def _is_answering(self, together: list[Loaded]) -> bool:
        assert self._llm is not None
        made = attempt(partial(probe, self._llm))
        self._report_call(made)
        self._commit(made, [], together)
        return not isinstance(made.failure, ProviderDown)

    def _count_attempt(self, loaded: Loaded, failure: ProviderDown) -> None:
        """Charge a conversation for breaking a server that answers others."""
        is_last = max(window.summary_attempts for window in loaded.windows) + 1 >= MAX_ATTEMPTS
        with self._counting:
            self._report.failures[failure.reason] += 1
            self._report.given_up += is_last
        if is_last:
            self._commit(Attempt[None](), [(loaded, None)], is_fallback=True)
        else:
            with self._database.connection() as connection:
                summaries.count_attempt(connection, self._tenant, loaded.window_ids)

    def _report_call(self, made: Attempt[Result]) -> None:
        with self._counting:
            self._report.model_calls += 1
            self._report.tokens += made.tokens

    def _commit(
        self,
        made: Attempt[Result],
        outcomes: Sequence[tuple[Loaded, Outcome | None]],
        shown: Sequence[Loaded] = (),
        *,
        is_fallback: bool = False,
    ) -> None:
        """Store a call's trace, and each conversation that is unchanged. Code writes where the model did not."""
        shown = shown or [loaded for loaded, _ in outcomes]
        written = [self._written(loaded, outcome, is_fallback=is_fallback) for loaded, outcome in outcomes]
        held: dict[int, int] = {}
        excluded: set[str] = set()
        unchanged: list[Written] = []
        added: list[Summary] = []

        def hold(connection: Connection) -> Callable[[Trace], bool]:
            window_ids = [id_ for each in shown for id_ in each.window_ids]
            held.update(summaries.hold_windows(connection, self._tenant, window_ids))
            excluded.update(channels.excluded_among(connection, self._tenant, {each.channel for each in shown}))
            return lambda _: not excluded

        def store(commit: Commit) -> None:
            allowed = (each for each in written if each.loaded.channel not in excluded)
            unchanged.extend(each for each in allowed if each.loaded.is_unchanged(held, commit.standing))
            added.extend(settle(commit.connection, self._tenant, unchanged))

        relied_on = [turn for each, _ in outcomes for turn in (*each.quoted, *each.conversation.zone_turns)]
        self._runner.commit(made, relied_on, store, hold)
        with self._counting:
            self._report.failures.update(each.reason for _, each in outcomes if isinstance(each, BadReply))
            self._report.waiting -= len(unchanged)
            self._report.episodes += sum(each.kind == "episode" for each in added)
            self._report.lessons += sum(each.kind == "lesson" for each in added)

    def _written(self, loaded: Loaded, outcome: Outcome | None, *, is_fallback: bool) -> Written:
        turns = loaded.conversation.turns
        repairs = list(from_repairs(turns or loaded.said.turns))
        if isinstance(outcome, list):
            return Written(loaded, outcome + repairs, self._writer)
        by_code = [*filter(None, [excerpt(loaded.conversation)]), *from_corrections(turns)]
        return Written(loaded, by_code + repairs, WRITER if outcome or is_fallback else self._writer)
