"""Write a pack of windows as numbered lines for a model, and sort its answer back into the windows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pipeline.extract.gate import worth_reading
from pipeline.extract.proposal import Proposal, Reading
from pipeline.extract.referents import earlier_turn_meant
from pipeline.extract.window_text import WindowText
from pipeline.models.llm import BadReply
from pipeline.models.prompting import as_literal
from storage.rows import Turn

RECALLED_CHARACTERS = 200
CONTEXT_CHARACTERS = 400
"""A longer turn is shown as context by its start, which has its topic, and its end, which has any question."""


@dataclass(frozen=True)
class Part:
    """A window that is worth a call."""

    place: int
    window: WindowText
    recalled: Sequence[Turn]


class Transcript:
    """Each window is a part of its own. A turn that several have as context is written once, and then by number."""

    def __init__(self, pack: Sequence[WindowText]) -> None:
        self._size = len(pack)
        self.parts = [
            Part(place, window, _recalled(wanted, window))
            for place, window in enumerate(pack)
            if (wanted := worth_reading(window))
        ]
        self._numbers: dict[tuple[str, str], int] = {}
        self._lines: list[tuple[Part, int]] = []
        """For each numbered line, its part and its number in that window."""
        self.text = "\n\n".join(map(self._write, self.parts))

    @property
    def shown(self) -> tuple[Turn, ...]:
        return tuple(turn for part in self.parts for turn in (*part.window.shown, *part.recalled))

    def readings(self, proposals: Iterable[Proposal], changes: Iterable[int]) -> list[Reading]:
        """Give each window of the pack what the model said of its lines, by the window's own numbers."""
        recalled = {part.place: part.recalled for part in self.parts}
        readings = [Reading([], {}, recalled.get(place, ())) for place in range(self._size)]
        for proposal in proposals:
            part, number = self._line(proposal.turn)
            readings[part.place].proposals.append(proposal.model_copy(update={"turn": number}))
        for part, number in (self._line(each) for each in changes if 0 < each <= len(self._lines)):
            readings[part.place].changes[number] = None
        return readings

    def _line(self, number: int) -> tuple[Part, int]:
        if 0 < number <= len(self._lines):
            return self._lines[number - 1]
        if len(self.parts) > 1:
            raise BadReply("the reply cites a turn that was not shown")
        return self.parts[0], number

    def _write(self, part: Part) -> str:
        window, first = part.window, len(part.window.context)
        above = [self._numbers.get((turn.channel, turn.id)) for turn in window.context]
        new = [(own, turn) for own, turn in enumerate(window.shown, 1) if own > first or not above[own - 1]]
        start = len(self._lines) + 1
        self._lines += ((part, own) for own, _ in new)
        self._numbers |= {(turn.channel, turn.id): number for number, (_, turn) in enumerate(new, start)}
        lines = [self._turn(turn, window, is_context=own <= first) for own, turn in new]
        earlier = [
            f"earlier {as_literal(turn.author_name or turn.author)}: {as_literal(turn.text[-RECALLED_CHARACTERS:])}"
            for turn in part.recalled
        ]
        heading = " ".join(["Context:", *(str(number) for number in above if number)])
        context = [heading, *earlier, *lines[: -len(window.turns)]] if first or earlier else []
        return "\n".join([*context, "Turns:", *lines[-len(window.turns) :]])

    def _turn(self, turn: Turn, window: WindowText, *, is_context: bool) -> str:
        name = window.name_of_author(turn)
        bot = "" if turn.role == "user" else " (bot)"
        is_reply = turn.reply_to and any(other.id == turn.reply_to for other in window.shown)
        parent = f" (re {self._numbers[turn.channel, turn.reply_to or '']})" if is_reply else ""
        text, half = turn.text, CONTEXT_CHARACTERS // 2
        if is_context and len(text) > CONTEXT_CHARACTERS:
            text = f"{text[:half]} … {text[-half:]}"
        return f"{self._numbers[turn.channel, turn.id]} {as_literal(name)}{bot}{parent}: {as_literal(text)}"


def _recalled(wanted: Sequence[Turn], window: WindowText) -> list[Turn]:
    meant = dict.fromkeys(filter(None, (earlier_turn_meant(turn, window) for turn in wanted)))
    return [turn for turn in meant if turn not in window.shown]
