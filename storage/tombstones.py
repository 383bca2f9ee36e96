"""What must not be recorded: all that was deleted, erased or forgotten, and excluded channels."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from conflict.values import normal
from storage import refused
from storage.database import Connection
from storage.named_queries import load
from storage.turns import TurnKey, keyed

SQL = load("tombstones")

Kind = Literal["person", "name", "channel", "tenant", "claim", "fact"]
TurnKind = Literal["turn", "expired", "forgotten", "thread"]
"""schema.sql says what each kind blocks."""
WHOLE_TENANT = ""


@dataclass(frozen=True, slots=True)
class Tombstones:
    until: Mapping[tuple[str, str], datetime | None]
    """By kind and id: what was said up to then is blocked. None is for ever."""

    def blocks(self, said_at: datetime, kind: Kind, ids: Iterable[str]) -> bool:
        ends = (self.until[kind, id_] for id_ in ids if (kind, id_) in self.until)
        return any(until is None or said_at <= until for until in ends)

    def allows(self, said_at: datetime, channel: str | None, *people: str) -> bool:
        return not self.until or not (
            self.blocks(said_at, "tenant", [WHOLE_TENANT])
            or self.blocks(said_at, "channel", [channel or ""])
            or self.blocks(said_at, "person", people)
        )

    def is_opted_out(self, person: str) -> bool:
        return ("person", person) in self.until and self.until["person", person] is None

    def excludes(self, channel: str | None) -> bool:
        return ("excluded", channel or "") in self.until

    @property
    def has_names(self) -> bool:
        """Whether the tenant has any tombstone on a name, so that a text's words are worth looking up."""
        return ("any name", "") in self.until


def fact(subject: str, key: str, value: str = "", speaker: str | None = None) -> str:
    """Return the id under which one value of a person's key is blocked, or all its values, from anyone or a speaker."""
    return f"{subject}\n{key}\n{normal(value)}" + (f"\n{speaker}" if speaker else "")


def among(connection: Connection, tenant: str, ids: Mapping[Kind, Collection[str]]) -> Tombstones:
    """Load the tombstones on these ids and on the tenant. Hold the tenant's lock, so that no erasure overtakes it."""
    asked = {"tenant": [WHOLE_TENANT], **ids}
    scope = {
        "tenant": tenant,
        "kinds": [kind for kind, of_kind in asked.items() for _ in of_kind],
        "ids": [id_ for of_kind in asked.values() for id_ in of_kind],
        "channels": list(ids.get("channel", ())),
    }
    rows = connection.execute(SQL["among"], scope, prepare=True)
    return Tombstones({(row["kind"], row["id"]): row["until"] for row in rows})


def people_in_any_tenant(connection: Connection, ids: Collection[str]) -> Tombstones:
    """Load the tombstones that any tenant has on people with these ids."""
    rows = connection.execute(SQL["people_in_any_tenant"], {"ids": list(ids)})
    return Tombstones({("person", row["id"]): row["until"] for row in rows})


def add(
    connection: Connection, tenant: str, kind: Kind, ids: Collection[str], *, for_ever: bool, erasure: str | None = None
) -> None:
    """Block what these ids have said until now, or for ever. A tombstone that is for ever stays so.

    `erasure` is the person whose ids are lifted together, or the id that had these names. The tombstones that an
    earlier erasure left on its names are renewed, as the names themselves are gone.
    """
    scope = {"tenant": tenant, "kind": kind, "ids": sorted(set(ids)), "for_ever": for_ever, "erasure": erasure}
    connection.execute(SQL["add"], scope)
    if kind == "name":
        connection.execute(SQL["renew_names"], scope)


def add_for_facts(connection: Connection, tenant: str, ids: Collection[str], until: datetime | None) -> None:
    """Block what was said of these facts up to a time, or else until now."""
    connection.execute(SQL["add_for_facts"], {"tenant": tenant, "ids": sorted(set(ids)), "until": until})


def add_for_turns(connection: Connection, tenant: str, kind: TurnKind, keys: Collection[TurnKey]) -> None:
    if keys:
        connection.execute(SQL["add_for_turns"], keyed(tenant, keys) | {"kind": kind})
        if kind == "forgotten":
            # It blocks bots' replies too, and these have yet to be stored.
            refused.remove_replies(connection, tenant, keys)


def erasures(connection: Connection, tenant: str, kind: Kind, id_: str) -> dict[bytes, bool]:
    """Find the erasures of people with this id or name, each with whether it keeps them opted out."""
    rows = connection.execute(SQL["erasures"], {"tenant": tenant, "kind": kind, "id": id_})
    return {row["erasure"]: row["is_opt_out"] for row in rows}


def names_of(connection: Connection, tenant: str, people: Collection[str], words: Collection[str]) -> set[str]:
    """Find which of these words were the names of these people when they were erased."""
    scope = {"tenant": tenant, "people": list(people), "words": list(words)}
    return {row["word"] for row in connection.execute(SQL["names_of"], scope)}


def lift(connection: Connection, tenant: str, person: str, of_erasures: Collection[bytes]) -> bool:
    """Record an id, and all that these erasures blocked, from now on. False if nothing was blocked."""
    scope = {"tenant": tenant, "person": person, "erasures": list(of_erasures)}
    was_blocked = connection.execute(SQL["lift"], scope).rowcount > 0
    connection.execute(SQL["lift_names"], scope)
    return was_blocked
