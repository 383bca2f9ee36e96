"""Load the conversations that wait for their episodes, and store what was written of those that are still the same."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pipeline.consolidate.conversations import conversations
from pipeline.read.conversation import Conversation
from pipeline.read.excerpts import WRITER
from storage import channels, summaries
from storage.channels import PUBLIC
from storage.conversations import Said, in_each
from storage.database import Connection, Database
from storage.rows import Turn
from storage.summaries import Summary, WaitingWindow
from storage.turns import Standing

WINDOWS_AT_ONCE = 1000
TURNS_AT_ONCE = 500

Windows = Sequence[WaitingWindow]


@dataclass(frozen=True, eq=False)
class Loaded:
    windows: Windows
    audience: str
    said: Said
    conversation: Conversation

    @property
    def channel(self) -> str:
        return self.windows[0].channel

    @property
    def window_ids(self) -> list[int]:
        return [window.id for window in self.windows]

    @property
    def quoted(self) -> set[Turn]:
        return {*self.said.turns, *self.conversation.turns}

    def is_unchanged(self, held: Mapping[int, int], standing: Standing) -> bool:
        """Say whether it is as it was loaded, given how many turns each window has now."""
        return (
            sum(held.get(id_, 0) for id_ in self.window_ids) == self.said.count
            and standing.may_be_copied(self.quoted, self.channel)
            and standing.are_unchanged(self.conversation.zone_turns, self.channel)
        )


@dataclass(frozen=True)
class Written:
    loaded: Loaded
    made: list[Summary]
    by: str


def in_pages(database: Database, tenant: str, window_ids: Sequence[int]) -> Iterator[list[Windows]]:
    """Join ordered windows into conversations, and yield as many at a time as can be loaded at once."""

    def windows() -> Iterator[WaitingWindow]:
        for start in range(0, len(window_ids), WINDOWS_AT_ONCE):
            with database.connection() as connection:
                found = summaries.windows(connection, tenant, window_ids[start : start + WINDOWS_AT_ONCE])
            yield from found

    page: list[Windows] = []
    turns = 0
    for joined in conversations(windows()):
        page.append(joined)
        if (turns := turns + sum(window.turns for window in joined)) >= TURNS_AT_ONCE:
            yield page
            page, turns = [], 0
    if page:
        yield page


def load(connection: Connection, tenant: str, page: Sequence[Windows]) -> list[Loaded]:
    said_in = {windows[0].channel for windows in page}
    private = channels.private_among(connection, tenant, said_in)
    excluded = channels.excluded_among(connection, tenant, said_in)
    said = in_each(connection, tenant, [[each.id for each in own if each.channel not in excluded] for own in page])
    told = Conversation.of_each(connection, tenant, [(each.turns, each.roots) for each in said])
    audiences = [windows[0].channel if windows[0].channel in private else PUBLIC for windows in page]
    return [Loaded(*each) for each in zip(page, audiences, said, told, strict=True)]


def settle(connection: Connection, tenant: str, written: Sequence[Written]) -> list[Summary]:
    """Store the summaries of conversations that are unchanged, and return the new ones."""
    added: list[Summary] = []
    settled: dict[int, tuple[str | None, str]] = {}
    with_bots: list[int] = []
    for each in written:
        window_ids = each.loaded.window_ids
        if each.by == WRITER and (kept := _models_episode(connection, tenant, each.loaded)):
            settled |= dict.fromkeys(window_ids, (kept["id"], kept["written_by"]))
            continue
        added += [summary for summary in each.made if summaries.add(connection, tenant, summary)]
        episode = next((summary.id for summary in each.made if summary.kind == "episode"), None)
        settled |= dict.fromkeys(window_ids, (episode, each.by))
        if any(turn.role != "user" for turn in each.loaded.said.turns):
            with_bots += window_ids
    summaries.settle_windows(connection, tenant, settled)
    if with_bots:
        kept_ids = [summary.id for each in written for summary in each.made]
        summaries.retire_lessons(connection, tenant, with_bots, WRITER, kept_ids)
    return added


def _models_episode(connection: Connection, tenant: str, loaded: Loaded) -> dict[str, str] | None:
    """Find the episode that a model wrote of these very turns, which a fallback must not replace."""
    first = loaded.windows[0]
    if not first.episode_id or first.summarized_by in (None, WRITER):
        return None
    row = summaries.by_id(connection, tenant, [first.episode_id]).get(first.episode_id)
    is_current = row and [each["id"] for each in row["sources"]] == [turn.id for turn in loaded.conversation.turns]
    return row if is_current else None
