"""Cut a dry run's turns into the windows and the conversations that an import would make of them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count, groupby, islice

from pipeline.consolidate.conversations import conversations
from pipeline.extract.context import CONTEXT_TURNS, HISTORY_TURNS
from pipeline.extract.referents import RECENT
from pipeline.extract.window_text import WindowText
from pipeline.read import conversation as telling
from pipeline.read.conversation import BORROWED_TURNS, REPLY_REACH, Conversation
from pipeline.window.breaks import OPENING_CHARACTERS, BreakPolicy, cut
from pipeline.zones import Zone
from storage import dry_run
from storage.database import Connection
from storage.dry_run import Unread
from storage.rows import Turn
from storage.summaries import WaitingWindow
from storage.turns import TurnKey
from storage.windows import UncutTurn

PAGE_TURNS = 200


@dataclass(frozen=True)
class Window:
    rows: Sequence[Unread]
    closed_by: str

    @property
    def turns(self) -> list[Turn]:
        return [row.turn for row in self.rows]


class UnreadChat:
    """One tenant's unread turns. Each pass over them streams from Postgres, with the public channels first."""

    def __init__(self, connection: Connection, tenant: str, private: Collection[str], policy: BreakPolicy) -> None:
        self._unread = partial(dry_run.unread, connection, tenant, private)
        self._find = lru_cache(PAGE_TURNS)(partial(dry_run.find, connection, tenant))
        self._history = partial(dry_run.history, connection, tenant, private, reach=RECENT, limit=HISTORY_TURNS)
        self._before = partial(dry_run.before, connection, tenant, reach=REPLY_REACH, limit=BORROWED_TURNS)
        self._policy = policy

    def for_reading(self, instructions: str) -> Iterator[WindowText]:
        for windows in self._by_thread():
            earlier: list[Turn] = []
            for turns in (window.turns for window in windows):
                context = telling.with_parents([*earlier, *turns], self._parents(turns))
                yield WindowText(
                    turns, [turn for turn in context if turn not in turns], {}, instructions, self._history
                )
                earlier = [*earlier, *turns][-CONTEXT_TURNS:]

    def for_telling(self) -> Iterator[Conversation]:
        for windows in self._by_thread():
            for rows in _joined(windows):
                own, roots = [row.turn for row in rows], {row.turn for row in rows if row.is_root}
                turns = telling.to_be_told(own, roots)
                turns = telling.with_parents(turns, self._parents(turns))
                if telling.may_take_up(turns):
                    turns = telling.with_lead_in(turns, self._before(turns[0]))
                yield Conversation(turns, {(turn.channel, turn.id): Zone() for turn in turns}, roots)

    def _parents(self, turns: Sequence[Turn]) -> dict[TurnKey, Turn]:
        return {key: found for key in telling.parents_of(turns) if (found := self._find(key))}

    def _by_thread(self) -> Iterator[Iterator[Window]]:
        for _, rows in groupby(self._unread(), lambda row: (row.turn.channel, row.turn.thread)):
            yield _cut_by_pages(rows, self._policy)


def _cut_by_pages(rows: Iterator[Unread], policy: BreakPolicy) -> Iterator[Window]:
    waiting: dict[str, Unread] = {}
    rest: list[UncutTurn] = []
    while page := list(islice(rows, PAGE_TURNS)):
        waiting |= {row.turn.id: row for row in page}
        closed, rest = cut([*rest, *map(_uncut, page)], policy)
        for window in closed:
            yield Window([waiting.pop(turn.id) for turn in window.turns], window.closed_by)
    if waiting:
        yield Window(list(waiting.values()), "drain")


def _joined(windows: Iterator[Window]) -> Iterator[list[Unread]]:
    """Join one thread's or one channel's windows as the night does."""
    kept: dict[int, Window] = {}
    numbers = count()

    def waiting(window: Window) -> WaitingWindow:
        kept[number := next(numbers)] = window
        first, last = window.rows[0].turn, window.rows[-1].turn
        place = (first.channel, first.thread or "", first.ts, last.ts)
        return WaitingWindow(number, *place, len(window.rows), window.closed_by, None, None, 0)

    for joined in conversations(map(waiting, windows)):
        yield [row for window in joined for row in kept.pop(window.id).rows]


def _uncut(row: Unread) -> UncutTurn:
    turn = row.turn
    return UncutTurn(
        channel=turn.channel,
        thread=turn.thread or "",
        id=turn.id,
        ts=turn.ts,
        role=turn.role,
        opening=turn.text[:OPENING_CHARACTERS],
        size=len(turn.text.encode()),
        ends_thread=row.ends_thread,
        live=False,
        received_at=turn.ts,
    )
