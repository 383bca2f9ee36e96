"""Keep a record that cannot be stored, under the same privacy as a turn. It may have any shape."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import ValidationError

from pipeline.privacy.redaction.redactor import redact
from pipeline.privacy.refused_text import WITHHELD
from pipeline.privacy.visibility import begin_write
from pipeline.records.fields import is_id
from pipeline.records.schemas import TURN_FIELDS, ChannelRecord
from pipeline.records.times import turn_time
from pipeline.text.cleaning import clean
from storage import refused, tombstones
from storage.channels import ChannelUpdate
from storage.database import Database, now
from storage.refused import BY_A_BOT, NO_TENANT, Refused

ID_FIELDS = ("tenant", "id", "channel", "author", "thread", "reply_to", "guild_id", "used")
IMPERSONAL_FIELDS = ("tenant", "id", "reply_to", "guild_id", "used", "ts", "edited_ts")
BOT_ROLES = ("assistant", "system", "tool", "bot")
DEEPEST = 20
LONGEST_CAUSE = 500


def keep(database: Database, tenant: str, item: object, cause: str, *, backfill: bool = False) -> None:
    """Keep a record with its cause, and close its channel if it would have, since later turns may rely on that."""
    safe = _redacted(item)
    record, fields = json.dumps(safe), safe if isinstance(safe, dict) else {}
    places = {name: _id_in(fields.get(name)) for name in ("channel", "id", "thread")}
    channel, turn, thread = places.values()
    terms = sorted(set(_terms(fields | {name: None for name in places if places[name]} if fields else safe)))
    digest = hashlib.sha256((cause if item is None else record).encode()).digest()
    with database.transaction() as connection:
        channels = [channel] if channel else terms
        if tenant == NO_TENANT:
            blocked = tombstones.people_in_any_tenant(connection, terms)
        else:
            begin_write(connection, tenant, _closings(item, now(connection)))
            blocked = tombstones.among(connection, tenant, {"channel": channels, "person": terms, "name": terms})
        said_at = _said_at(fields)
        if (
            not blocked.allows(said_at, None, *terms)
            or blocked.blocks(said_at, "name", terms)
            or blocked.blocks(said_at, "channel", channels)
            or any(map(blocked.excludes, channels))
        ):
            digest = hashlib.sha256(json.dumps([channel, turn]).encode()).digest()
            kept = Refused(digest, channel, turn, thread, [], None, WITHHELD, backfill)
        else:
            is_bots = fields.get("role") in BOT_ROLES
            terms, answers = ([*terms, BY_A_BOT], _id_in(fields.get("reply_to"))) if is_bots else (terms, None)
            text = None if item is None else record
            kept = Refused(digest, channel, turn, thread, terms, text, safe_cause(cause), backfill, answers)
        refused.add(connection, tenant, kept)


def safe_cause(cause: str) -> str:
    return redact(clean(cause))[:LONGEST_CAUSE]


def _closings(item: object, at: datetime) -> list[ChannelUpdate]:
    updates: dict[str, ChannelUpdate] = {}
    for fields in _objects_in(item):
        if (visibility := str(fields.get("visibility")).strip().lower()) in ("private", "dm"):
            with suppress(ValidationError):
                closing = ChannelRecord.model_validate(
                    {"channel": fields.get("channel"), "visibility": visibility, "ts": at.isoformat()}
                )
                updates.setdefault(closing.channel, ChannelUpdate(closing.channel)).note_visibility(
                    at, closing.visibility
                )
    return list(updates.values())


def _objects_in(value: object, depth: int = 0) -> Iterator[dict[str, object]]:
    """Find whatever may be a record, as the sender may have wrapped it once too often."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple) and depth < DEEPEST:
        for each in value:
            yield from _objects_in(each, depth + 1)


def _redacted(value: object, field: str = "text", depth: int = 0) -> object:
    if depth > DEEPEST:
        return None
    if isinstance(value, dict):
        return {redact(clean(str(key))): _redacted(each, str(key), depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(each, field, depth + 1) for each in value]
    if value is None or isinstance(value, bool) or (field in ID_FIELDS and is_id(value)):
        return value
    text = clean(value.decode(errors="replace") if isinstance(value, bytes) else str(value))
    # A field's name may be all that marks its value as a secret.
    label = "" if field in TURN_FIELDS else f"{clean(field)}: "
    safe = redact(label + text).removeprefix(label)
    return value if safe == text and isinstance(value, int | float) else safe


def _terms(value: object, field: str = "") -> Iterator[str]:
    """Yield what may name a person. A turn's own id and times do not, though a person's id may equal them."""
    if isinstance(value, dict):
        # The keys of `mentions` are ids.
        yield from _terms(list(value.keys() - TURN_FIELDS))
        # Elsewhere, as in an author that was sent whole, `id` may be a person's.
        is_record = "channel" in value or "text" in value
        for name, each in value.items():
            if not (is_record and name in IMPERSONAL_FIELDS and isinstance(each, str | int | float)):
                yield from _terms(each, name if is_record else "")
    elif isinstance(value, list):
        for each in value:
            yield from _terms(each)
    elif value is not None:
        text = str(value)
        yield from [text] * (is_id(text) and not (field == "text" and text.isdigit()))
        # In a turn's text or a part of its author's id, a number is a person only as a mention.
        yield from (word for word in re.findall(r"\w+", text) if not (word.isdigit() and field in ("text", "author")))
        yield from re.findall(r"@!?(\d+)", text)
        # An id may be quoted in JSON that was sent as a string.
        yield from re.findall(r'(?<=")[^"\\]+(?=")', text)


def _id_in(value: object) -> str | None:
    return str(value).strip() if isinstance(value, str | int) and is_id(str(value)) else None


def _said_at(fields: dict[str, object]) -> datetime:
    """A record with no valid time may be from before any erasure."""
    try:
        return turn_time(fields.get("ts"), "UTC")
    except ValueError:
        return datetime.min.replace(tzinfo=UTC)
