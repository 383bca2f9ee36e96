"""Rulings, in force and undone, and the rest of the audit trail."""

from collections.abc import Collection, Mapping
from datetime import datetime

from psycopg import sql

from conflict.claims import Authority, Claim
from storage.claims import from_row
from storage.database import Connection, Row, one
from storage.named_queries import composed, load

SQL = load("rulings")

REASON_GONE = "(removed with a message that it concerned)"


def decisions_starting_with(connection: Connection, tenant: str, prefix: str, audience: str | None) -> list[Row]:
    """Find decisions by a prefix of their id, each public copy before its overlays. Audience None sees them all."""
    scope = {"tenant": tenant, "prefix": prefix.lower(), "audience": audience}
    return [
        row for row in connection.execute(SQL["decisions_starting_with"], scope) if row["id"].startswith(prefix.lower())
    ]


def claims_with_ids(connection: Connection, tenant: str, ids: Collection[str | None]) -> dict[str, Claim]:
    return {row["id"]: from_row(row) for row in connection.execute(SQL["claims"], {"tenant": tenant, "ids": list(ids)})}


def given_subject(connection: Connection, tenant: str, claim: str) -> str | None:
    """Return the subject that a claim had before a merge moved it, if one did."""
    given: str | None = one(connection.execute(SQL["claims"], {"tenant": tenant, "ids": [claim]}))["given_subject"]
    return given


def repeats_of(connection: Connection, tenant: str, audience: str, claim: Claim) -> list[Claim]:
    scope = {"tenant": tenant, "audience": audience, "claim": claim.id, "since": claim.said_at}
    return [
        from_row(row)
        for row in connection.execute(SQL["repeats"], scope | {"is_hearsay": claim.authority is Authority.HEARSAY})
    ]


def add(connection: Connection, tenant: str, ruling: Mapping[str, object]) -> None:
    row = {"tenant": tenant, **ruling}
    columns, values = (sql.SQL(", ").join(map(part, row)) for part in (sql.Identifier, sql.Placeholder))
    connection.execute(composed(SQL["add"], columns=columns, values=values), row)


def undo(connection: Connection, tenant: str, ruling: int, *, actor: str, reason: str, token: str | None) -> Row:
    signed = {"actor": actor, "reason": reason, "token": token}
    return one(connection.execute(SQL["undo"], {"tenant": tenant, "id": ruling, **signed}))


def audience_of(connection: Connection, tenant: str, ruling: int) -> str:
    return str(one(connection.execute(SQL["audience"], {"tenant": tenant, "id": ruling}))["audience"])


def in_force(connection: Connection, tenant: str, audience: str, subjects: Collection[str]) -> list[Row]:
    return connection.execute(
        SQL["in_force"], {"tenant": tenant, "audience": audience, "subjects": list(subjects)}
    ).fetchall()


def about(connection: Connection, tenant: str, audience: str, subject: str, limit: int | None = None) -> list[Row]:
    """List the whole rows of the rulings on a subject's conflicts and facts, undone ones too, the latest first."""
    scope = {"tenant": tenant, "audience": audience, "subject": subject, "limit": limit}
    return connection.execute(SQL["about"], scope).fetchall()


def last_review(connection: Connection, tenant: str, lesson: str) -> Row | None:
    return connection.execute(SQL["last_review"], {"tenant": tenant, "lesson": lesson}).fetchone()


def last_setting(connection: Connection, tenant: str, key: str) -> Row | None:
    return connection.execute(SQL["last_setting"], {"tenant": tenant, "key": key}).fetchone()


def trail(
    connection: Connection,
    tenant: str,
    audience: str,
    *,
    of: Row | None = None,
    ids: list[int] | None = None,
    limit: int | None = None,
    before: tuple[datetime, int] | None = None,
) -> list[Row]:
    """List all that analysts have changed, or the rulings on one entry of the log, the latest first.

    `before` is the time and id of the last row of the page before.
    """
    entry, (before_at, before_id) = of or {}, before or (None, None)
    if of:
        ids = [of["ruling"]["id"]] if of.get("ruling") else []
    asked = {"subject": entry.get("subject"), "decision": entry.get("id"), "ids": ids}
    page = {"limit": limit, "before_at": before_at, "before_id": before_id}
    # Not prepared, since a plan for all of these filters at once would use no index.
    scope = asked | page | {"tenant": tenant, "audience": audience}
    return connection.execute(SQL["trail"], scope, prepare=False).fetchall()


def cases(connection: Connection, tenant: str, audience: str, limit: int | None = None) -> list[Row]:
    """List the latest rulings in force on conflicts, each with the decision as it stood."""
    return connection.execute(SQL["cases"], {"tenant": tenant, "audience": audience, "limit": limit}).fetchall()


def forget(connection: Connection, tenant: str, gone: Collection[Claim]) -> None:
    """Delete each ruling whose turns are all gone. If only some are, blank its reason, which may quote them."""
    said = {(claim.subject, claim.source) for claim in gone if not claim.relation}
    # A verdict can go while its turn stays, and a split can give a ruled claim to another subject.
    spelled = {(claim.source, claim.value) for claim in gone}

    def is_gone(subject: str, source: str, value: str) -> bool:
        return (subject, source) in said or (source, value) in spelled

    ids = {claim.id for claim in gone}
    scope = {"tenant": tenant, "sources": list({claim.source for claim in gone}), "claims": list(ids)}
    for row in connection.execute(SQL["citing"], scope).fetchall():
        left = [source for source in row["sources"] if not is_gone(row["subject"], source, row["value"])]
        holder_is_gone = is_gone(row["subject"], row["holder_source"], row["holder_value"])
        if holder_is_gone or left != row["sources"] or row["challenger_claim"] in ids:
            narrowed = {"tenant": tenant, "sources": left, "holder_is_gone": holder_is_gone, "gone": REASON_GONE}
            connection.execute(SQL["narrow" if left else "remove"], row | narrowed)


def drop_targets_from(connection: Connection, tenant: str, channel: str) -> None:
    """Stop the values that analysts set in other channels from naming the value of this one that they replaced."""
    connection.execute(SQL["drop_targets_from"], {"tenant": tenant, "channel": channel})
