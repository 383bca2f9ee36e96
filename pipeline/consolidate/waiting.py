"""Load a conversation that waits for its episode, and store what was written if it is still the same."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.read.conversation import Conversation
from pipeline.read.excerpts import WRITER
from storage import channels, conversations, summaries, turns
from storage.conversations import Said
from storage.database import Connection
from storage.summaries import Summary, WaitingWindow

Windows = Sequence[WaitingWindow]


@dataclass(frozen=True, eq=False)
class Loaded:
    windows: Windows
    audience: str
    said: Said
    conversation: Conversation

    @property
    def window_ids(self) -> list[int]:
        return [window.id for window in self.windows]


def load(connection: Connection, tenant: str, windows: Windows) -> Loaded:
    channel = windows[0].channel
    (audience,) = channels.audiences_of(connection, tenant, [channel])
    is_excluded = channels.is_excluded(connection, tenant, channel)
    said = Said() if is_excluded else conversations.in_windows(connection, tenant, [window.id for window in windows])
    return Loaded(windows, audience, said, Conversation.of(connection, tenant, said.turns, said.roots))


def settle(connection: Connection, tenant: str, loaded: Loaded, made: list[Summary], by: str) -> list[Summary] | None:
    """Store a conversation's summaries and return the new ones, or None if it has changed and must wait."""
    if not _is_unchanged(connection, tenant, loaded):
        return None
    if by == WRITER and (kept := _models_episode(connection, tenant, loaded)):
        summaries.settle_windows(connection, tenant, loaded.window_ids, kept["id"], kept["written_by"])
        return []
    added = [each for each in made if summaries.add(connection, tenant, each)]
    episode = next((each.id for each in made if each.kind == "episode"), None)
    summaries.settle_windows(connection, tenant, loaded.window_ids, episode, by)
    if any(turn.role != "user" for turn in loaded.said.turns):
        summaries.retire_lessons(connection, tenant, loaded.window_ids, WRITER, [each.id for each in made])
    return added


def _is_unchanged(connection: Connection, tenant: str, loaded: Loaded) -> bool:
    channel, conversation = loaded.windows[0].channel, loaded.conversation
    if summaries.hold_windows(connection, tenant, loaded.window_ids) != loaded.said.count:
        return False
    quoted = {*loaded.said.turns, *conversation.turns}
    standing = turns.standing(connection, tenant, quoted | {*conversation.zone_turns})
    is_same = standing.may_be_copied(quoted, channel) and standing.are_unchanged(conversation.zone_turns, channel)
    return is_same and not channels.is_excluded(connection, tenant, channel)


def _models_episode(connection: Connection, tenant: str, loaded: Loaded) -> dict[str, str] | None:
    """Find the episode that a model wrote of these very turns, which a fallback must not replace."""
    first = loaded.windows[0]
    if not first.episode_id or first.summarized_by in (None, WRITER):
        return None
    row = summaries.by_id(connection, tenant, [first.episode_id]).get(first.episode_id)
    is_current = row and [each["id"] for each in row["sources"]] == [turn.id for turn in loaded.conversation.turns]
    return row if is_current else None
