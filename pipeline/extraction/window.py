"""What goes into extraction, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from storage.rows import Rejection, SourcedClaim, Turn


@dataclass(frozen=True)
class WindowText:
    turns: Sequence[Turn]
    """In order, from one channel."""
    context: Sequence[Turn]
    """Earlier turns and reply parents: read, but never evidence."""
    people: Mapping[str, str]
    """User id to name, for the members whose names might occur."""

    @property
    def shown(self) -> tuple[Turn, ...]:
        """Every turn in reading order. A proposal cites a turn by its place here, counting from 1."""
        return (*self.context, *self.turns)

    def before(self, turn: Turn) -> tuple[Turn, ...]:
        shown = self.shown
        return shown[: shown.index(turn)]

    def answered_by(self, turn: Turn) -> Turn | None:
        """The turn that this one replies to, or else the one just before it."""
        earlier = self.before(turn)
        if turn.reply_to is not None:
            earlier = tuple(other for other in earlier if other.id == turn.reply_to)
        return earlier[-1] if earlier else None


@dataclass(frozen=True)
class Extraction:
    claims: list[SourcedClaim]
    rejections: list[Rejection]


def is_evidence(turn: Turn) -> bool:
    return turn.role == "user" and bool(turn.text.strip())


def is_question(turn: Turn) -> bool:
    return any(mark in turn.text for mark in "?？؟")
