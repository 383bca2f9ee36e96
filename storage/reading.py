"""What readers are told. Each sees public memory, and that of the one private channel it speaks in."""

import re
from collections.abc import Collection, Generator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from conflict.catalogue import key_name
from conflict.decay import decayed
from conflict.facts import Standing, status_at
from conflict.importance import importance
from storage import conflict_log, merges, queue, tenants
from storage.channels import PUBLIC, may_see
from storage.database import Connection, Row, now, one
from storage.named_queries import load, spread

SQL = load("reading")

Rows = Generator[Row, None, None]
"""A stream of rows. Close it before the connection is used again."""

FactPlace = tuple[str, str, datetime, datetime, str]
TurnPlace = tuple[datetime, str, int, str]

_WRITTEN_AS_A_NAME = re.compile(r"[@#].*|[^\d:]*(?:[A-Z][a-z]| |[^\0-\x7f])[^\d:]*")


class Ambiguous(Exception):
    """A name or a shortened id fits more than one thing."""


class UnknownName(Exception):
    """Nothing that the reader may see has this name."""


@dataclass(frozen=True)
class Reader:
    connection: Connection
    tenant: str
    channel: str | None
    audience: str
    granted: tuple[str, ...] | None = ()
    """Further private channels, which count only for the conflict log and the names in its filters. None is all."""

    @classmethod
    def for_all_audiences(cls, connection: Connection, tenant: str, granted: Collection[str] | None = None) -> "Reader":
        """Make a reader of the public conflict log together with those of the granted channels."""
        return cls(connection, tenant, None, PUBLIC, None if granted is None else tuple(granted))

    @classmethod
    def for_channel(
        cls, connection: Connection, tenant: str, channel: str | None, granted: Collection[str] | None = None
    ) -> "Reader":
        """Make the reader of a channel, given by id or name. A private one outside `granted` counts as unknown."""
        if channel is None:
            return cls(connection, tenant, None, PUBLIC)
        scope = {"tenant": tenant, "id": channel, "name": channel.removeprefix("#"), "granted": _listed(granted)}
        rows = connection.execute(SQL["channels_called"], scope)
        audiences = {row["id"]: row["audience"] for row in rows if row["is_granted"]}
        channel = _the_one_meant(channel, list(audiences))
        return cls(connection, tenant, channel, audiences.get(channel, PUBLIC))

    def subject_called(self, name: str | None, *, must_be_known: bool = False) -> str | None:
        """Return the subject with this id or name.

        An unknown name is refused. An unknown id is not, since bots ask about members who have yet to say anything.
        """
        if name is None:
            return None
        found = self.rows("subjects_called", id=name, name=name.removeprefix("@"))
        subjects = {row["id"]: row["subject"] for row in found}
        person = self.person_with_id(name)
        if not subjects and person == name and (must_be_known or _WRITTEN_AS_A_NAME.fullmatch(name)):
            raise UnknownName(f"nobody here has the name or id {name}")
        return subjects.get(name) or _the_one_meant(person, sorted(set(subjects.values())))

    def person_with_id(self, id_: str) -> str:
        return merges.person_of(self.connection, self.tenant, id_)

    def turns(
        self,
        turn_id: str | None = None,
        *,
        thread: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        after: TurnPlace | None = None,
        limit: int | None = None,
    ) -> Rows:
        """Stream the turns of the reader's channel, or those of every public one. A thread includes its root."""
        page = spread("after", after, 4) | {"limit": limit}
        return self._stream("turns", channel=self.channel, id=turn_id, thread=thread, since=since, until=until, **page)

    def facts(
        self,
        *,
        subject: str | None = None,
        subjects: Collection[str] | None = None,
        key: str | None = None,
        holding: Collection[str] = (),
        ids: list[str] | None = None,
        as_of: datetime | None = None,
        known_at: datetime | None = None,
        history: bool = False,
        upcoming: bool = False,
        after: FactPlace | None = None,
        limit: int | None = None,
    ) -> Rows:
        """Stream the facts that hold at `as_of`, or every version. Status and weight are worked out on reading.

        `holding` narrows them cheaply: a value in ASCII must contain each of these lower-case strings.
        """
        at = as_of or known_at or now(self.connection)
        catalogue = tenants.catalogue(self.connection, self.tenant)
        about = [subject] if subject is not None else None if subjects is None else list(subjects)
        asked = {
            "subjects": about,
            "key": key and catalogue.canonical(key_name(key)),
            "ids": ids,
            "holding": list(holding),
            "limit": limit,
            **spread("after", after, 5),
        }
        for row in self._stream("facts", **asked, at=at, known_at=known_at, history=history, upcoming=upcoming):
            row["status"] = status_at(Standing(row.pop("standing")), row["valid_from"], row["valid_to"], at).value
            row["weight"] = round(decayed(row["strength"], row["confirmed_at"], row["half_life_days"], at), 6)
            row["importance"] = importance(catalogue.spec(row["key"]), len(row["sources"]))
            yield row

    def facts_of(self, subjects: Collection[str]) -> dict[str, list[Row]]:
        """Return each subject's current and upcoming facts."""
        found: dict[str, list[Row]] = {subject: [] for subject in subjects}
        for fact in self.facts(subjects=subjects, upcoming=True):
            found[fact["subject"]].append(fact)
        return found

    def conflicts(self, **asked: Any) -> Rows:
        """Stream the conflict log, oldest first. It takes the fields of `conflict_log.Filter`."""
        return conflict_log.entries(self.connection, self.tenant, self.audience, conflict_log.Filter(**asked))

    def channel_called(self, name: str) -> str | None:
        """Return a channel's id, if this reader may see it."""
        found = self.rows("channels_called", id=name, name=name.removeprefix("#"))
        visible = [row["id"] for row in found if may_see(self.audience, row["audience"]) or row["is_granted"]]
        return _the_one_meant(name, visible) if visible else None

    def channel_labels(self, ids: Collection[str]) -> dict[str, str]:
        """Say what to call each of these channels that the reader may see."""
        return {row["id"]: row["label"] for row in self.rows("channel_labels", ids=list(ids))}

    def rows(self, query: str, **parameters: object) -> list[Row]:
        return self.connection.execute(SQL[query], self._scope | parameters).fetchall()

    def _stream(self, query: str, **parameters: object) -> Rows:
        yield from self.connection.cursor().stream(SQL[query], self._scope | parameters, size=500)

    @property
    def _scope(self) -> dict[str, object]:
        return {"tenant": self.tenant, "audience": self.audience, "granted": _listed(self.granted)}


def place_of_fact(fact: Row) -> FactPlace:
    """Say where a fact stands in the order of `Reader.facts`."""
    start = fact["valid_from"] or datetime.min.replace(tzinfo=UTC)
    return fact["subject"], fact["slot"], start, fact["confirmed_at"], fact["id"]


def place_of_turn(turn: Row) -> TurnPlace:
    return turn["ts"], turn["channel"], len(turn["id"]), turn["id"]


def turns_in_other_languages(connection: Connection, tenants: Collection[str]) -> int:
    """Count the turns that the embedded model skipped because of their language."""
    return int(one(connection.execute(SQL["turns_in_other_languages"], {"tenants": list(tenants)}))["count"])


def totals(connection: Connection, tenant: str) -> Row:
    """Count a tenant's turns, claims, facts, conflicts and tokens over every audience."""
    backlog = queue.backlog(connection, [tenant])
    counts = one(connection.execute(SQL["totals"], {"tenant": tenant}))
    return {"turns": counts.pop("turns"), "pending": backlog.pending, "parked": backlog.parked, **counts}


def parked_turns(connection: Connection, tenant: str, limit: int) -> list[Row]:
    return connection.execute(SQL["parked_turns"], {"tenant": tenant, "limit": limit}).fetchall()


def _listed(granted: Collection[str] | None) -> list[str] | None:
    return None if granted is None else list(granted)


def _the_one_meant(given: str, ids: list[str]) -> str:
    """Choose the id that a name stands for. An exact id wins, and an unknown name is returned as it is."""
    if given in ids or not ids:
        return given
    if len(ids) > 1:
        raise Ambiguous(f"{given} fits more than one id ({', '.join(ids[:5])}); give the id")
    return ids[0]
