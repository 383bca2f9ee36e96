"""Store ready-made claims and fold them, with no model call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from conflict.catalogue import Catalogue, key_name
from conflict.claims import Claim
from pipeline.extract.checks.proposals import NOT_LISTED
from pipeline.fold.refold import store_claims
from pipeline.ingest.live import Fault
from pipeline.ingest.member_names import MemberNames, SharedName
from pipeline.privacy.redaction.redactor import redact_value
from pipeline.privacy.screening import screen
from pipeline.privacy.visibility import begin_write
from pipeline.records.schemas import ClaimRecord
from pipeline.text.quotes import without_pasted
from pipeline.text.words import holds_value, listed_value
from storage import merges, tenants, turns
from storage.channels import ChannelUpdate
from storage.database import Connection, Database
from storage.rows import SourcedClaim

BATCH_CLAIMS = 20_000


@dataclass
class Remembered:
    read: int = 0
    new: int = 0
    from_deleted_turns: int = 0
    left_out: int = 0
    """Claims of excluded channels, or of what was erased or forgotten."""


class _BadSource(Exception):
    pass


def remember_batch(
    database: Database,
    tenant: str,
    records: Sequence[ClaimRecord],
    total: Remembered,
    *,
    token: str | None = None,
    by_agent: bool = False,
) -> list[Fault]:
    """Store claims, and return the faults of those that were refused. `token` is the id of the writer's token."""
    updates: dict[str, ChannelUpdate] = {}
    for record in records:
        if record.channel:
            updates.setdefault(record.channel, ChannelUpdate(record.channel)).note_visibility(
                record.ts, record.visibility
            )
    with database.transaction() as connection:
        blocked = begin_write(connection, tenant, updates.values())
        deleted = turns.deleted_among(
            connection, tenant, {(r.channel, r.turn) for r in records if r.channel and r.turn}
        )
        catalogue, names = tenants.catalogue(connection, tenant), MemberNames(connection, tenant, records)
        made, faults = [], []
        for index, record in enumerate(records):
            try:
                claim = _claim(names.resolved(record), catalogue)
                made.append(_from_agent(connection, tenant, claim) if by_agent else claim.identified("ready-made"))
            except SharedName as error:
                faults.append(Fault(index, error.field, str(error)))
            except _BadSource as error:
                faults.append(Fault(index, "turn", str(error)))
        kept = [claim for claim in made if (claim.channel, claim.turn_id) not in deleted]
        wanted = [each for each in kept if not (blocked.excludes(each.channel) or names.names_erased_member(each))]
        admitted = screen(connection, tenant, [SourcedClaim(claim=claim, token=token) for claim in wanted]).kept
        added = store_claims(connection, tenant, admitted, origin=None)
    total.read += len(made)
    total.new += added
    total.from_deleted_turns += len(made) - len(kept)
    total.left_out += len(kept) - len(admitted)
    return faults


def _from_agent(connection: Connection, tenant: str, claim: Claim) -> Claim:
    """Make an agent's claim hearsay, or check that its speaker wrote the value in the turn that it cites."""
    if not (claim.channel and claim.turn_id):
        return replace(claim, secondhand=True).identified("secondhand")
    turn = turns.find(connection, tenant, (claim.channel, claim.turn_id))
    if turn is None or turn.role != "user" or turn.author not in merges.ids_of(connection, tenant, claim.speaker):
        raise _BadSource("is not the id of a message that the speaker wrote here")
    if not holds_value(without_pasted(turn.text), claim.value):
        raise _BadSource("does not have the value's words; use the speaker's own, or leave the turn out")
    # Dated by its turn, or citing an old one would overrule what the speaker has said since.
    return replace(claim, said_at=turn.ts).identified("ready-made")


def _claim(record: ClaimRecord, catalogue: Catalogue) -> Claim:
    """Make a claim of a record, with secrets redacted. A value that its key does not take is held for review."""
    key, value = key_name(record.key) or record.key, redact_value(record.key, record.value)
    allowed = catalogue.spec(key).values
    listed = listed_value(value, allowed) if allowed and value else value
    return Claim(
        id="",
        subject=record.subject,
        key=key,
        value=listed or value,
        speaker=record.speaker or record.subject,
        said_at=record.ts,
        op=record.op,
        target=record.target and redact_value(record.key, record.target),
        valid_from=record.valid_from,
        valid_to=record.valid_to,
        confidence=record.confidence,
        channel=record.channel,
        turn_id=record.turn,
        doubt=NOT_LISTED if listed is None else None,
    )
