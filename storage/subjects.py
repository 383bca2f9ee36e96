"""The people, projects, teams and channels that a reader has facts about."""

from collections.abc import Sequence

from conflict.claims import CHANNEL_SUBJECT, SHARED_SUBJECT_PREFIXES
from storage.database import Row
from storage.named_queries import load
from storage.reading import Reader

SQL = load("subjects")

MATCHES_READ = 2000


def suggestions(reader: Reader, text: str, limit: int = 20) -> list[Row]:
    """Find subjects by the beginnings of words in their name, in any case and with or without accents, or of their id.

    A row has `subject` and `subject_name`, and what tells namesakes apart: `keys`, and the channels `seen_in`.
    """
    if not (text := text.strip().lstrip("@#")[:200]):
        return []
    spellings = {text, text.lower(), text.upper(), text.title()}
    prefixes = [start + each for start in ("", *SHARED_SUBJECT_PREFIXES) for each in spellings]
    return _described(reader, _ids(reader, "resembling", text=text, prefixes=prefixes, read=MATCHES_READ, limit=limit))


def listed(reader: Reader, limit: int, start: str = "") -> list[Row]:
    """List subjects from the one with the id `start` on: the people with a name by name, and then the rest by id."""
    name = _rows(reader, "described", subjects=[start])[0]["subject_name"] if start else ""
    found = [] if name is None else _ids(reader, "named", name=name, id=start, limit=limit)
    if len(found) < limit:
        found += _ids(reader, "unnamed", id=start if name is None else "", limit=limit - len(found))
    return _described(reader, found)


def described(reader: Reader, subject: str) -> Row | None:
    """Describe a subject as `suggestions` does, if the reader has any fact about it."""
    return next((row for row in _described(reader, [subject]) if row["keys"]), None)


def with_slot(reader: Reader, slot: str, start: str, limit: int) -> list[str]:
    """List the subjects that have facts in a slot, in order of their ids from `start` on."""
    return _ids(reader, "with_slot", slot=slot, start=start, limit=limit)


def with_channel_names(reader: Reader, rows: Sequence[Row]) -> list[Row]:
    """Give each row whose subject is a channel that channel's name as its `subject_name`."""
    ids = {
        row["subject"].removeprefix(CHANNEL_SUBJECT)
        for row in rows
        if (row["subject"] or "").startswith(CHANNEL_SUBJECT)
    }
    labels = {CHANNEL_SUBJECT + id_: label for id_, label in reader.channel_labels(ids).items()} if ids else {}
    return [row | {"subject_name": labels.get(row["subject"], row["subject_name"])} for row in rows]


def _described(reader: Reader, subjects: list[str]) -> list[Row]:
    return with_channel_names(reader, _rows(reader, "described", subjects=subjects))


def _ids(reader: Reader, query: str, **parameters: object) -> list[str]:
    return [row["subject"] for row in _rows(reader, query, **parameters)]


def _rows(reader: Reader, query: str, **parameters: object) -> list[Row]:
    scope = {"tenant": reader.tenant, "audience": reader.audience}
    return reader.connection.execute(SQL[query], scope | parameters).fetchall()
