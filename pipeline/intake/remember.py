"""Store ready-made claims and fold them, with no model call."""

from collections.abc import Sequence
from dataclasses import dataclass

from conflict.catalogue import key_name
from conflict.claims import Claim
from pipeline.facts.folding import store_claims
from pipeline.intake.audiences import open_tenant
from pipeline.records import ClaimRecord
from pipeline.redaction.redactor import redact_value
from storage import turns
from storage.channels import ChannelNews
from storage.database import Database
from storage.rows import SourcedClaim

BATCH_CLAIMS = 20_000


@dataclass
class Remembered:
    read: int = 0
    new: int = 0
    from_deleted_turns: int = 0


def remember_batch(database: Database, tenant: str, records: Sequence[ClaimRecord], total: Remembered) -> None:
    news: dict[str, ChannelNews] = {}
    for record in records:
        if record.channel:
            news.setdefault(record.channel, ChannelNews(record.channel)).note(record.ts, None, record.visibility)
    with database.transaction() as connection:
        barred = open_tenant(connection, tenant, news.values())
        buried = turns.buried(connection, tenant, {(r.channel, r.turn) for r in records if r.channel and r.turn})
        kept = [SourcedClaim(claim=_claim(record)) for record in records if (record.channel, record.turn) not in buried]
        wanted = [each for each in kept if not barred.excludes(each.claim.channel)]
        added = store_claims(connection, tenant, wanted, origin=None)
    total.read += len(records)
    total.new += added
    total.from_deleted_turns += len(records) - len(kept)


def _claim(record: ClaimRecord) -> Claim:
    claim = Claim(
        id="",
        subject=record.subject,
        key=key_name(record.key) or record.key,
        value=redact_value(record.key, record.value),
        speaker=record.speaker or record.subject,
        said_at=record.ts,
        op=record.op,
        target=record.target and redact_value(record.key, record.target),
        valid_from=record.valid_from,
        valid_to=record.valid_to,
        confidence=record.confidence,
        channel=record.channel,
        turn_id=record.turn,
    )
    return claim.identified("ready-made")
