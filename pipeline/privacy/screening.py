"""Screen new claims against the tombstones, so that a turn which is read late brings back nothing that was removed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from conflict.claims import Claim
from pipeline.privacy.deletion import source_turns, withhold
from pipeline.privacy.forgetting import forget_words
from pipeline.privacy.names import called_by
from storage import merges, tombstones
from storage.database import Connection
from storage.rows import Rejection, SourcedClaim, Turn
from storage.turns import TurnKey

_EVER = datetime.min.replace(tzinfo=UTC)


@dataclass
class Screened:
    kept: list[SourcedClaim] = field(default_factory=list)
    forgotten: list[Claim] = field(default_factory=list)
    """Claims of a fact that its subject has had forgotten since they were made."""
    withheld: set[TurnKey] = field(default_factory=set)
    """Turns that speak of an erased person."""

    @property
    def leaves_words(self) -> bool:
        return bool(self.forgotten or self.withheld)

    def remove_words(self, connection: Connection, tenant: str) -> None:
        """Do to the turns what forgetting and erasing would have done, had they been read. Needs the exclusive lock."""
        withhold(connection, tenant, self.withheld)
        by_place = defaultdict(list)
        for claim in self.forgotten:
            by_place[claim.subject, claim.channel].append(claim)
        for (subject, channel), gone in by_place.items():
            forget_words(connection, tenant, merges.ids_of(connection, tenant, subject), gone, channel)


def screen(
    connection: Connection, tenant: str, new: Sequence[SourcedClaim], rejections: Collection[Rejection] = ()
) -> Screened:
    """Sort claims by what their tombstones say. Needs the tenant's lock until the kept ones are stored."""
    screened = Screened()
    refused = [(each.turn, called_by([each.subject])) for each in rejections if each.turn and each.subject]
    if not new and not refused:
        return screened
    said = [each.claim for each in new]
    blocked = tombstones.among(
        connection,
        tenant,
        {
            "channel": {claim.channel or "" for claim in said},
            "person": {person for claim in said for person in (claim.subject, claim.speaker)},
            "claim": {claim.id for claim in said},
            "fact": {fact for claim in said for fact in _facts(claim)},
            "name": {word for _, words in refused for word in words},
        },
    )
    for each in new:
        claim, at = each.claim, _said_by(each.turn) if each.turn else each.claim.said_at
        if claim.is_listed:
            at = _EVER  # A later export repeats the entry under a later date, though nobody has said it again.
        if blocked.blocks(at, "fact", _facts(claim)):
            screened.forgotten.append(claim)
        elif blocked.allows(at, claim.channel, claim.subject, claim.speaker) and not blocked.blocks(
            at, "claim", [claim.id]
        ):
            screened.kept.append(each)
        else:
            screened.withheld |= source_turns([claim])
    screened.withheld |= {
        (turn.channel, turn.id) for turn, words in refused if blocked.blocks(_said_by(turn), "name", words)
    }
    return screened


def _facts(claim: Claim) -> set[str]:
    values = ("", claim.value, claim.target or "")
    return {tombstones.fact(claim.subject, claim.key, value, by) for value in values for by in (None, claim.speaker)}


def _said_by(turn: Turn) -> datetime:
    """Return the latest time at which a turn can have been said, since its own date may lie in the future."""
    return min(turn.ts, turn.received_at or turn.ts)
