"""Claims. A stored claim never changes: re-extraction retires it, and deleting its turn deletes it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, fields

from conflict.claims import Claim, Op
from storage.database import Connection, Row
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


def add(connection: Connection, tenant: str, claims: Sequence[SourcedClaim], origin: Origin | None) -> list[Claim]:
    """Returns those that were not already in force. Ready-made claims have no origin."""
    by_id = {each.claim.id: each for each in claims}
    rows = [
        {name: getattr(each.claim, name) for name in _CLAIM_FIELDS}
        | {"quote": each.quote, "entailment": each.entailment}
        | ({"context_channel": each.context.channel, "context_turn_id": each.context.id} if each.context else {})
        for each in by_id.values()
    ]
    scope = {"tenant": tenant, "extractor": origin and origin.extractor, "version": origin and origin.schema_version}
    return [by_id[row["id"]].claim for row in connection.execute(SQL["add"], scope | {"rows": as_json(rows)})]


def extracted_from(connection: Connection, tenant: str, turns: Collection[TurnKey]) -> list[Claim]:
    return [_claim(row) for row in connection.execute(SQL["extracted_from"], keyed(tenant, turns))]


def turns_resting_on(connection: Connection, tenant: str, turns: Collection[TurnKey]) -> list[TurnKey]:
    """The turns with a claim that needed one of these as its context."""
    return [(row["channel"], row["turn_id"]) for row in connection.execute(SQL["resting_on"], keyed(tenant, turns))]


def retire(connection: Connection, tenant: str, claims: Collection[Claim]) -> None:
    if claims:
        connection.execute(SQL["retire"], {"tenant": tenant, "ids": [claim.id for claim in claims]})


def delete_sourced_from(connection: Connection, tenant: str, turns: Collection[TurnKey]) -> list[Claim]:
    """The fact versions and decisions that spell their values go with them, recorded history included."""
    return [_claim(row) for row in connection.execute(SQL["delete_sourced_from"], keyed(tenant, turns))]


def delete_borrowing_from(connection: Connection, tenant: str, channels: Collection[str]) -> list[Claim]:
    """The claims of other channels that took their wording from a turn in one of these."""
    rows = connection.execute(SQL["delete_borrowing_from"], {"tenant": tenant, "channels": list(channels)})
    return [_claim(row) for row in rows]


def in_force(connection: Connection, tenant: str, keys: Collection[SubjectKey]) -> Iterator[tuple[Claim, str]]:
    """Each claim with its audience."""
    scope = {"tenant": tenant, "subjects": [subject for subject, _ in keys], "keys": [key for _, key in keys]}
    for row in connection.execute(SQL["in_force"], scope):
        yield _claim(row), row["audience"]


def keys_in_channels(connection: Connection, tenant: str, channels: Collection[str]) -> set[SubjectKey]:
    rows = connection.execute(SQL["keys_in_channels"], {"tenant": tenant, "channels": list(channels)})
    return {(row["subject"], row["key"]) for row in rows}


def keys_of(connection: Connection, tenant: str, subjects: Collection[str] | None = None) -> set[SubjectKey]:
    """Every key with a claim or a stored fold, for some subjects or for all."""
    rows = connection.execute(
        SQL["keys_of"], {"tenant": tenant, "subjects": None if subjects is None else list(subjects)}
    )
    return {(row["subject"], row["key"]) for row in rows}


def _claim(row: Row) -> Claim:
    row["op"] = Op(row["op"])
    return Claim(**{name: row[name] for name in _CLAIM_FIELDS})
