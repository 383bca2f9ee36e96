"""Episodes and lessons as a reader is shown them: with what has changed since, and only the questions still open."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from conflict.claims import CHANNEL_SUBJECT
from pipeline.read.profiles import VALUE_CHARACTERS
from pipeline.text.cleaning import one_line
from pipeline.text.remarks import shortened, topic_words
from pipeline.text.words import holds_value
from storage import summaries
from storage.database import Row, now
from storage.reading import Reader

NOTE = "[No longer true:"


class EmptySpan(ValueError):
    pass


def summaries_by_id(reader: Reader, ids: Sequence[str], at: datetime, known_at: datetime | None) -> dict[str, Row]:
    """Load the episodes and approved lessons with these ids, if the reader may see them."""
    rows = summaries.visible(reader, ids=list(ids), at=at, known_at=known_at) if ids else []
    return {row["id"]: row for row in marked(reader, rows, at, known_at) if row["review"] == "approved"}


def episodes_in(
    reader: Reader, since: datetime | None = None, until: datetime | None = None, **page: object
) -> list[Row]:
    """List the episodes with a turn in a span, the latest first. It takes `after` and `limit`. Raises EmptySpan."""
    check_span(since, until)
    rows = summaries.visible(reader, kind="episode", since=since, until=until, **page)
    return marked(reader, rows, now(reader.connection), None)


def check_span(since: datetime | None, until: datetime | None) -> None:
    if since and until and until < since:
        raise EmptySpan("until is earlier than since")


def marked(reader: Reader, rows: Sequence[Row], at: datetime, known_at: datetime | None) -> list[Row]:
    """Open each text with a note of its facts that no longer hold. The note leads, so that no cut can lose it."""
    cited = [[(each["channel"], each["id"]) for each in row["sources"] if row["kind"] == "episode"] for row in rows]
    by_turn = defaultdict(list)
    for fact in summaries.replaced_facts(reader, {key for keys in cited for key in keys}, at, known_at):
        by_turn[fact["channel"], fact["turn_id"]].append(fact)
    return [
        row | {"text": with_note(row["text"], [fact for key in keys for fact in by_turn[key]])}
        for row, keys in zip(rows, cited, strict=True)
    ]


def with_note(text: str, replaced: Sequence[Row]) -> str:
    """Open a text with those of the replaced facts that it speaks of."""
    notes = dict.fromkeys(
        _worded(fact)
        for fact in replaced
        # A model may have put a long value in other words.
        if topic_words(fact["value"]) & topic_words(text) or holds_value(text, fact["value"])
    )
    return f"{NOTE} {'; '.join(notes)}.] {text}" if notes else text


def _worded(fact: Row) -> str:
    about = "" if fact["subject"].startswith(CHANNEL_SUBJECT) else f"{fact['subject']}, "
    return one_line(f"{about}{fact['key'].replace('_', ' ')}: {shortened(fact['value'], VALUE_CHARACTERS)}")
