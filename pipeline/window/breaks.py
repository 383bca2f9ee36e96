"""Where a conversation breaks into windows."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pipeline.text.cues import sounds_like_correction, sounds_like_preference
from pipeline.text.tokens import BYTES_PER_TOKEN
from storage.turns import TurnKey
from storage.windows import Cut, UncutTurn

# A window shorter than this costs more in calls than a cut by topic gains.
LEAST_TOPIC_TURNS = 8
OPENING_CHARACTERS = 400
REPLY_TIME = timedelta(minutes=2)
"""A bot's turn that names no parent is a reply if it follows a person's this closely."""


@dataclass(frozen=True)
class BreakPolicy:
    silence: timedelta = timedelta(minutes=10)
    max_turns: int = 30
    max_tokens: int = 2000
    max_age: timedelta = timedelta(hours=1)
    settling: timedelta = timedelta(seconds=5)
    """How long a backfill's last turns wait for the next batch."""


def cut(
    turns: Sequence[UncutTurn], policy: BreakPolicy, topic_starts: Container[TurnKey] = ()
) -> tuple[list[Cut], list[UncutTurn]]:
    """Cut one conversation's turns by their own times. Returns the closed windows and the open rest."""
    cuts: list[Cut] = []
    rest: list[UncutTurn] = []
    size = 0
    for turn in turns:
        drifted = len(rest) >= LEAST_TOPIC_TURNS and (turn.channel, turn.id) in topic_starts
        if rest and (reason := _break_before(turn, rest, size, policy) or ("topic" if drifted else None)):
            cuts.append(Cut(rest, reason))
            rest, size = [], 0
        rest.append(turn)
        size += turn.size
        if reason := _break_after(rest, policy):
            cuts.append(Cut(rest, reason))
            rest, size = [], 0
    return cuts, rest


def closing(rest: Sequence[UncutTurn], policy: BreakPolicy) -> tuple[datetime, str]:
    """Say when an open window will have waited long enough for another turn, and why."""
    received = [turn.received_at for turn in rest]
    # Its own time may be as late as a date can be.
    quiet_from = min(rest[-1].ts, max(received))
    silent = min(max(received) + policy.silence, max(max(received) + policy.settling, quiet_from + policy.silence))
    return min((silent, "silence"), (min(received) + policy.max_age, "age"), key=lambda each: each[0])


def closes_at_once(text: str) -> bool:
    """Whether a person's turn sounds like a correction or a preference."""
    opening = text[:OPENING_CHARACTERS]
    return sounds_like_correction(opening) or sounds_like_preference(opening)


def _break_before(turn: UncutTurn, rest: Sequence[UncutTurn], size: int, policy: BreakPolicy) -> str | None:
    if turn.ts - rest[-1].ts >= policy.silence:
        return "silence"
    if turn.ts - rest[0].ts >= policy.max_age:
        return "age"
    return "token_cap" if size + turn.size > policy.max_tokens * BYTES_PER_TOKEN else None


def _break_after(rest: Sequence[UncutTurn], policy: BreakPolicy) -> str | None:
    turn = rest[-1]
    if turn.ends_thread:
        return "thread_end"
    if turn.role == "user" and sounds_like_correction(turn.opening):
        return "correction"
    if turn.role == "user" and sounds_like_preference(turn.opening):
        return "preference"
    if turn.is_answered_in_thread or _is_live_reply(turn, rest[:-1]):
        return "reply"
    return "turn_cap" if len(rest) >= policy.max_turns else None


def _is_live_reply(turn: UncutTurn, earlier: Sequence[UncutTurn]) -> bool:
    """Whether a bot has just answered one of these turns. Nobody waits for a backfill, and a feed answers nobody."""
    if not (turn.live and turn.role == "assistant"):
        return False
    if turn.reply_to:
        return any(each.id == turn.reply_to and each.role == "user" for each in earlier)
    last = next((each for each in reversed(earlier) if each.role in ("user", "assistant")), None)
    return last is not None and last.role == "user" and turn.ts - last.ts <= REPLY_TIME
