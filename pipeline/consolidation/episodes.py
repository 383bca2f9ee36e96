"""Write the episodes and lessons of every conversation that waits. Each commits by itself, so a run can resume."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache

from pipeline.consolidation.conversations import conversations
from pipeline.consolidation.extractive import LEAST_TOKENS, Background, extractive_episode, token_budget
from pipeline.consolidation.hosted import written_by_model
from pipeline.consolidation.lessons import quoted_lessons
from pipeline.consolidation.report import Report
from pipeline.llm import BadReply, Llm, ProviderDown
from storage import locks, summaries, tenants, traces, turns
from storage.database import Database
from storage.rows import Trace, Turn
from storage.summaries import Summary, WaitingWindow
from storage.tenants import BUDGET_SPENT

MAX_ATTEMPTS = 3
OUTAGE_AFTER_FAILURES = 3
BACKGROUND_TURNS = 600


@dataclass
class _Outcome:
    calls: list[Trace] = field(default_factory=list)
    written: list[Summary] = field(default_factory=list)
    failure: BadReply | ProviderDown | None = None
    is_settled: bool = False


class EpisodeWriter:
    def __init__(self, database: Database, tenant: str, llm: Llm | None, concurrency: int) -> None:
        """Without a model, every summary is extractive."""
        self._database = database
        self._tenant = tenant
        self._llm = llm
        self._concurrency = concurrency if llm else 1
        self._halted: str | None = None
        self._failures_in_a_row = 0
        self._background = lru_cache(maxsize=4)(self._read_background)

    def write_all(self, report: Report, progress: Callable[[int, int], object]) -> None:
        with self._database.connection() as connection:
            waiting = list(conversations(summaries.waiting_windows(connection, self._tenant)))
        with ThreadPoolExecutor(self._concurrency) as pool:
            for start in range(0, len(waiting), self._concurrency):
                progress(start, len(waiting))
                lot = waiting[start : start + self._concurrency]
                if self._llm and not self._halted:
                    with self._database.connection() as connection:
                        if tenants.budget(connection, self._tenant).is_spent:
                            report.stopped = self._halted = BUDGET_SPENT
                outcomes = list(pool.map(self._write, lot, [self._halted] * len(lot)))
                for windows, outcome in zip(lot, outcomes, strict=True):
                    self._count(report, windows, outcome)

    def _count(self, report: Report, windows: Sequence[WaitingWindow], outcome: _Outcome) -> None:
        report.model_calls += len(outcome.calls) + isinstance(outcome.failure, ProviderDown)
        report.tokens += sum(call.prompt_tokens + call.completion_tokens for call in outcome.calls)
        report.episodes += sum(each.kind == "episode" for each in outcome.written)
        report.lessons += sum(each.kind == "lesson" for each in outcome.written)
        report.given_up += bool(self._llm) and not _has_attempts(windows)
        report.waiting += not outcome.is_settled
        if outcome.failure:
            report.failures[outcome.failure.reason] += 1
        if isinstance(outcome.failure, ProviderDown):
            report.stopped = outcome.failure.reason
            self._failures_in_a_row += 1
            # One conversation that breaks the server must not cost those after it their attempts.
            if not outcome.failure.maybe_input or self._failures_in_a_row >= OUTAGE_AFTER_FAILURES:
                self._halted = outcome.failure.reason
        elif outcome.calls:
            self._failures_in_a_row = 0

    def _write(self, windows: Sequence[WaitingWindow], stopped: str | None) -> _Outcome:
        ids, outcome = [window.id for window in windows], _Outcome()
        with self._database.connection() as connection:
            withheld = summaries.withheld(connection, self._tenant, ids)
            own = (turn for window in ids for turn in turns.of_window(connection, self._tenant, window))
            said = [turn for turn in own if turn.id not in withheld]
            # A few turns are their own best summary, and not worth a call.
            is_worth_a_call = token_budget(said) > LEAST_TOKENS or any(quoted_lessons(said))
            llm = self._llm if is_worth_a_call and _has_attempts(windows) else None
            # Counted first, and for every conversation that an outage holds up, so that failing nights come to an end.
            if llm and stopped != BUDGET_SPENT:
                summaries.count_attempt(connection, self._tenant, ids)
        if llm and stopped:
            return outcome
        made: list[Summary] | None = None
        try:
            made = written_by_model(llm, said, outcome.calls.append) if llm else None
        except (BadReply, ProviderDown) as failure:
            outcome.failure = failure
        if not isinstance(outcome.failure, ProviderDown):
            self._commit(ids, said, self._without_model(said) if made is None else made, outcome)
        return outcome

    def _without_model(self, said: Sequence[Turn]) -> list[Summary]:
        episode = extractive_episode(said, self._background(said[0].channel)) if said else None
        return [*filter(None, [episode]), *quoted_lessons(said)]

    def _read_background(self, channel: str) -> Background:
        with self._database.connection() as connection:
            return Background.of(summaries.background(connection, self._tenant, channel, BACKGROUND_TURNS))

    def _commit(self, ids: list[int], said: Sequence[Turn], made: list[Summary], outcome: _Outcome) -> None:
        with self._database.transaction() as connection:
            locks.share_tenant(connection, self._tenant)
            count = summaries.hold_windows(connection, self._tenant, ids)
            is_whole = count - len(summaries.withheld(connection, self._tenant, ids)) == len(said)
            outcome.is_settled = is_whole and turns.unchanged(connection, self._tenant, said)
            traces.add(connection, self._tenant, ids[0], outcome.calls, with_text=outcome.is_settled)
            if outcome.is_settled:
                outcome.written = [each for each in made if summaries.add(connection, self._tenant, each)]
                episode = next((each for each in made if each.kind == "episode"), None)
                summaries.settle_windows(connection, self._tenant, ids, episode)


def _has_attempts(windows: Sequence[WaitingWindow]) -> bool:
    return max(window.summary_attempts for window in windows) < MAX_ATTEMPTS
