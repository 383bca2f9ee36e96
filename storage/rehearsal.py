"""A table that lasts one transaction and sorts a dry run's turns, so that the file's size costs no memory."""

from collections.abc import Iterable, Iterator

from storage.database import Connection
from storage.named_queries import as_json, load
from storage.rows import Turn
from storage.turns import Incoming, TurnKey

SQL = load("rehearsal")

FETCHED_AT_ONCE = 200


def begin(connection: Connection) -> None:
    connection.execute(SQL["create"])


def add(connection: Connection, tenant: str, turns: Iterable[Incoming], deleted: Iterable[TurnKey]) -> None:
    with connection.cursor().copy(SQL["copy"]) as copy:
        for turn in turns:
            place = (tenant, False, turn.channel, turn.id, turn.thread or "")
            said = (turn.author, turn.author_name, turn.role, turn.ts, turn.text, turn.reply_to, turn.timezone)
            mentions = as_json(turn.mentions) if turn.mentions else None
            copy.write_row((*place, *said, mentions, turn.edited_ts, turn.ends_thread))
    with connection.cursor().copy(SQL["copy_deletions"]) as copy:
        for key in deleted:
            copy.write_row((tenant, True, *key))


def unread(connection: Connection, tenant: str) -> Iterator[tuple[Turn, bool]]:
    """Each turn that an import would give to the model, and whether it ends its thread, by conversation and time."""
    connection.execute(SQL["analyze"])
    with connection.cursor("unread") as cursor:
        cursor.itersize = FETCHED_AT_ONCE
        for row in cursor.execute(SQL["unread"], {"tenant": tenant}):
            ends_thread = row.pop("ends_thread")
            yield Turn(**row), ends_thread
