"""An analyst's word on a fact, which need never have been in a conflict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from conflict.claims import Claim, Op
from conflict.rulings import Action
from pipeline.fold.refold import refold, store_claims
from pipeline.read.fact_rulings import rulings_on, version_of_fact, with_rulings
from pipeline.review.rulings import (
    REPLACED,
    BadRuling,
    NoSuchEntry,
    Signature,
    analysts_claim,
    is_sent_again,
    refusal,
    undo,
)
from pipeline.text.cleaning import clean
from storage import locks, rulings, versions
from storage.channels import PUBLIC
from storage.database import Connection, Database, Row
from storage.reading import Ambiguous, Reader
from storage.rows import SourcedClaim
from storage.versions import Versions

Amendment = Literal["wrong", "ended", "set", "confirm", "undo"]


def amend(
    database: Database,
    tenant: str,
    audience: str | None,
    fact: str,
    choice: Amendment,
    by: Signature,
    *,
    pin: bool = False,
    value: str = "",
    seen: str | None = None,
) -> Row:
    """Rule on a fact, or undo that, and return the fact as it then stands, with its slot's `versions`.

    An audience of None may rule in any. A fact that a private channel sees just as everyone does is amended for
    everyone, and any other only in that channel. `seen` is the version tag that the analyst was shown.
    """
    if value and choice != "set":
        raise BadRuling("value", "Only set takes a value.")
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        locks.lock_subjects(connection, tenant, [_found(connection, tenant, audience, fact)[1]["subject"]])
        reader, copy = _found(connection, tenant, audience, fact)
        viewer = replace(reader, audience=audience or reader.audience)
        shown, said = _version(viewer, copy)
        related = rulings_on(rulings.about(connection, tenant, viewer.audience, copy["subject"]), copy["id"], said)
        made = [each for each in related if each["kind"] == "fact"]
        if shown is None and not made:
            raise NoSuchEntry(f"no fact here has the id {fact}")
        standing = [each for each in made if not each["undone_at"]]
        if seen is not None and (shown is None or seen != version_of_fact(viewer, shown)):
            if not is_sent_again(made, choice, by, pin=pin, value=value):
                raise refusal("fact", next(iter(standing), None), by)
        elif choice == "undo":
            _undo_latest(reader, standing, by)
        else:
            for each in _replaced(reader, standing, said, Action(choice)):
                if seen is None and each["actor"] != by.actor:
                    raise refusal("fact", each, by)
                undo(reader, each["id"], replace(by, reason=REPLACED))
            _make(reader, copy, Action(choice), by, pin, value)
        return _as_it_stands(viewer, copy, shown or made[0])


def _found(connection: Connection, tenant: str, audience: str | None, prefix: str) -> tuple[Reader, Row]:
    """Find a fact, and the reader for whom it is amended."""
    copies = versions.copies(connection, tenant, clean(prefix), audience) if prefix else []
    if not copies:
        raise NoSuchEntry(f"no fact has the id {prefix}")
    if len({copy["id"] for copy in copies}) > 1:
        raise Ambiguous(f"more than one fact's id starts with {prefix}; give more of it")
    audiences = {copy["audience"] for copy in copies if copy["is_live"] == copies[0]["is_live"]}
    if audience is None and PUBLIC not in audiences and len(audiences) > 1:
        raise Ambiguous(f"fact {prefix} is in several private channels; name one")
    own = audience if audience and audience in audiences else min(audiences)
    return Reader(connection, tenant, own or None, own), copies[0]


def _version(reader: Reader, copy: Row) -> tuple[Row | None, list[Claim]]:
    """Read a fact with its claims, if it is still there."""
    found = list(reader.facts(ids=[copy["id"]], history=True))
    said = Versions(reader.connection, reader.tenant, reader.audience, copy["subject"]).evidence(found)
    return next(iter(found), None), said.get(copy["id"], [])


def _undo_latest(reader: Reader, standing: Sequence[Row], by: Signature) -> None:
    if not standing:
        raise BadRuling("action", "No amendment is in force on this fact. Undo a ruling on a conflict at its entry.")
    if standing[0]["audience"] == PUBLIC != reader.audience:
        raise BadRuling("action", "The amendment in force is public, so undo it without the channel.")
    undo(reader, standing[0]["id"], by)


def _replaced(reader: Reader, standing: Sequence[Row], said: Sequence[Claim], action: Action) -> list[Row]:
    """Pick the amendments that a new one replaces. One by which the fact came to hold stays under it."""
    own = {claim.id for claim in said}
    return [
        each
        for each in standing
        if each["audience"] == reader.audience
        and not (each["action"] == Action.SET and own.issuperset(each["sources"]))
        and not (each["action"] == Action.CONFIRM and action is Action.ENDED)
    ]


def _make(reader: Reader, copy: Row, action: Action, by: Signature, pin: bool, value: str) -> None:
    connection, tenant = reader.connection, reader.tenant
    fact, said = _version(reader, copy)
    if fact is None or not said:
        raise BadRuling("action", "This version is no longer there. Amend the one that has taken its place.")
    if action is Action.ENDED and fact["status"] in ("past", "corrected"):
        raise BadRuling("action", f"This fact is {fact['status']} already, so there is nothing to end.")
    last = said[-1]
    covered = [_correction(reader, fact, last, by, value)] if action is Action.SET else said
    rulings.add(
        connection,
        tenant,
        {"kind": "fact", "fact_id": fact["id"], "action": action.value, "pinned": pin, **vars(by)}
        | {"subject": fact["subject"], "given_subject": rulings.given_subject(connection, tenant, last.id)}
        | {"key": last.key, "value": covered[0].value, "since": covered[-1].said_at}
        | {"sources": sorted({claim.source for claim in covered})}
        | ({"holder_source": last.source, "holder_value": last.value} if action is Action.SET else {})
        | {"channels": list(dict.fromkeys(filter(None, [reader.audience, *(claim.channel for claim in said[::-1])])))},
    )
    if action is Action.SET:
        store_claims(connection, tenant, [SourcedClaim(claim=covered[0])], origin=None)
    refold(connection, tenant, disturbed={(fact["subject"], fact["key"])}, audiences=[reader.audience])


def _correction(reader: Reader, fact: Row, last: Claim, by: Signature, value: str) -> Claim:
    """Make the claim that takes a version's place. It follows the version's last claim, so it finds no other spell."""
    where = reader.connection, reader.tenant
    ended_by = Versions(*where, reader.audience, fact["subject"]).stored([fact["id"]])[fact["id"]]["ended_by"]
    # A retraction names the old value, and so would not end the new one.
    is_retracted = any(claim.op is Op.RETRACT for claim in rulings.claims_with_ids(*where, [ended_by]).values())
    claim = analysts_claim(reader, last, by, value)
    return replace(claim, valid_to=fact["valid_to"] if is_retracted else None).identified("ruling")


def _as_it_stands(reader: Reader, copy: Row, known: Row) -> Row:
    """Describe the amended fact. One that is no version any more, as after undoing its `set`, has the status void."""
    facts = list(reader.facts(subject=copy["subject"], history=True))
    slots = {each["slot"] for each in facts if each["key"] == known["key"]}
    in_slot = [each for each in facts if each["slot"] in slots]
    if fact := next((each for each in in_slot if each["id"] == copy["id"]), None):
        return with_rulings(reader, fact) | {"versions": in_slot}
    gone = {"id": copy["id"], "subject": copy["subject"], "key": known["key"], "value": known["value"]}
    return gone | {"status": "void", "versions": in_slot}
