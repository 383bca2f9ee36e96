"""Records that came through Celery and could not be stored. Their sender gets no answer, so they are kept here.

One whose task named no valid tenant may be anyone's. It is listed with every tenant, and any tenant's erasure or
expiry can reach it.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass

from storage.database import Connection, Row, in_batches, one
from storage.named_queries import load

SQL = load("refused")
NO_TENANT = ""
BY_A_BOT = "\nbot"
"""A term of a bot's record. No id or word has a line break."""


@dataclass(frozen=True, slots=True)
class Refused:
    id: bytes
    channel: str | None
    turn: str | None
    thread: str | None
    terms: list[str]
    record: str | None
    cause: str
    backfill: bool
    answers: str | None = None
    """The turn to which it replies, if it is a bot's."""


def add(connection: Connection, tenant: str, refused: Refused) -> None:
    """Keep a record, unless a turn's tombstone blocks it. Hold the tenant's lock, so that no erasure overtakes it."""
    replying = [_reply_term(refused.channel, refused.answers)] if refused.answers else []
    connection.execute(SQL["add"], asdict(refused) | {"tenant": tenant, "terms": refused.terms + replying})


def having(connection: Connection, tenant: str, terms: Collection[str]) -> Iterator[list[Row]]:
    return in_batches(connection, SQL["having"], {"tenant": tenant, "terms": list(terms)})


def drop_text(connection: Connection, tenant: str, rows: Sequence[Row], cause: str) -> None:
    """Keep these rows without their records, so that the same record is not kept when it comes again."""
    connection.execute(SQL["drop_text"], {"tenant": tenant, "ids": [row["id"] for row in rows], "cause": cause})


def set_cause(connection: Connection, tenant: str, id_: bytes, cause: str) -> None:
    connection.execute(SQL["set_cause"], {"tenant": tenant, "id": id_, "cause": cause})


def listed(connection: Connection, tenant: str) -> list[Row]:
    return connection.execute(SQL["listed"], {"tenant": tenant}).fetchall()


def count(connection: Connection, tenant: str | None = None) -> int:
    """Count a tenant's, or else all."""
    return int(one(connection.execute(SQL["count"], {"tenant": tenant}))["count"])


def remove(connection: Connection, tenant: str, rows: Sequence[Row]) -> int:
    """Remove these listed rows, and return how many were still there."""
    scope = {"tenant": tenant, "ids": [row["id"] for row in rows], "times": [row["refused_at"] for row in rows]}
    return connection.execute(SQL["remove"], scope).rowcount


def remove_naming(connection: Connection, tenant: str, terms: Collection[str]) -> None:
    connection.execute(SQL["remove_naming"], {"tenant": tenant, "terms": list(terms)})


def remove_channel(connection: Connection, tenant: str, channel: str, thread: str | None = None) -> None:
    connection.execute(SQL["remove_channel"], {"tenant": tenant, "channel": channel, "thread": thread})


def remove_turns(connection: Connection, tenant: str, keys: Collection[tuple[str, str]]) -> None:
    scope = {"tenant": tenant, "channels": [channel for channel, _ in keys], "ids": [id_ for _, id_ in keys]}
    connection.execute(SQL["remove_turns"], scope)


def remove_replies(connection: Connection, tenant: str, keys: Collection[tuple[str, str]]) -> None:
    """Remove bots' replies to these turns."""
    remove_naming(connection, tenant, [_reply_term(*key) for key in keys])


def expire(connection: Connection, tenant: str, days: int) -> None:
    connection.execute(SQL["expire"], {"tenant": tenant, "days": days})


def _reply_term(channel: str | None, turn: str) -> str:
    return f"{channel}\n{turn}"
