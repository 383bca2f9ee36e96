"""An analyst's word on a conflict or a verdict: store it, and fold again."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from conflict.claims import Claim, Op, source_of
from conflict.decisions import Outcome
from conflict.rulings import Action
from conflict.values import can_be_same, normal
from pipeline.fold.refold import refold, store_claims, store_verdict
from pipeline.privacy.redaction.redactor import redact, redact_value
from pipeline.records.limits import MAX_NAME_CHARACTERS, MAX_VALUE_CHARACTERS
from pipeline.text.cleaning import clean
from storage import channels, claims, locks, rulings, tenants, verdicts
from storage.channels import PUBLIC, may_see
from storage.database import Connection, Database, Row, now
from storage.reading import Ambiguous, Reader
from storage.rows import SourcedClaim
from storage.verdicts import Pair

ANALYST = "analyst:"
UNNAMED = "command line"
REPLACED = "replaced by another ruling"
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
    token: str | None = None
    """The id of the token that it came with. A command has none."""

    @classmethod
    def checked(cls, actor: str, reason: str, token: str | None = None) -> "Signature":
        actor, reason = _filled("actor", actor, MAX_NAME_CHARACTERS), _filled("reason", reason, MAX_VALUE_CHARACTERS)
        return cls(actor, redact(reason), token)

    @classmethod
    def of_command(cls, actor: str | None, reason: str) -> "Signature":
        """Sign a command that needs neither a name nor a reason."""
        signed = cls.checked(actor or UNNAMED, reason.strip() or "none")
        return signed if reason.strip() else replace(signed, reason="")

    def made(self, ruling: Row) -> bool:
        return (ruling["actor"], ruling["reason"], ruling["token"]) == (self.actor, self.reason, self.token)

    def undid(self, ruling: Row) -> bool:
        return (ruling["undone_by"], ruling["undo_reason"], ruling["undo_token"]) == (
            self.actor,
            self.reason,
            self.token,
        )


def version_of(entry: Row) -> str:
    """Return an entry's version tag, which differs once the entry, its slot's facts or a ruling on them has changed."""
    return str(entry["version"])


def is_sent_again(made: Iterable[Row], choice: str, by: Signature, *, pin: bool, value: str) -> bool:
    """Say whether the last thing that happened to these rulings is this very request, as when a form is sent twice."""
    last = max(made, key=lambda each: (each["undone_at"] or each["ruled_at"], each["id"]), default=None)
    if last is None or last["undone_at"]:
        return last is not None and choice == "undo" and by.undid(last)
    is_same_value = choice != "set" or normal(last["value"]) == normal(redact_value(last["key"], clean(value)))
    return by.made(last) and (last["action"], last["pinned"]) == (choice, pin) and is_same_value


def refusal(what: str, standing: Row | None, by: Signature) -> RuledMeanwhile:
    cause = (
        f"{standing['actor']} has ruled on this {what} ({standing['action']})"
        if standing and standing["actor"] != by.actor
        else f"This {what}, or another value of its key, has changed since it was shown"
    )
    return RuledMeanwhile(f"{cause}, so nothing was changed. To rule otherwise, look again or undo that first.")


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
        viewer = replace(reader, audience=audience or reader.audience)
        if seen is not None and seen not in [version_of(each) for each in viewer.conflicts(id=entry["id"])]:
            made = rulings.about(connection, tenant, reader.audience, entry["subject"])
            # An entry shows an amendment of its challenger too, and a ruling from before a new extraction.
            on_it = (each for each in made if each["decision_id"] == entry["id"] or _covers(each, entry))
            if is_sent_again(on_it, choice, by, pin=pin, value=value):
                return entry
            raise refusal("entry", standing, by)
        if seen is None and standing and choice != "undo" and standing["actor"] != by.actor:
            raise refusal("entry", standing, by)
        if standing and rulings.audience_of(connection, tenant, standing["id"]) != reader.audience:
            raise BadRuling("action", "The ruling in force is public, so undo it on its public entry.")
        if standing:
            undo(reader, standing["id"], by if choice == "undo" else replace(by, reason=REPLACED))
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


def _covers(ruling: Row, entry: Row) -> bool:
    return (
        source_of(entry["challenger_claim"], entry["challenger_channel"], entry["challenger_turn"]) in ruling["sources"]
    )


def undo(reader: Reader, ruling: int, by: Signature) -> None:
    """Take a ruling out of force, and fold again. Needs its subject's lock."""
    connection, tenant = reader.connection, reader.tenant
    undone = rulings.undo(connection, tenant, ruling, **vars(by))
    if undone["action"] == Action.SET:
        set_by_it = rulings.claims_with_ids(connection, tenant, undone["sources"]).values()
        store_claims(connection, tenant, [], None, replacing=set_by_it)
    audiences = channels.private_among(connection, tenant, undone["channels"]) or {PUBLIC}
    refold(connection, tenant, disturbed={(undone["subject"], undone["key"])}, audiences=audiences)


def _make(reader: Reader, entry: Row, action: Action, by: Signature, pin: bool, value: str) -> None:
    connection, tenant = reader.connection, reader.tenant
    if entry["outcome"] == "void":
        raise BadRuling("action", "This entry is void: the fold no longer makes it.")
    both = rulings.claims_with_ids(connection, tenant, [entry["challenger_claim"], entry["holder_claim"]])
    challenger, holder = both[entry["challenger_claim"]], both.get(entry["holder_claim"])
    if action is Action.BOTH and (holder is None or holder.ends or challenger.ends):
        raise BadRuling("action", "Keeping both takes two values, and this entry has one.")
    if action is Action.SET:
        kept = holder if challenger.ends and holder and not holder.ends else challenger
        said_at = max(now(connection), challenger.said_at + timedelta(microseconds=1))
        ruled = replace(
            analysts_claim(reader, challenger, by, value),
            said_at=said_at,
            # An ending has no value to correct. The value that it is about ends where the new one begins.
            op=Op.ASSERT if challenger.ends else Op.CORRECT,
            target=None if kept.ends else kept.value,
        ).identified("ruling")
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


def analysts_claim(reader: Reader, wrong: Claim, by: Signature, value: str) -> Claim:
    """Draft the claim for a value that an analyst sets. It corrects another, follows it at once, and has no id."""
    value = redact_value(wrong.key, _filled("value", value, MAX_VALUE_CHARACTERS))
    if listed := tenants.catalogue(reader.connection, reader.tenant).spec(wrong.key).values:
        value = next((each for each in listed if normal(each) == normal(value)), "")
        if not value:
            raise BadRuling("value", f"The key {wrong.key} takes only these values: {', '.join(listed)}.")
    return Claim(
        id="",
        subject=rulings.given_subject(reader.connection, reader.tenant, wrong.id) or wrong.subject,
        key=wrong.key,
        value=value,
        speaker=ANALYST + by.actor,
        said_at=wrong.said_at + timedelta(microseconds=1),
        op=Op.CORRECT,
        target=wrong.value,
        channel=reader.audience or wrong.channel,
    )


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
            if (row["same"], row["decided_by"], row["reason"]) == (same, ANALYST + by.actor, by.reason):
                return  # The form was sent twice.
            raise RuledMeanwhile(f"{row['decided_by']} has judged this pair meanwhile, so nothing was changed.")
        if same and not can_be_same(row["one"], row["other"]):
            raise BadRuling("action", "Values that differ in a number, a date or a negation are never the same.")
        pair = Pair(subject, row["slot"], row["one"], row["other"])
        store_verdict(connection, tenant, pair, same=same, decided_by=ANALYST + by.actor, reason=by.reason)
        _record_verdict(Reader(connection, tenant, audience or None, audience), pair, by, same=same)


def _record_verdict(reader: Reader, pair: Pair, by: Signature, *, same: bool) -> None:
    """Put a verdict in the trail. It rests on a claim for each spelling, so it is seen and removed with them."""
    connection, tenant, of_keys = reader.connection, reader.tenant, pair.slot == verdicts.KEYS
    slot_of = tenants.catalogue(connection, tenant).slot
    said = claims.in_force(connection, tenant, claims.keys_of(connection, tenant, [pair.subject]))
    visible = [
        claim
        for claim, audience in sorted(said, key=lambda each: (each[1] != PUBLIC, each[0].order))
        if may_see(reader.audience, audience)
    ]

    def spellings(claim: Claim) -> tuple[str, ...]:
        return (claim.key, slot_of(claim.key)) if of_keys else (normal(claim.value), normal(claim.target or ""))

    found = (next((claim for claim in visible if text in spellings(claim)), None) for text in (pair.one, pair.other))
    sides = {name: claim for name, claim in zip(("one_claim", "other_claim"), found, strict=True) if claim}
    rulings.add(
        connection,
        tenant,
        {"kind": "verdict", "action": "same" if same else "different", "subject": pair.subject, **vars(by)}
        | {"key": pair.slot or None, "value": f"{pair.one} / {pair.other}"}
        | {"given_subject": next((rulings.given_subject(connection, tenant, each.id) for each in sides.values()), None)}
        | {name: claim.id for name, claim in sides.items()}
        | {"channels": sorted({claim.channel for claim in sides.values() if claim.channel})},
    )


def _filled(field: str, text: str, limit: int) -> str:
    text = clean(text).strip()
    if not text or len(text) > limit:
        raise BadRuling(field, f"The {field} must have 1 to {limit:,} characters.")
    return text
