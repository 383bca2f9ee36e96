"""What goes into extraction, and what comes out."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, timedelta
from functools import cached_property
from typing import Annotated

from pydantic import Field

from pipeline.privacy.wording import request_in
from pipeline.text.quotes import without_pasted
from pipeline.text.zones import zone_named
from pipeline.zones import Zone
from storage.rows import Rejection, SourcedClaim, Turn
from storage.statements import NewStatement

SHORT_ANSWER_BYTES = 80
QUESTION_REACH_TURNS = 5
QUESTION_REACH = timedelta(hours=3)

# A subject straight after the word makes a clause and no question: "which I sold", "what we need".
_UNMARKED_QUESTION = re.compile(
    r"(?:^|[.,!:] )(?:@?\w+ ){0,2}?(?:(?:what|which|where|who)(?:'?s)?(?! (?:i|we|he|she|they)\b)"
    r"|how (?:do|did|many|long|about)"
    r"|when(?:'?s| is| do| are)|any(?:one|body)|any \w+|(?:do|did|are|have|r) (?:you|u|y'?all)) \w",
    re.IGNORECASE,
)


def _no_history(_: Turn) -> Sequence[Turn]:
    return ()


def _own_zone(turn: Turn) -> Zone:
    return Zone(zone_named(turn.timezone or "") or UTC)


@dataclass(frozen=True)
class WindowText:
    turns: Sequence[Turn]
    """The window's own turns, in order, from one channel."""
    context: Sequence[Turn]
    """Earlier turns and reply parents: read, but never evidence."""
    people: Mapping[str, str]
    """User id to name, for the members whose names might occur."""
    instructions: str = ""
    """The tenant's own additions to the prompt."""
    history: Callable[[Turn], Sequence[Turn]] = _no_history
    """What a turn's author wrote before it, newest first, wherever this window's audience could read it."""
    zone: Callable[[Turn], Zone] = _own_zone
    id: int = 0

    @cached_property
    def shown(self) -> tuple[Turn, ...]:
        """Every turn in reading order. A proposal cites a turn by its place here, counting from 1."""
        return (*self.context, *self.turns)

    def name_of_author(self, turn: Turn) -> str:
        return turn.author_name or self.people.get(turn.author) or turn.author

    def without_context(self) -> "WindowText":
        return replace(self, context=(), history=_no_history)

    def before(self, turn: Turn) -> tuple[Turn, ...]:
        shown = self.shown
        return shown[: shown.index(turn)]

    def own_before(self, turn: Turn) -> list[Turn]:
        """The author's earlier turns, newest first."""
        nearby = [other for other in reversed(self.before(turn)) if other.author == turn.author]
        known = {(other.channel, other.id): other for other in (*nearby, *self.history(turn))}
        return sorted(known.values(), key=lambda other: other.ts, reverse=True)

    def answered_by(self, turn: Turn) -> Turn | None:
        """The turn that this one replies to, or else the question that it follows, or else the one just before it."""
        earlier = [other for other in self.before(turn) if other.channel == turn.channel]
        if turn.reply_to is not None:
            return next((other for other in earlier if other.id == turn.reply_to), None)
        for other in reversed(earlier[-QUESTION_REACH_TURNS:]):
            if other.author == turn.author or (turn.ts - other.ts > QUESTION_REACH and other.id != turn.thread):
                break
            if is_question(other):
                return other
        return earlier[-1] if earlier else None

    def question_for(self, turn: Turn) -> Turn | None:
        answered = self.answered_by(turn)
        return answered if answered and answered.author != turn.author and is_question(answered) else None


@dataclass(frozen=True)
class Extraction:
    claims: list[SourcedClaim]
    rejections: list[Rejection]
    statements: list[NewStatement] = field(default_factory=list)
    recalled: Annotated[Sequence[Turn], Field(exclude=True)] = ()
    """The turns from outside the window and its context that the model was shown for it."""


def is_evidence(turn: Turn) -> bool:
    """Whether a turn may give claims. "Forget that I live in Lisbon" must not be read as saying so."""
    return turn.role == "user" and bool(turn.text.strip()) and request_in(turn.text, turn.mentions) is None


def is_short_answer(turn: Turn) -> bool:
    """Whether a turn is so short that it may need the question before it."""
    return len(without_pasted(turn.text).strip().encode()) <= SHORT_ANSWER_BYTES


def is_question(turn: Turn) -> bool:
    """Whether a turn asks something. A person may leave out the mark, but a bot's statement must not count."""
    marked = re.search(r"[?？؟](?!\w)|[？؟]", turn.text)
    return bool(marked or (turn.role == "user" and _UNMARKED_QUESTION.search(turn.text[:200])))
