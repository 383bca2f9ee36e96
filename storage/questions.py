"""The questions that episodes left open, and the later turns that answer them.

An answer is a row of `summaries` with no text, so the rule of sources holds for it: only a reader of both turns sees
it, and it goes when either does.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from conflict.claims import content_id
from storage import channels, sources
from storage.database import Connection
from storage.named_queries import as_json, composed, fragments, load
from storage.reading import Reader
from storage.rows import Turn

SQL = load("questions")
_NEAR, _OPEN = (composed(SQL[name], **fragments(SQL, "described")).as_bytes() for name in ("near", "still_open"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    channel: str
    turn_id: str
    thread: str | None
    author: str
    author_name: str
    asked_at: datetime
    text: str
    next_turn_id: str | None = None
    """The first later turn that another person wrote in the same place."""
    told_in: str | None = None
    told_until: datetime | None = None
    """The thread and the end of its episode, whose writer has judged the turns up to there."""


def seek_again(connection: Connection, tenant: str, reach: timedelta) -> None:
    """Queue the windows that follow a new episode's questions. Needs the tenant's exclusive lock."""
    connection.execute(SQL["seek_again"], {"tenant": tenant, "reach": reach})


def take_windows(connection: Connection, tenant: str, limit: int) -> list[int]:
    """Take the oldest windows in which answers are yet to be sought. They count as done if the transaction commits."""
    return [row["id"] for row in connection.execute(SQL["take_windows"], {"tenant": tenant, "limit": limit})]


def near(connection: Connection, tenant: str, turns: Sequence[Turn], reach: timedelta) -> list[Question]:
    """List the questions, of every audience, that were asked within reach of these turns or that they reply to."""
    parents = list({parent for turn in turns for parent in (turn.reply_to, turn.thread) if parent})
    scope = {"tenant": tenant, "since": turns[0].ts - reach, "until": turns[-1].ts, "parents": parents}
    return [Question(**row) for row in connection.execute(_NEAR, scope)]


def still_open(reader: Reader, episodes: Collection[str]) -> list[Question]:
    """List what is open in some episodes. Pass only ids that the reader's own query has found."""
    scope = {"tenant": reader.tenant, "audience": reader.audience, "ids": list(episodes)}
    return [Question(**row) for row in reader.connection.execute(_OPEN, scope)]


def add_answers(connection: Connection, tenant: str, answered: Sequence[tuple[Question, Turn]]) -> None:
    """Store answers, each under its private channel if it has one. No reader could see one that has two."""
    named = {each.channel for pair in answered for each in pair}
    private, rows = channels.private_among(connection, tenant, named) if named else set(), []
    for question, turn in answered:
        hidden = {question.channel, turn.channel} & private
        if len(hidden) < 2:
            channel = next(iter(hidden), question.channel)
            asking = Turn(
                channel=question.channel,
                id=question.turn_id,
                thread=question.thread,
                author=question.author,
                ts=question.asked_at,
                text=question.text,
            )
            rows.append(
                {
                    "id": content_id("answer", question.channel, question.turn_id, turn.channel, turn.id),
                    "channel": channel,
                    "question_channel": question.channel,
                    "question_id": question.turn_id,
                    "ts": turn.ts,
                    "sources": sources.listed([asking, turn], channel),
                }
            )
    connection.execute(SQL["add_answers"], {"tenant": tenant, "rows": as_json(rows)})
