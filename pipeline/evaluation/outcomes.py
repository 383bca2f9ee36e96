"""What the pipeline made of one chat, read out before its tenant is removed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pipeline.evaluation.chats import Chat
from storage import reading, stories
from storage.database import Connection, Row
from storage.reading import Reader

GATE = "gate"


@dataclass(frozen=True)
class Version:
    subject: str
    key: str
    value: str
    status: str
    turns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cost:
    turns: int = 0
    gated_turns: int = 0
    model_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(**{name: own + getattr(other, name) for name, own in vars(self).items()})


@dataclass(frozen=True)
class Outcome:
    chat: Chat
    versions: Sequence[Version]
    """Each with its status at the chat's end, for a reader in the channel of the last turn."""
    stories: Mapping[str, Row]
    """By turn id, as `why --turn` tells them."""
    cost: Cost

    @property
    def current(self) -> list[Version]:
        return [version for version in self.versions if version.status == "current"]


def read_outcome(connection: Connection, tenant: str, chat: Chat) -> Outcome:
    last_turn = max(reversed(chat.turns), key=lambda turn: turn.ts)
    reader = Reader.speaking_in(connection, tenant, last_turn.channel)
    versions = [
        Version(row["subject"], row["key"], row["value"], row["status"], tuple(turn["id"] for turn in row["sources"]))
        for row in reader.facts(as_of=chat.ended_at, history=True)
    ]
    told = {
        turn.id: story
        for turn in chat.turns
        for story in stories.of_turn(Reader.speaking_in(connection, tenant, turn.channel), turn.id)
    }
    totals = reading.totals(connection, tenant)
    cost = Cost(
        turns=len(chat.turns),
        gated_turns=sum(map(was_gated, told.values())),
        model_calls=totals["model_calls"],
        prompt_tokens=totals["prompt_tokens"],
        completion_tokens=totals["completion_tokens"],
    )
    return Outcome(chat, versions, told, cost)


def was_gated(story: Row) -> bool:
    return any(rejection["check"] == GATE for rejection in story["rejected"])
