"""The names that people go by. A name is known only to the readers of a channel in which it was used."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from storage import changes
from storage.channels import PUBLIC, may_see
from storage.database import Connection, Row, one
from storage.named_queries import as_json, load

SQL = load("people")


@dataclass(slots=True)
class Person:
    id: str
    channel: str
    name: str
    named_at: datetime | None
    """None for someone who has only been mentioned."""
    is_bot: bool


def update(connection: Connection, tenant: str, people: Collection[Person]) -> None:
    if people:
        connection.execute(SQL["update"], {"tenant": tenant, "rows": as_json(list(people))}, prepare=True)


def called(connection: Connection, tenant: str, reader: str, words: Collection[str]) -> dict[str, str]:
    """Map id to name for everyone whose name starts with one of these lower-case words."""
    rows = connection.execute(SQL["called"], {"tenant": tenant, "reader": reader, "words": list(words)})
    return {row["id"]: row["name"] for row in rows}


def going_by(connection: Connection, tenant: str, reader: str, words: Collection[str]) -> dict[str, str]:
    """Map id to name for everyone who has said that they are called by one of these lower-case words."""
    rows = connection.execute(SQL["going_by"], {"tenant": tenant, "reader": reader, "words": list(words)})
    return {row["subject"]: row["value"] for row in rows}


def names(connection: Connection, tenant: str, reader: str, ids: Collection[str]) -> dict[str, str]:
    rows = connection.execute(SQL["names"], {"tenant": tenant, "reader": reader, "ids": list(ids)})
    return {row["id"]: row["name"] for row in rows}


def all_names(connection: Connection, tenant: str, ids: Collection[str]) -> list[str]:
    """List these people's names in every channel."""
    return [row["name"] for row in connection.execute(SQL["all_names"], {"tenant": tenant, "ids": list(ids)})]


def bearing(connection: Connection, tenant: str, name: str, granted: Collection[str] | None) -> list[str]:
    """Find the people who have this name in a public or granted channel."""
    scope = {"tenant": tenant, "name": name, "granted": None if granted is None else list(granted)}
    return [row["person"] for row in connection.execute(SQL["bearing"], scope)]


def bearers(connection: Connection, tenant: str, names: Collection[str]) -> list[Row]:
    """List each `person` who has one of these names, with the name as `given` and an `audience` that knows it."""
    return connection.execute(SQL["bearers"], {"tenant": tenant, "names": list(names)}).fetchall()


def is_known(connection: Connection, tenant: str, id_: str) -> bool:
    """Say whether anything is stored by or about this id, for any audience."""
    return bool(one(connection.execute(SQL["is_known"], {"tenant": tenant, "id": id_}))["is_known"])


def named_in(connection: Connection, tenant: str, channel: str) -> list[str]:
    return [row["id"] for row in connection.execute(SQL["named_in"], {"tenant": tenant, "channel": channel})]


def reword(connection: Connection, tenant: str, ids: Collection[str], audience: str = PUBLIC) -> None:
    """Bring passages, profiles and replicas up to date after the names that an audience may know have changed."""
    if ids:
        scope = {"tenant": tenant, "ids": list(ids)}
        connection.execute(SQL["drop_misnamed_passages"], scope)
        folds = connection.execute(SQL["reword"], scope).fetchall()
        told = [(row["subject"], row["audience"]) for row in folds if may_see(row["audience"], audience)]
        changes.note(connection, tenant, told)
