"""An analyst's word on a conflict or a verdict: store it, and fold again."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from conflict.claims import Claim, Op
from conflict.decisions import Outcome
from conflict.rulings import Action
from conflict.values import can_be_same
from pipeline.fold.refold import refold, store_claims, store_verdict
from pipeline.privacy.redaction.redactor import redact, redact_value
from pipeline.records.limits import MAX_NAME_CHARACTERS, MAX_VALUE_CHARACTERS
from pipeline.text.cleaning import clean
from storage import channels, locks, rulings, tenants, verdicts
from storage.channels import PUBLIC
from storage.database import Connection, Database, Row, now
from storage.reading import Ambiguous, Reader
from storage.rows import SourcedClaim
from storage.verdicts import Pair

ANALYST = "analyst:"
Choice = Literal["accept", "reject", "both", "set", "undo"]


class NoSuchEntry(Exception):
    pass


class BadRuling(Exception):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class RuledMeanwhile(Exception):
    """Another analyst was first, or the entry is no longer what was shown."""


@dataclass(frozen=True)
class Signature:
    actor: str
    reason: str

    @classmethod
    def checked(cls, actor: str, reason: str) -> "Signature":
        return cls(
            _filled("actor", actor, MAX_NAME_CHARACTERS), redact(_filled("reason", reason, MAX_VALUE_CHARACTERS))
        )


def version_of(entry: Row) -> str:
    """A version tag for a log entry, which differs whenever an analyst would decide on other grounds."""
    return f"{entry['outcome']}-{entry['rule']}-{(entry['ruling'] or {}).get('id', 0)}"


def rule(
    database: Database,
    tenant: str,
    audience: str | None,
    decision: str,
    choice: Choice,
    by: Signature,
    *,
    pin: bool = False,
    value: str = "",
    seen: str | None = None,
) -> Row:
    """Rule on a log entry, or undo a ruling, and return the entry as it then stands.

    An audience of None may rule in any. `seen` is the version that the analyst was shown.
    """
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        locks.lock_subjects(connection, tenant, [_found(connection, tenant, audience, decision)[1]["subject"]])
        reader, entry = _found(connection, tenant, audience, decision)
        standing = entry["ruling"]
        is_anothers = standing and choice != "undo" and standing["actor"] != by.actor
        if seen not in (None, version_of(entry)) or (is_anothers and seen is None):
            who = (
                f"{standing['actor']} has ruled on this entry ({standing['action']})"
                if standing
                else "The entry has changed"
            )
            raise RuledMeanwhile(f"{who}, so nothing was changed. To rule otherwise, look again or undo that first.")
        if standing and rulings.audience_of(connection, tenant, standing["id"]) != reader.audience:
            raise BadRuling("action", "The ruling in force is public, so undo it on its public entry.")
        if standing:
            _undo(reader, entry, by if choice == "undo" else replace(by, reason="replaced by another ruling"))
        elif choice == "undo":
            raise BadRuling("action", "No ruling is in force on this entry.")
        if choice != "undo":
            _make(*_found(connection, tenant, audience, entry["id"]), Action(choice), by, pin, value)
        return next(reader.conflicts(id=entry["id"]), entry)


def _found(connection: Connection, tenant: str, audience: str | None, prefix: str) -> tuple[Reader, Row]:
    """Find a log entry and its reader. Public memory comes first, since a ruling there holds for everyone."""
    copies = rulings.decisions_starting_with(connection, tenant, clean(prefix), audience) if prefix else []
    if len({copy["id"] for copy in copies}) > 1:
        raise Ambiguous(f"more than one conflict's id starts with {prefix}; give more of it")
    readers = [Reader(connection, tenant, copy["audience"] or None, copy["audience"]) for copy in copies]
    found = [(reader, entry) for reader in readers for entry in reader.conflicts(id=copies[0]["id"])]
    live = [pair for pair in found if pair[1]["outcome"] != "void"] or found
    if not live:
        raise NoSuchEntry(f"no conflict has the id {prefix}")
    if len(live) > 1 and live[0][0].audience != PUBLIC:
        raise Ambiguous(f"conflict {prefix} is in several private channels; name one")
    if audience and len({entry["holder_claim"] for _, entry in live}) > 1:
        # The reason might speak of the private side, and would be published.
        raise Ambiguous(f"conflict {prefix} is public, with another holder than here; rule on it without the channel")
    return live[0]


def _undo(reader: Reader, entry: Row, by: Signature) -> None:
    connection, tenant = reader.connection, reader.tenant
    undone = rulings.undo(connection, tenant, entry["ruling"]["id"], by.actor, by.reason)
    if undone["action"] == Action.SET:
        set_by_it = rulings.claims_with_ids(connection, tenant, undone["sources"]).values()
        store_claims(connection, tenant, [], None, replacing=set_by_it)
    audiences = channels.private_among(connection, tenant, undone["channels"]) or {PUBLIC}
    refold(connection, tenant, disturbed={(entry["subject"], entry["key"])}, audiences=audiences)


def _make(reader: Reader, entry: Row, action: Action, by: Signature, pin: bool, value: str) -> None:
    connection, tenant = reader.connection, reader.tenant
    if entry["outcome"] == "void":
        raise BadRuling("action", "This entry is void: the fold no longer makes it.")
    both = rulings.claims_with_ids(connection, tenant, [entry["challenger_claim"], entry["holder_claim"]])
    challenger, holder = both[entry["challenger_claim"]], both.get(entry["holder_claim"])
    if action is Action.BOTH and (holder is None or holder.ends or challenger.ends):
        raise BadRuling("action", "Keeping both takes two values, and this entry has one.")
    if action is Action.SET:
        ruled, kept = _analysts_claim(reader, challenger, by, value), challenger
        covered = [ruled]
    else:
        ruled, kept = challenger, holder or challenger
        covered = [challenger, *rulings.repeats_of(connection, tenant, reader.audience, challenger)]
    said_in = [reader.audience, challenger.channel, holder and holder.channel]
    # Those of the repeats too, since the ruling outlasts the challenger while one of them is left.
    said_in += [claim.channel for claim in covered]
    rulings.add(
        connection,
        tenant,
        {"subject": entry["subject"], "decision_id": entry["id"], "action": action.value, "pinned": pin, **vars(by)}
        | {"given_subject": rulings.given_subject(connection, tenant, challenger.id)}
        | {"key": ruled.key, "value": ruled.value, "ends": ruled.ends, "since": ruled.said_at}
        | {"sources": sorted({claim.source for claim in covered}), "challenger_claim": challenger.id}
        | ({"holder_source": kept.source, "holder_value": kept.value} if kept is not ruled else {})
        | {"channels": list(dict.fromkeys(filter(None, said_in)))}
        | _as_it_stood(reader, entry, action, challenger, holder),
    )
    if action is Action.SET:
        store_claims(connection, tenant, [SourcedClaim(claim=ruled)], origin=None)
    refold(connection, tenant, disturbed={(entry["subject"], entry["key"])}, audiences=[reader.audience])


def _analysts_claim(reader: Reader, challenger: Claim, by: Signature, value: str) -> Claim:
    """Make the claim for a value that an analyst sets. It corrects the challenger, if that has a value to correct."""
    return Claim(
        id="",
        subject=rulings.given_subject(reader.connection, reader.tenant, challenger.id) or challenger.subject,
        key=challenger.key,
        value=redact_value(challenger.key, _filled("value", value, MAX_VALUE_CHARACTERS)),
        speaker=ANALYST + by.actor,
        said_at=max(now(reader.connection), challenger.said_at + timedelta(microseconds=1)),
        op=Op.ASSERT if challenger.ends else Op.CORRECT,
        target=None if challenger.ends else challenger.value,
        channel=reader.audience or challenger.channel,
    ).identified("ruling")


def _as_it_stood(reader: Reader, entry: Row, action: Action, challenger: Claim, holder: Claim | None) -> Row:
    had_lost = entry["outcome"] in (Outcome.DISPUTED, Outcome.HELD, Outcome.REJECTED)
    stood = {name: entry[name] for name in ("rule", "outcome", "challenger_weight")}
    stood |= {
        "confidence": challenger.confidence,
        "overturns": action is not (Action.REJECT if had_lost else Action.ACCEPT),
    }
    if holder and entry["holder_weight"]:
        age = max(0, (challenger.said_at - holder.said_at) / timedelta(days=1))
        half_lives = age / tenants.catalogue(reader.connection, reader.tenant).spec(holder.key).half_life_days
        stood |= {"holder_age_days": age, "holder_strength": entry["holder_weight"] * math.exp2(half_lives)}
    return stood


def overrule_verdict(
    database: Database, tenant: str, audience: str, subject: str, verdict: str, by: Signature, *, same: bool, seen: str
) -> None:
    with database.transaction() as connection:
        locks.lock_shared(connection, tenant)
        locks.lock_subjects(connection, tenant, [subject])
        row = next(iter(verdicts.visible_verdicts(connection, tenant, audience, 1, subject, verdict)), None)
        if row is None:
            raise NoSuchEntry("no such pair")
        if seen != str(row["decided_at"]):
            raise RuledMeanwhile(f"{row['decided_by']} has judged this pair meanwhile, so nothing was changed.")
        if same and not can_be_same(row["one"], row["other"]):
            raise BadRuling("action", "Values that differ in a number, a date or a negation are never the same.")
        pair = Pair(subject, row["slot"], row["one"], row["other"])
        store_verdict(connection, tenant, pair, same=same, decided_by=ANALYST + by.actor, reason=by.reason)


def _filled(field: str, text: str, limit: int) -> str:
    text = clean(text).strip()
    if not text or len(text) > limit:
        raise BadRuling(field, f"The {field} must have 1 to {limit:,} characters.")
    return text
