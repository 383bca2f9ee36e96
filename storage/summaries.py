"""Episodes and lessons. Each cites its turns, and goes the moment one of them is deleted or edited."""

from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from conflict.claims import content_id
from storage import sources
from storage.database import Connection, Row, in_batches
from storage.named_queries import as_json, load, spread
from storage.reading import Reader
from storage.rows import Turn
from storage.turns import TurnKey, keyed

SQL = load("summaries")

SummaryKind = Literal["episode", "lesson"]
Review = Literal["waiting", "approved", "rejected"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    kind: SummaryKind
    title: str
    text: str
    open_questions: Mapping[str, str] = field(default_factory=dict)
    """Each under the id of the turn that asked it."""
    importance: float
    turns: Sequence[Turn]
    zone_turns: Sequence[Turn] = ()
    """The other turns that tell the time zones in which its dates were counted."""
    written_by: str

    @property
    def id(self) -> str:
        """Hash a lesson's sources only, so that it keeps its approval when its conversation is read again."""
        wording = [self.written_by, self.text, *self.open_questions.values()] if self.kind == "episode" else []
        return content_id(self.kind, *((turn.channel, turn.id, turn.text) for turn in self.turns), *wording)


@dataclass(frozen=True, slots=True)
class WaitingWindow:
    id: int
    channel: str
    thread: str
    first_ts: datetime
    last_ts: datetime
    turns: int
    closed_by: str
    episode_id: str | None
    summarized_by: str | None
    summary_attempts: int


def reopen_windows(connection: Connection, tenant: str, *, unless_by: str | None) -> None:
    """Queue the threads whose root has come or changed. With `unless_by`, also all that another writer summarized.

    Needs the tenant's exclusive lock.
    """
    connection.execute(SQL["reopen_threads"], {"tenant": tenant})
    if unless_by:
        connection.execute(SQL["reopen_for_writer"], {"tenant": tenant, "writer": unless_by})


def waiting_windows(connection: Connection, tenant: str) -> Sequence[int]:
    """List the ids of the windows to summarize, by audience, conversation and time. Call it in a transaction."""
    pages = in_batches(connection, SQL["waiting_windows"], {"tenant": tenant})
    # Eight bytes a window, however long the history is.
    return array("q", (row["id"] for rows in pages for row in rows))


def windows(connection: Connection, tenant: str, ids: Sequence[int]) -> list[WaitingWindow]:
    """Load those of the windows that are still there, in the order given."""
    rows = connection.execute(SQL["windows"], {"tenant": tenant, "windows": list(ids)})
    return [WaitingWindow(**row) for row in rows]


def count_attempt(connection: Connection, tenant: str, windows: Collection[int]) -> None:
    connection.execute(SQL["count_attempt"], {"tenant": tenant, "windows": list(windows)})


def hold_windows(connection: Connection, tenant: str, windows: Collection[int]) -> dict[int, int]:
    """Lock windows against late turns, and count the turns that each has."""
    rows = connection.execute(SQL["hold_windows"], {"tenant": tenant, "windows": list(windows)})
    return {row["id"]: row["turns"] for row in rows}


def settle_windows(connection: Connection, tenant: str, settled: Mapping[int, tuple[str | None, str]]) -> None:
    """Mark windows as summarized, each with its episode and its writer.

    The episode that a window had is retired, unless it is all that is left of a turn.
    """
    if settled:
        episodes, writers = map(list, zip(*settled.values(), strict=True))
        scope = {"tenant": tenant, "windows": list(settled), "episodes": episodes, "writers": writers}
        connection.execute(SQL["settle_windows"], scope)


def retire_lessons(connection: Connection, tenant: str, windows: Collection[int], writer: str, kept: list[str]) -> None:
    """Retire the other unreviewed lessons that a writer drew from these windows."""
    scope = {"tenant": tenant, "windows": list(windows), "writer": writer, "kept": kept}
    connection.execute(SQL["retire_lessons"], scope)


def add(connection: Connection, tenant: str, summary: Summary) -> bool:
    """Store a summary with its sources and passage. False if it was there already."""
    said, channel = summary.turns, summary.turns[0].channel
    row = {name: getattr(summary, name) for name in ("id", "kind", "title", "text", "importance", "written_by")}
    aids = [source | {"zone": True} for source in sources.listed(summary.zone_turns, channel)]
    cited = {"sources": as_json(sources.listed(said, channel) + aids), "authors": [turn.author for turn in said]}
    where = {"tenant": tenant, "channel": channel, "first_ts": said[0].ts, "last_ts": said[-1].ts}
    questions = {"open_questions": list(summary.open_questions.values()), "asked_in": list(summary.open_questions)}
    return connection.execute(SQL["add"], row | cited | where | questions).rowcount > 0


def by_id(connection: Connection, tenant: str, ids: Sequence[str]) -> dict[str, Row]:
    """Load summaries whatever their audience. Pass only ids that a reader's own query has found."""
    return {row["id"]: row for row in _listed(connection, tenant, ids=list(ids))} if ids else {}


def of_kind(reader: Reader, kind: SummaryKind) -> list[Row]:
    """List the episodes or lessons that the reader may see, the latest first."""
    return visible(reader, kind=kind)


def visible(reader: Reader, **asked: object) -> list[Row]:
    """List what the reader may see, the latest first, with the questions that are still open for them.

    It takes `ids`, `kind`, `at`, `known_at`, `limit`, the `last_ts` and `id` to go on `after`, and the span `since` to
    `until`, in which one of an episode's turns must lie. With `within` all must, unless one has expired.
    """
    return _listed(reader.connection, reader.tenant, audience=reader.audience, **asked)


def replaced_facts(reader: Reader, keys: Collection[TurnKey], at: datetime, known_at: datetime | None) -> list[Row]:
    """List the facts that these turns stated, and that no longer hold for the reader."""
    scope = keyed(reader.tenant, keys) | {"audience": reader.audience, "at": at, "known_at": known_at}
    return reader.connection.execute(SQL["replaced_facts"], scope).fetchall() if keys else []


def review(
    connection: Connection,
    tenant: str,
    lesson: str,
    to: Review,
    actor: str,
    reason: str,
    expected: Review | None = None,
) -> bool:
    """Record a lesson's review. False if it is gone, or its review is no longer the expected one."""
    scope = {"tenant": tenant, "id": lesson, "review": to, "actor": actor, "reason": reason, "expected": expected}
    return connection.execute(SQL["review"], scope).rowcount > 0


def _listed(connection: Connection, tenant: str, after: Any = None, **asked: object) -> list[Row]:
    unasked = dict.fromkeys(("ids", "kind", "audience", "at", "known_at", "since", "until", "within", "limit"))
    asked |= spread("after", after, 2)
    # Not prepared, since a plan for all of these filters at once would use no index.
    return connection.execute(SQL["listed"], unasked | asked | {"tenant": tenant}, prepare=False).fetchall()
