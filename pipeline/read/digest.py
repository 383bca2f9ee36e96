"""What happened in a span of time, what was decided, and what is still open.

It has the night's episodes, and quotes the turns that none of them covers, so it needs no consolidation first.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from conflict.claims import CHANNEL_SUBJECT
from pipeline.read.conversation import PAUSE, Conversation, speaker
from pipeline.read.episodes import check_span, marked
from pipeline.read.excerpts import excerpt
from pipeline.read.local_dates import with_local_ts
from pipeline.read.profiles import fact_sentence
from pipeline.read.questions import answers
from pipeline.text.cleaning import one_line
from pipeline.text.remarks import says_yes_or_no, topic_words
from pipeline.text.tokens import count_tokens
from storage import channels, conversations, questions, summaries
from storage.database import Row, now
from storage.questions import Question
from storage.reading import Reader
from storage.rows import Turn

TOKENS = 3000
HAPPENED, DECIDED, OPEN = "What happened", "Decided", "Still open"
# The most that each section may take. What the first two leave goes to the last.
SHARES = {DECIDED: 0.2, OPEN: 0.2, HAPPENED: 1.0}
MOST_EPISODES, MOST_TURNS, MOST_EXCERPTS = 500, 2000, 60
CUT = "This digest is cut short. A shorter span shows more."
NOTHING = "Nothing to tell is on record for this span."


@dataclass(frozen=True, slots=True)
class Digest:
    text: str
    sources: list[dict[str, str]]
    cut: bool
    """Whether something was left out for want of room."""


def digest(reader: Reader, since: datetime, until: datetime | None = None) -> Digest:
    """Write the digest of what was said from `since` to `until`, or to now. Raises EmptySpan."""
    check_span(since, until)
    at = now(reader.connection)
    until = until or max(at, since)
    episodes = summaries.visible(reader, kind="episode", since=since, until=until, within=True, limit=MOST_EPISODES)
    said = conversations.in_span(reader, since, until, MOST_TURNS, latest=True)
    told = {(each["channel"], each["id"]) for row in episodes for each in row["sources"]}
    untold = _stretches([turn for turn in said.turns if (turn.channel, turn.id) not in told])
    quoted = list(_quoted(reader, untold[-MOST_EXCERPTS:]))

    asked = questions.still_open(reader, [row["id"] for row in episodes if row["open_questions"]])
    asked += [question for row in quoted for question in row["questions"]]
    later = conversations.in_span(reader, until, at, MOST_TURNS, latest=False).turns if asked and until < at else []
    answered = {(each.channel, each.turn_id) for each, _ in answers(asked, [*said.turns, *later])}
    still_open = {key: each for each in asked if (key := (each.channel, each.turn_id)) not in answered}

    happened = [row | {"ts": row["last_ts"]} for row in marked(reader, [*episodes, *quoted], at, None)]
    sections = {HAPPENED: happened, DECIDED: _decided(reader, since, until), OPEN: _open(reader, still_open.values())}
    is_cut = len(episodes) == MOST_EPISODES or said.count == MOST_TURNS or len(untold) > MOST_EXCERPTS
    return _packed(reader, sections, is_cut=is_cut)


def _stretches(turns: Sequence[Turn]) -> list[list[Turn]]:
    """Group turns into threads, and a channel's at its pauses. The latest comes last, and pure chatter is left out."""
    roots = {(turn.channel, turn.thread) for turn in turns}
    found: list[list[Turn]] = []
    for turn in sorted((turn for turn in turns if (turn.channel, turn.id) not in roots), key=_place):
        last = found[-1][-1] if found else None
        if not last or _place(last) != _place(turn) or (not turn.thread and turn.ts - last.ts >= PAUSE):
            found.append([])
        found[-1].append(turn)
    return sorted((each for each in found if any(map(_may_tell, each))), key=lambda each: each[-1].ts)


def _place(turn: Turn) -> tuple[str, str]:
    return turn.channel, turn.thread or ""


def _may_tell(turn: Turn) -> bool:
    return bool(turn.thread or (turn.role == "user" and (topic_words(turn.text) or says_yes_or_no(turn.text))))


def _quoted(reader: Reader, stretches: Sequence[Sequence[Turn]]) -> Iterator[Row]:
    for turns in stretches:
        if told := excerpt(Conversation.of(reader.connection, reader.tenant, turns, ()), of_one_turn=True):
            yield {
                "kind": "episode",
                "text": told.text,
                "importance": told.importance,
                "last_ts": turns[-1].ts,
                "sources": [{"channel": turn.channel, "id": turn.id} for turn in told.turns],
                "questions": [
                    Question(
                        channel=turn.channel,
                        turn_id=turn.id,
                        thread=turn.thread,
                        author=turn.author,
                        author_name=speaker(turn),
                        asked_at=turn.ts,
                        text=told.open_questions[turn.id],
                    )
                    for turn in told.turns
                    if turn.id in told.open_questions
                ],
            }


def _decided(reader: Reader, since: datetime, until: datetime) -> list[Row]:
    facts = [
        fact | {"kind": "fact", "ts": said_at[0]}
        for fact in reader.facts(key="decision", history=True)
        if fact["status"] in ("current", "upcoming", "past")
        if (said_at := [at for at in (fact["confirmed_at"], fact["valid_from"]) if at and since <= at <= until])
    ]
    return [fact | {"text": f"On {fact['ts']:%Y-%m-%d}: {_decision(fact)}"} for fact in with_local_ts(reader, facts)]


def _decision(fact: Row) -> str:
    about = "" if fact["subject"].startswith(CHANNEL_SUBJECT) else f"{fact['subject_name'] or fact['subject']}, "
    sentence = about + fact_sentence(fact | {"status": "current", "valid_to": None}).removeprefix("decision: ")
    return f"[No longer true.] {sentence}" if fact["status"] == "past" else sentence


def _open(reader: Reader, asked: Iterable[Question]) -> list[Row]:
    rows = [
        {"kind": "question", "ts": each.asked_at, "importance": 1, "asked": each}
        | {"sources": [{"channel": each.channel, "id": each.turn_id}]}
        for each in asked
    ]
    return [
        row | {"text": f"On {row['ts']:%Y-%m-%d}, {row['asked'].author_name} asked: {row['asked'].text}"}
        for row in with_local_ts(reader, rows)
    ]


def _packed(reader: Reader, sections: dict[str, list[Row]], *, is_cut: bool) -> Digest:
    """Keep the most important of each section that fit, and show them in the order of time."""
    names = {row["id"]: row["name"] or row["id"] for row in channels.of_tenant(reader.connection, reader.tenant)}
    room = TOKENS - count_tokens("\n\n".join([*SHARES, CUT])) - 3 * len(SHARES)
    kept: dict[str, list[Row]] = {name: [] for name in sections}
    for name, share in SHARES.items():
        allowed = min(room, int(share * TOKENS))
        for row in sorted(sections[name], key=lambda row: (row["importance"], row["ts"]), reverse=True):
            where = "".join(f"#{names[each['channel']]}: " for each in row["sources"][:1])
            line = one_line(f"- {where}{row['text']}")
            if (cost := count_tokens(f"\n{line}")) <= allowed:
                kept[name].append(row | {"line": line})
                allowed, room = allowed - cost, room - cost
            else:
                is_cut = True
    shown = {name: sorted(rows, key=lambda row: row["ts"]) for name, rows in kept.items() if rows}
    blocks = ["\n".join([f"{name}:", *(row["line"] for row in rows)]) for name, rows in shown.items()]
    sources = {
        (each["channel"], each["id"]): each for rows in shown.values() for row in rows for each in row["sources"]
    }
    return Digest("\n\n".join([*blocks, *[CUT] * is_cut]) or NOTHING, list(sources.values()), is_cut)
