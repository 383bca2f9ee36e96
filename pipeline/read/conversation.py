"""A conversation as it is told: its own turns, the earlier ones that they reply to, and each speaker's calendar."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest

from pipeline.text.cleaning import one_line
from pipeline.text.remarks import asks, has_attachment, names_a_subject, points_back, remarks, topic_words
from pipeline.zones import Zone, zones_of
from storage import conversations
from storage.database import Connection
from storage.rows import Turn
from storage.turns import TurnKey

PAUSE = timedelta(minutes=30)
REPLY_REACH = timedelta(days=1)
"""How late a turn can still be a reply to the one before it, with nothing to link them."""
SOON = timedelta(hours=3)
BORROWED_TURNS = 6
NAME_CHARACTERS = 80

_AFTER_A_NAME = re.compile(r"(?<=[\w.])(?: ?[(\[|]| [-\u2013—/@·] |,? (?i:she|he|they)/|, ).*")


@dataclass(frozen=True)
class Conversation:
    turns: Sequence[Turn]
    zones: Mapping[TurnKey, Zone]
    roots: Container[Turn] = ()
    """The turns whose replies are in threads of their own."""

    @classmethod
    def of(cls, connection: Connection, tenant: str, own: Sequence[Turn], roots: Container[Turn]) -> "Conversation":
        """Complete the turns of one thread, or of one stretch of a channel. It stays empty if only bots spoke."""
        return cls.of_each(connection, tenant, [(own, roots)])[0]

    @classmethod
    def of_each(
        cls, connection: Connection, tenant: str, stretches: Sequence[tuple[Sequence[Turn], Container[Turn]]]
    ) -> list["Conversation"]:
        """Complete many at once, each given as its own turns and the roots among them, in a few queries."""
        told = [to_be_told(own, roots) for own, roots in stretches]
        parents = conversations.with_keys(connection, tenant, {key for turns in told for key in parents_of(turns)})
        told = [with_parents(turns, parents) for turns in told]
        openings = [turns[0] for turns in told if may_take_up(turns)]
        earlier = conversations.before(connection, tenant, openings, REPLY_REACH, BORROWED_TURNS)
        told = [with_lead_in(turns, earlier[turns[0]]) if may_take_up(turns) else turns for turns in told]
        keys = [[(turn.channel, turn.id) for turn in turns] for turns in told]
        zones = zones_of(connection, tenant, {key for each in keys for key in each})
        return [
            cls(turns, {key: zones[key] for key in own_keys}, roots)
            for turns, own_keys, (_, roots) in zip(told, keys, stretches, strict=True)
        ]

    @property
    def zone_turns(self) -> list[Turn]:
        """The other turns that tell its speakers' time zones."""
        telling = {(each.channel, each.id): each for zone in self.zones.values() if (each := zone.source)}
        own = {(turn.channel, turn.id) for turn in self.turns}
        return [turn for key, turn in telling.items() if key not in own]

    def local_time(self, turn: Turn) -> datetime:
        return turn.ts.astimezone(self.zones[turn.channel, turn.id].clock)


def speaker(turn: Turn) -> str:
    return one_line(turn.author_name or turn.author)[:NAME_CHARACTERS]


def short_name(name: str) -> str:
    """Drop the pronouns, role or employer that follow a display name."""
    return _AFTER_A_NAME.sub("", name)


def to_be_told(own: Sequence[Turn], roots: Container[Turn]) -> list[Turn]:
    """Choose from a conversation's own turns. A root is told with its thread, and here if the next turn needs it."""
    turns = [
        turn
        for turn, following in zip_longest(own, own[1:])
        if turn not in roots or (following and following not in roots and _replies(following, turn))
    ]
    return turns if any(turn.role == "user" or turn.thread for turn in turns) else []


def parents_of(turns: Sequence[Turn]) -> set[TurnKey]:
    """Name the other turns that these reply to, with their thread's root."""
    named = {(turn.channel, parent) for turn in turns for parent in (turn.thread, turn.reply_to) if parent}
    return named - {(turn.channel, turn.id) for turn in turns}


def with_parents(turns: Sequence[Turn], known: Mapping[TurnKey, Turn]) -> list[Turn]:
    parents = (known[key] for key in parents_of(turns) if key in known)
    return sorted([*turns, *parents], key=lambda turn: (turn.ts, len(turn.id), turn.id))


def may_take_up(turns: Sequence[Turn]) -> bool:
    """Whether a conversation's opening may take up earlier turns of the channel that nothing links it to."""
    return bool(turns) and not (turns[0].thread or turns[0].reply_to)


def with_lead_in(turns: Sequence[Turn], earlier: Sequence[Turn]) -> list[Turn]:
    return [*_lead_in(turns, [turn for turn in earlier if turn.role == "user"]), *turns]


def _lead_in(turns: Sequence[Turn], earlier: Sequence[Turn]) -> Sequence[Turn]:
    """Choose the earlier turns of the channel that a conversation's opening takes up."""
    # One turn takes up only a question, or every late "nice!" would have the conversation before it told again.
    is_alone = sum(bool(topic_words(turn.text)) for turn in turns) < 2
    opening, start = turns[0], len(earlier)
    for place, turn in reversed(list(enumerate(earlier))):
        is_next = place == start - 1
        # People often spread one remark over several messages.
        goes_on = start < len(earlier) and turn.author == opening.author and opening.ts - turn.ts < PAUSE
        is_taken_up = is_next and (goes_on or (not is_alone and _replies(opening, turn)))
        if is_taken_up or _answers(opening, turn, is_next=is_next):
            opening, start = turn, place
    return earlier[start:]


def _answers(turn: Turn, earlier: Turn, *, is_next: bool) -> bool:
    asked = " ".join(filter(asks, remarks(earlier.text))) if turn.author != earlier.author else ""
    shares_a_word = bool(topic_words(turn.text) & topic_words(asked))
    return turn.role == "user" and bool(asked) and (shares_a_word or (is_next and points_back(turn.text)))


def _replies(turn: Turn, earlier: Turn) -> bool:
    """Whether a turn reads as a reply to the one just before it."""
    if turn.role != "user" or turn.reply_to not in (None, earlier.id):
        return False
    is_soon = turn.ts - earlier.ts <= SOON
    shared = len(topic_words(turn.text) & topic_words(earlier.text))
    is_unclear = (points_back(turn.text) and not has_attachment(turn.text)) or (
        is_soon and (shared > 1 or not names_a_subject(turn.text))
    )
    return is_unclear or earlier.author in turn.mentions or _answers(turn, earlier, is_next=True)
