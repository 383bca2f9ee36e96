"""Write the episodes and lessons of every conversation that waits. Each call commits by itself, so a run can resume."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Lock

from pipeline.consolidate.answers import seek_answers
from pipeline.consolidate.conversations import conversations
from pipeline.consolidate.hosted import Outcome, Transcript, probe, written_by_model
from pipeline.consolidate.lessons import from_corrections, from_repairs
from pipeline.consolidate.report import Report
from pipeline.consolidate.waiting import Loaded, Windows, load, settle
from pipeline.models.llm import BadReply, Llm, ProviderDown
from pipeline.models.runner import Attempt, Commit, ModelRunner, Result, attempt
from pipeline.read.excerpts import WRITER, excerpt, is_worth_telling
from pipeline.text.tokens import count_tokens
from storage import channels, locks, summaries
from storage.database import Connection, Database
from storage.summaries import Summary
from storage.tenants import BUDGET_SPENT

MAX_ATTEMPTS = 3
CALL_CONVERSATIONS = 10
CALL_TOKENS = 4000


@dataclass(frozen=True)
class _ForTheModel:
    windows: Windows
    audience: str
    tokens: int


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
        with self._database.connection() as connection:
            waiting = list(conversations(summaries.waiting_windows(connection, self._tenant)))
        report.waiting = len(waiting)
        calls = list(_packed(self._without_a_call(waiting, progress)))
        for _ in self._runner.in_batches(lambda call, _: self._write(call), calls, self._concurrency, progress):
            if report.stopped:
                break
        seek_answers(self._database, self._tenant)

    def _without_a_call(
        self, waiting: Sequence[Windows], progress: Callable[[int, int], object]
    ) -> Iterator[_ForTheModel]:
        """Settle the conversations that need no model, and yield the others."""
        for done, windows in enumerate(waiting):
            progress(done, len(waiting))
            loaded = self._load(windows)
            if self._llm and is_worth_telling(loaded.conversation.turns):
                yield _ForTheModel(windows, loaded.audience, count_tokens(Transcript(loaded.conversation).lines))
            else:
                self._commit(Attempt[None](), [(loaded, None)])

    def _write(self, call: Sequence[Windows]) -> None:
        """Ask about conversations as they are now, since a channel may have closed after the calls were planned."""
        by_audience = defaultdict(list)
        for loaded in map(self._load, call):
            if is_worth_telling(loaded.conversation.turns):
                by_audience[loaded.audience].append(loaded)
            else:
                self._commit(Attempt[None](), [(loaded, None)])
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

    def _load(self, windows: Windows) -> Loaded:
        with self._database.snapshot() as connection:
            return load(connection, self._tenant, windows)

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
        written = []
        for loaded, outcome in outcomes:
            repairs = list(from_repairs(loaded.conversation.turns or loaded.said.turns))
            if isinstance(outcome, list):
                written.append((loaded, outcome + repairs, self._writer))
            else:
                by = WRITER if outcome or is_fallback else self._writer
                written.append((loaded, _by_code(loaded) + repairs, by))
        added: list[list[Summary] | None] = []

        def hold(connection: Connection) -> bool:
            summaries.hold_windows(connection, self._tenant, [id_ for each in shown for id_ in each.window_ids])
            said_in = {each.windows[0].channel for each in shown}
            return not any(channels.is_excluded(connection, self._tenant, channel) for channel in said_in)

        def store(commit: Commit) -> None:
            added.extend(settle(commit.connection, self._tenant, *each) for each in written)

        relied_on = [turn for trace in made.traces for turn in trace.shown]
        self._runner.commit(made, relied_on, store, hold if made.traces else lambda _: True)
        with self._counting:
            self._report.failures.update(each.reason for _, each in outcomes if isinstance(each, BadReply))
            self._report.waiting -= sum(each is not None for each in added)
            self._report.episodes += sum(each.kind == "episode" for found in added for each in found or ())
            self._report.lessons += sum(each.kind == "lesson" for found in added for each in found or ())


def _by_code(loaded: Loaded) -> list[Summary]:
    return [*filter(None, [excerpt(loaded.conversation)]), *from_corrections(loaded.conversation.turns)]


def _packed(waiting: Iterable[_ForTheModel]) -> Iterator[list[Windows]]:
    """Group conversations into calls of one audience each."""
    call: list[_ForTheModel] = []
    for each in sorted(waiting, key=lambda each: each.audience):
        is_full = len(call) == CALL_CONVERSATIONS or sum(other.tokens for other in call) + each.tokens > CALL_TOKENS
        if call and (is_full or call[0].audience != each.audience):
            yield [other.windows for other in call]
            call = []
        call.append(each)
    if call:
        yield [other.windows for other in call]
