"""Claims. A stored claim never changes: re-extraction retires it, and deleting its turn deletes it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

from conflict.claims import Claim, Op, Relation
from storage import sources
from storage.database import Connection, Row, in_batches
from storage.named_queries import as_json, load
from storage.rows import SourcedClaim
from storage.turns import TurnKey, keyed

SQL = load("claims")

SubjectKey = tuple[str, str]
_CLAIM_FIELDS = [field.name for field in fields(Claim)]


@dataclass(frozen=True, slots=True)
class Origin:
    extractor: str
    schema_version: int


def add(
    connection: Connection,
    tenant: str,
    claims: Sequence[SourcedClaim],
    origin: Origin | None,
    persons: Mapping[str, str],
) -> list[Claim]:
    """Store claims and return those not already in force. `persons` maps merged ids."""
    rows = {each.claim.id: _as_row(each, persons) for each in claims}
    scope = {"tenant": tenant, "extractor": origin and origin.extractor, "version": origin and origin.schema_version}
    added = connection.execute(SQL["add"], scope | {"rows": as_json(list(rows.values()))})
    return [from_row(rows[row["id"]]) for row in added]


def _as_row(sourced: SourcedClaim, persons: Mapping[str, str]) -> Row:
    row = {name: getattr(sourced.claim, name) for name in _CLAIM_FIELDS}
    row |= {"quote": sourced.quote, "token": sourced.token, "source_turns": sources.of_claim(sourced)}
    for role in ("subject", "speaker"):
        if row[role] in persons:
            row |= {role: persons[row[role]], f"given_{role}": row[role]}
    return row


def extracted_from(connection: Connection, tenant: str, turns: Collection[TurnKey]) -> list[Claim]:
    return [from_row(row) for row in connection.execute(SQL["extracted_from"], keyed(tenant, turns))]


def resting_on(
    connection: Connection, tenant: str, patterns: Collection[sources.Source], *, elsewhere: bool = False
) -> Iterator[list[Claim]]:
    """Stream the claims with a source that fits a pattern, in batches."""
    return _as_claims(sources.claims(connection, tenant, patterns, elsewhere=elsewhere))


def concerning(
    connection: Connection, tenant: str, subjects: Collection[str], channel: str | None = None
) -> Iterator[list[Claim]]:
    """Stream every claim that is by or about these subjects, or was made in the channel, in batches."""
    scope = {"tenant": tenant, "subjects": list(subjects), "channel": channel}
    return _as_claims(in_batches(connection, SQL["concerning"], scope))


def _as_claims(batches: Iterator[list[Row]]) -> Iterator[list[Claim]]:
    return ([from_row(row) for row in rows] for rows in batches)


def retire(connection: Connection, tenant: str, claims: Collection[Claim]) -> None:
    if claims:
        connection.execute(SQL["retire"], {"tenant": tenant, "ids": [claim.id for claim in claims]})


def delete(connection: Connection, tenant: str, claims: Collection[Claim]) -> None:
    """Delete claims, with the facts, past versions and decisions that spell their values."""
    connection.execute(SQL["delete"], {"tenant": tenant, "ids": [claim.id for claim in claims]})


def drop_quotes(connection: Connection, tenant: str, turns: Collection[TurnKey]) -> list[tuple[str, datetime]]:
    """Drop the quotes of these turns' claims, and of the verdicts on them, which may belong to another channel.

    Returns the subject and time of each claim that had one.
    """
    keys = set(turns)
    unquoted: list[Row] = []
    for resting in resting_on(connection, tenant, sources.patterns_of(keys)):
        ids = [claim.id for claim in resting if claim.relation or (claim.channel, claim.turn_id) in keys]
        unquoted += connection.execute(SQL["drop_quotes"], {"tenant": tenant, "ids": ids})
    return [(row["subject"], row["said_at"]) for row in unquoted]


def ever_made(connection: Connection, tenant: str, subject: str, keys: Collection[str]) -> list[Claim]:
    """List a subject's claims on these keys, from every audience and including retired ones."""
    rows = connection.execute(SQL["ever_made"], {"tenant": tenant, "subject": subject, "keys": list(keys)})
    return [from_row(row) for row in rows]


def own_word(connection: Connection, tenant: str, person: str, keys: Collection[str], until: datetime) -> list[Claim]:
    """List what a person had said of themselves on these keys by a time, in every audience, even if it is retired."""
    scope = {"tenant": tenant, "person": person, "keys": list(keys), "until": until}
    return [from_row(row) for row in connection.execute(SQL["own_word"], scope)]


def in_force(connection: Connection, tenant: str, keys: Collection[SubjectKey]) -> Iterator[tuple[Claim, str]]:
    """Yield the claims on these keys that are not retired, each with its audience."""
    scope = {"tenant": tenant, "subjects": [subject for subject, _ in keys], "keys": [key for _, key in keys]}
    for row in connection.execute(SQL["in_force"], scope):
        yield from_row(row), row["audience"]


def spellings(connection: Connection, tenant: str, subjects: Collection[str]) -> list[Row]:
    """List the keys, values and targets in these subjects' claims, and whether a public claim has them."""
    return connection.execute(SQL["spellings"], {"tenant": tenant, "subjects": list(subjects)}).fetchall()


def subjects_in_channels(connection: Connection, tenant: str, channels: Collection[str]) -> set[str]:
    rows = connection.execute(SQL["subjects_in_channels"], {"tenant": tenant, "channels": list(channels)})
    return {row["subject"] for row in rows}


def keys_of(connection: Connection, tenant: str, subjects: Collection[str] | None = None) -> set[SubjectKey]:
    """Find every key with a claim or a stored fold, for some subjects or for all."""
    rows = connection.execute(
        SQL["keys_of"], {"tenant": tenant, "subjects": None if subjects is None else list(subjects)}
    )
    return {(row["subject"], row["key"]) for row in rows}


def from_row(row: Row) -> Claim:
    row["op"], row["relation"] = Op(row["op"]), row["relation"] and Relation(row["relation"])
    return Claim(**{name: row[name] for name in _CLAIM_FIELDS})
