"""Store turns, edits and deletions. A batch is acknowledged by its commit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pipeline.fold.refold import store_claims
from pipeline.ingest.forget_requests import ANSWER_TIME, REACH, settle
from pipeline.privacy.deletion import cascading, read_again, source_turns
from pipeline.privacy.names import words_in
from pipeline.privacy.redaction.redactor import redact
from pipeline.privacy.visibility import begin_write
from pipeline.privacy.wording import request_in
from pipeline.records.schemas import ClaimRecord, Deletion, TurnRecord
from pipeline.window.breaks import closes_at_once
from storage import claims, edits, forget_requests, people, sources, statements, tenants, tombstones, turns, windows
from storage.channels import ChannelUpdate
from storage.database import Connection, Database
from storage.people import Person
from storage.tombstones import Tombstones
from storage.turns import TurnKey

BATCH_RECORDS = 10_000
BATCH_CHARACTERS = 4_000_000
CLASHES_NAMED = 5

Record = TypeVar("Record", bound=TurnRecord | Deletion | ClaimRecord)


@dataclass
class Stored:
    read: int = 0
    new: int = 0
    edited: int = 0
    deleted: int = 0
    left_out: int = 0
    """Turns of excluded channels, or of what was erased, deleted or expired."""
    redacted: int = 0
    clashes: int = 0
    first_clashes: list[TurnKey] = field(default_factory=list)
    tenants: set[str] = field(default_factory=set)

    @property
    def counts(self) -> dict[str, int]:
        changes = {"stored": self.new, "edited": self.edited, "deleted": self.deleted}
        return changes | {"left_out": self.left_out, "redacted": self.redacted, "clashes": self.clashes}


def batches(records: Iterable[Record], default_tenant: str, size: int) -> Iterator[tuple[str, list[Record]]]:
    """Group records into batches, each for one tenant and of bounded size however long the texts are."""
    pending: dict[str, list[Record]] = defaultdict(list)
    count = characters = 0
    for record in records:
        pending[record.tenant or default_tenant].append(record)
        count += 1
        characters += len(record.text) if isinstance(record, TurnRecord) else 0
        if count >= size or characters >= BATCH_CHARACTERS:
            yield from pending.items()
            pending, count, characters = defaultdict(list), 0, 0
    yield from pending.items()


class _NeedsExclusiveLock(Exception):
    pass


def store_batch(
    database: Database,
    tenant: str,
    records: Sequence[TurnRecord | Deletion],
    total: Stored,
    *,
    live: bool = False,
    patience: float = 0,
) -> None:
    """Commit a batch. If `patience` is set, a longer wait for a lock raises LockNotAvailable."""
    incoming, redacted = redacted_turns(records)
    deletions = {(record.channel, record.id) for record in records if isinstance(record, Deletion)}
    asking = [turn for turn in incoming if turn.role == "user" and request_in(turn.text, turn.mentions)]

    def commit(exclusive: bool) -> tuple[turns.Added, int, int]:
        with database.transaction() as connection:
            if patience:
                tenants.limit_lock_waits(connection, patience)
            updates = _channel_updates(incoming)
            # A deletion may be sent to any tenant that could hold the turn, so it creates none.
            blocked = begin_write(
                connection, tenant, updates, people_in(incoming), exclusive=exclusive, registers=bool(incoming)
            )
            kept = admitted(incoming, blocked)
            added = _add(connection, tenant, incoming, kept, blocked, live=live)
            with cascading(connection, tenant) as cascade:
                if deletions:
                    cascade.delete_turns(deletions)
            forget_requests.note(connection, tenant, asking)
            for request in forget_requests.due(connection, tenant, kept, REACH, ANSWER_TIME):
                if not exclusive:
                    raise _NeedsExclusiveLock  # Upgrading the shared one could deadlock.
                settle(connection, tenant, request)
        return added, cascade.turns, len(incoming) - len(kept)

    try:
        added, deleted, blocked_turns = commit(bool(deletions or asking) or any(turn.edited_ts for turn in incoming))
    except _NeedsExclusiveLock:
        added, deleted, blocked_turns = commit(True)
    total.tenants.add(tenant)
    total.read += len(records)
    total.new += added.new
    total.edited += len(added.edited)
    total.deleted += deleted
    total.left_out += blocked_turns + len(added.left_out)
    total.redacted += redacted
    total.clashes += len(added.clashes)
    total.first_clashes = (total.first_clashes + added.clashes)[:CLASHES_NAMED]


def _add(
    connection: Connection,
    tenant: str,
    incoming: Sequence[TurnRecord],
    kept: Sequence[TurnRecord],
    blocked: Tombstones,
    *,
    live: bool,
) -> turns.Added:
    # So that a bot's reply to a turn which is left out cannot bring its words in.
    tombstones.add_for_turns(connection, tenant, "forgotten", _by_erased_people(incoming, blocked))
    added = turns.add(connection, tenant, kept, live=live)
    turns.withhold(connection, tenant, _naming_erased_people(connection, tenant, incoming, blocked))
    if added.edited or added.returned:
        _outdate(connection, tenant, added.edited + added.returned)
    left_out = set(added.left_out)
    people.update(connection, tenant, _names([turn for turn in kept if (turn.channel, turn.id) not in left_out]))
    return added


def _outdate(connection: Connection, tenant: str, edited: list[TurnKey]) -> None:
    """Have edited turns summarized again and, unless a bot's, read again, with the turns whose claims drew on them.

    The verdicts on their old words are withdrawn here, since a verdict outlives the text and the pair that it came of.
    """
    patterns = sources.patterns_of(edited)
    sources.remove(connection, tenant, patterns, ["summaries", "staged_extractions"])
    windows.reopen(connection, tenant, edits.outdate_windows(connection, tenant, edited))
    statements.outdate_answers(connection, tenant, edited)
    for resting in claims.resting_on(connection, tenant, patterns):
        read_again(connection, tenant, source_turns(resting))
    for judged in claims.resting_on(connection, tenant, [pattern | sources.JUDGED for pattern in patterns]):
        store_claims(connection, tenant, [], None, judged)


def is_urgent(records: Iterable[TurnRecord | Deletion]) -> bool:
    """Whether these leave a window to be read that should not wait for the next sweep."""
    return any(
        isinstance(record, Deletion)
        or record.edited_ts
        or record.ends_thread
        or record.role == "assistant"
        or closes_at_once(record.text)
        for record in records
    )


def redacted_turns(records: Iterable[TurnRecord | Deletion]) -> tuple[list[TurnRecord], int]:
    """The turns as they may be stored, and how many of them held a secret."""
    safe, changed = [], 0
    for record in records:
        if isinstance(record, TurnRecord):
            text = redact(record.text)
            changed += text != record.text
            safe.append(record if text == record.text else record.model_copy(update={"text": text}))
    return safe, changed


def people_in(incoming: Sequence[TurnRecord]) -> set[str]:
    return {turn.author for turn in incoming} | {user for turn in incoming if turn.mentions for user in turn.mentions}


def admitted(incoming: Sequence[TurnRecord], blocked: Tombstones) -> Sequence[TurnRecord]:
    """Drop the turns that a tombstone blocks. An edit passes in an excluded channel, so that no old text stands."""
    if not blocked.until:
        return incoming
    return [
        turn.model_copy(update={"mentions": _admitted_mentions(turn, blocked)}) if turn.mentions else turn
        for turn in incoming
        if blocked.allows(turn.ts, turn.channel, turn.author) and (turn.edited_ts or not blocked.excludes(turn.channel))
    ]


def _admitted_mentions(turn: TurnRecord, blocked: Tombstones) -> dict[str, str]:
    return {user: name for user, name in (turn.mentions or {}).items() if blocked.allows(turn.ts, turn.channel, user)}


def _by_erased_people(incoming: Sequence[TurnRecord], blocked: Tombstones) -> list[TurnKey]:
    if not blocked.until:
        return []
    return [(turn.channel, turn.id) for turn in incoming if blocked.blocks(turn.ts, "person", [turn.author])]


def _naming_erased_people(
    connection: Connection, tenant: str, incoming: Sequence[TurnRecord], blocked: Tombstones
) -> list[TurnKey]:
    if not blocked.until:
        return []
    words = [words_in(turn.text) if blocked.has_names else set() for turn in incoming]
    names = tombstones.among(connection, tenant, {"name": set().union(*words)}) if blocked.has_names else blocked
    return [
        (turn.channel, turn.id)
        for turn, its_words in zip(incoming, words, strict=True)
        if names.blocks(turn.ts, "name", its_words) or blocked.blocks(turn.ts, "person", turn.mentions or ())
    ]


def _channel_updates(incoming: Sequence[TurnRecord]) -> list[ChannelUpdate]:
    updates: dict[str, ChannelUpdate] = {}
    for turn in incoming:
        if turn.channel not in updates:
            updates[turn.channel] = ChannelUpdate(turn.channel, guild=turn.guild)
        if turn.channel_name or turn.visibility:
            updates[turn.channel].note_name(turn.ts, turn.channel_name)
            updates[turn.channel].note_visibility(turn.edited_ts or turn.ts, turn.visibility)
    return list(updates.values())


def _names(incoming: Sequence[TurnRecord]) -> list[Person]:
    latest: dict[tuple[str, str], TurnRecord] = {}
    names: dict[tuple[str, str], Person] = {}
    for turn in incoming:
        if turn.author_name and turn.ts >= latest.get((turn.author, turn.channel), turn).ts:
            latest[turn.author, turn.channel] = turn
        for user, name in (turn.mentions or {}).items():
            names[user, turn.channel] = Person(user, turn.channel, name, None, is_bot=False)
    for key, turn in latest.items():
        names[key] = Person(*key, turn.author_name or turn.author, turn.ts, is_bot=turn.role != "user")
    return list(names.values())
