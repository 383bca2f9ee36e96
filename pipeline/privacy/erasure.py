"""Erase a person, a channel or a tenant, and leave tombstones that keep a replay from bringing them back."""

from collections.abc import Collection
from dataclasses import dataclass

from conflict.claims import Claim
from pipeline.privacy.deletion import Cascade, cascading, source_turns, withhold
from pipeline.privacy.echoes import Echoes
from pipeline.privacy.names import UnknownPerson, called_by, ids_called, whole_name, words_in
from pipeline.privacy.refused_text import withhold_refused
from storage import (
    channels,
    claims,
    erasure,
    events,
    indexing,
    locks,
    people,
    previews,
    reading,
    refused,
    statements,
    tombstones,
)
from storage.database import Connection, Database
from storage.reading import Ambiguous
from storage.turns import keys_of


@dataclass(frozen=True, slots=True)
class Erased:
    turns: int
    claims: int


def erase_person(
    database: Database, tenant: str, person: str, *, for_ever: bool = True, granted: Collection[str] | None = None
) -> Erased:
    """Erase the person with this id or name. Unless it is for ever, what they say from now on is recorded.

    Raises UnknownPerson if there is none. That id is blocked all the same, as its turns may be yet to arrive.
    """
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        ids = ids_called(connection, tenant, person, granted)
        if person not in ids:
            # Apart from the erasure, or a name would count as an erased id, and never find its bearer again.
            tombstones.add(connection, tenant, "person", [person], for_ever=for_ever)
            refused.remove_naming(connection, tenant, [person])
        if ids:
            return erase_ids(connection, tenant, ids, for_ever=for_ever)
    raise UnknownPerson(person)


def erase_ids(connection: Connection, tenant: str, ids: list[str], *, for_ever: bool) -> Erased:
    """Erase the person who has these ids. Needs the tenant's exclusive lock."""
    words, echoes, count = _words_for(connection, tenant, ids), Echoes(connection, tenant, ids), 0
    # Named for all the ids, so that a later opt-out of one alone is not lifted with it.
    tombstones.add(connection, tenant, "person", ids, for_ever=for_ever, erasure="\n".join(ids))
    # Each name under its own id, since the ids are separate people from now on, and one may be erased again.
    for id_ in ids:
        events.add_erasure(connection, tenant, id_)
        names = people.all_names(connection, tenant, [id_])
        spellings = {*called_by(names), *map(whole_name, names)}
        tombstones.add(connection, tenant, "name", spellings, for_ever=for_ever, erasure=id_)
    with cascading(connection, tenant) as cascade:
        for gone in claims.concerning(connection, tenant, ids):
            count += _erase_claims(cascade, gone)
            values = [claim.value for claim in gone if claim.subject in ids]
            echoes.add_values(values)
            withhold_refused(connection, tenant, values)
            withhold(connection, tenant, source_turns(claim for claim in gone if claim.speaker not in ids))
        # This covers their expired turns too. It goes first, as it is far quicker than going turn by turn.
        cascade.delete_derived([{"author": id_} for id_ in ids])
        for keys in echoes.find():
            cascade.delete_turns(keys)
        for keys in erasure.turns_by(connection, tenant, ids):
            tombstones.add_for_turns(connection, tenant, "forgotten", keys)
            cascade.delete_turns(keys)
        for rows in erasure.turns_that_may_name(connection, tenant, ids, words):
            withhold(
                connection, tenant, keys_of(row for row in rows if row["mentions"] or words & words_in(row["text"]))
            )
        # Summaries and quotes outlive expired turns, so they are searched themselves.
        for rows in erasure.copies_that_may_name(connection, tenant, words):
            naming = [row for row in rows if words & words_in(row["text"])]
            statements.outdate(connection, tenant, erasure.remove_copies(connection, tenant, naming))
    refused.remove_naming(connection, tenant, [*ids, *words])
    previews.remove_about(connection, tenant, ids)
    erasure.remove_people(connection, tenant, ids)
    return Erased(cascade.turns, count)


def opt_in(database: Database, tenant: str, person: str, granted: Collection[str] | None = None) -> bool:
    """Record the person with this id or name again, under all their ids. Returns False if they had not opted out."""
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        ids = ids_called(connection, tenant, person, granted)
        erasures = tombstones.erasures(connection, tenant, "person", person)
        if not erasures and person not in ids:
            erasures = tombstones.erasures(connection, tenant, "name", whole_name(person))
            present = tombstones.erasures(connection, tenant, "person", ids[0]) if ids else {}
            if len(erasures) > 1 or (ids and erasures.keys() - present.keys()):
                raise Ambiguous(f"more than one person is or was called {person}; give the id")
        # Only their own opt-outs: an id that was once erased with theirs may have opted out since, by itself.
        was_out = tombstones.lift(connection, tenant, person, [each for each, is_out in erasures.items() if is_out])
        if not (was_out or ids or erasures):
            raise UnknownPerson(person)
        return was_out


def erase_channel(database: Database, tenant: str, channel: str) -> Erased:
    """Erase a channel's turns and claims. What is said there from now on is recorded, unless it is excluded."""
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        tombstones.add(connection, tenant, "channel", [channel], for_ever=False)
        return empty_channel(connection, tenant, channel)


def empty_channel(connection: Connection, tenant: str, channel: str) -> Erased:
    """Remove all that was said in a channel, and its name. Needs the tenant's exclusive lock."""
    with cascading(connection, tenant) as cascade:
        said_there = claims.concerning(connection, tenant, [f"channel:{channel}"], channel)
        count = sum(_erase_claims(cascade, gone) for gone in said_there)
        for keys in erasure.turns_in(connection, tenant, channel):
            cascade.delete_turns(keys)
        cascade.delete_derived([{"channel": channel}])
    named = people.named_in(connection, tenant, channel)
    refused.remove_channel(connection, tenant, channel)
    erasure.remove_channel(connection, tenant, channel)
    (audience,) = channels.audiences_of(connection, tenant, [channel])
    people.reword(connection, tenant, named, audience)
    return Erased(cascade.turns, count)


def delete_thread(connection: Connection, tenant: str, channel: str, thread: str) -> None:
    """Delete a thread's replies, with those that have expired or are yet to arrive. Needs the exclusive lock."""
    tombstones.add_for_turns(connection, tenant, "thread", [(channel, thread)])
    refused.remove_channel(connection, tenant, channel, thread)
    with cascading(connection, tenant) as cascade:
        for keys in erasure.turns_in(connection, tenant, channel, thread):
            cascade.delete_turns(keys)
        cascade.delete_derived([{"channel": channel, "thread": thread}])


def erase_tenant(database: Database, tenant: str) -> Erased:
    with database.connection() as connection:
        indexing.retire_hnsw_index(connection, tenant)
    with database.transaction() as connection:
        locks.lock_exclusive(connection, tenant)
        totals = reading.totals(connection, tenant)
        tombstones.add(connection, tenant, "tenant", [tombstones.WHOLE_TENANT], for_ever=False)
        erasure.block_future_records(connection, tenant)
        erasure.remove_tenant(connection, tenant)
    return Erased(totals["turns"], totals["claims"])


def _words_for(connection: Connection, tenant: str, ids: Collection[str]) -> set[str]:
    """Find the words by which others speak of a person. A name that was erased before is known only by its hash."""
    words = called_by(people.all_names(connection, tenant, ids))
    for rows in erasure.texts_since_erasure(connection, tenant, ids):
        words |= tombstones.names_of(connection, tenant, ids, {word for row in rows for word in words_in(row["text"])})
    return words


def _erase_claims(cascade: Cascade, gone: list[Claim]) -> int:
    # By id too, since a claim may be dated after the erasure.
    tombstones.add(cascade.connection, cascade.tenant, "claim", [claim.id for claim in gone], for_ever=True)
    cascade.delete_claims(gone)
    return len(gone)
