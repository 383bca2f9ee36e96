"""Delete turns with all that came of them. The facts that they had displaced come back.

Everything here needs the tenant's exclusive lock, and works in batches, so that its memory is bounded.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from conflict.claims import Claim
from pipeline.fold.refold import refold
from storage import (
    channels,
    claims,
    events,
    refused,
    rulings,
    sources,
    statements,
    statistics,
    tombstones,
    turns,
    verdicts,
    windows,
)
from storage.channels import PUBLIC
from storage.database import Connection
from storage.sources import Source, patterns_of
from storage.tombstones import TurnKind
from storage.turns import TurnKey

SUBJECTS_AT_ONCE = 200
MANY_TURNS = 200
"""After this many new tombstones the planner's statistics are refreshed, or each later turn might scan them all."""


@dataclass
class Cascade:
    """One removal, which follows the sources of derived rows and notes whose facts must be folded again."""

    connection: Connection
    tenant: str
    turns: int = 0
    subjects: set[str] = field(default_factory=set)
    said_in: set[str | None] = field(default_factory=set)
    """The channels whose readers have lost claims. None stands for everyone."""

    def delete_turns(self, keys: Collection[TurnKey]) -> None:
        self.turns += drop_text(self.connection, self.tenant, keys, "turn")
        self.delete_derived(patterns_of(keys))

    def delete_derived(self, patterns: Collection[Source], *, elsewhere: bool = False) -> None:
        """Delete all that drew on these sources. A turn that loses a claim, and is still there, is read again."""
        sources.remove(self.connection, self.tenant, patterns, elsewhere=elsewhere)
        for gone in claims.resting_on(self.connection, self.tenant, patterns, elsewhere=elsewhere):
            read_again(self.connection, self.tenant, source_turns(claim for claim in gone if not claim.relation))
            self.delete_claims(gone)

    def delete_claims(self, gone: Collection[Claim]) -> None:
        events.add_removals(self.connection, self.tenant, [claim.id for claim in gone])
        claims.delete(self.connection, self.tenant, gone)
        rulings.forget(self.connection, self.tenant, gone)
        # The judge is shown claims, and a ready-made one may have no turn to be found by.
        sources.remove(self.connection, self.tenant, [{"claim": claim.id} for claim in gone], ["traces"])
        self.subjects |= {claim.subject for claim in gone}
        self.said_in |= {claim.channel for claim in gone}


@contextmanager
def cascading(connection: Connection, tenant: str) -> Iterator[Cascade]:
    cascade = Cascade(connection, tenant)
    yield cascade
    fold_again(connection, tenant, cascade.subjects, channels.audiences_of(connection, tenant, cascade.said_in))
    if cascade.turns >= MANY_TURNS:
        statistics.refresh(connection)


def fold_again(
    connection: Connection,
    tenant: str,
    subjects: Collection[str],
    audiences: Collection[str] = (PUBLIC,),
    *,
    backfill: bool = False,
) -> None:
    """Fold subjects again after claims have left them, and drop the verdicts that only those claims spelled."""
    in_order = sorted(subjects)
    for start in range(0, len(in_order), SUBJECTS_AT_ONCE):
        batch = in_order[start : start + SUBJECTS_AT_ONCE]
        verdicts.drop_unspelled(connection, tenant, batch)
        statements.outdate(connection, tenant, ((subject, None) for subject in batch))
        # Every key, since a verdict that goes can change which of a subject's keys share a slot.
        refold(
            connection,
            tenant,
            disturbed=claims.keys_of(connection, tenant, batch),
            audiences=audiences,
            backfill=backfill,
        )


def drop_text(connection: Connection, tenant: str, keys: Collection[TurnKey], kind: TurnKind) -> int:
    """Remove turns but nothing that was derived from them, leave tombstones, and return how many were there."""
    tombstones.add_for_turns(connection, tenant, kind, keys)
    refused.remove_turns(connection, tenant, keys)
    left = turns.delete(connection, tenant, keys)
    windows.remeasure(connection, tenant, {window for window in left if window is not None})
    if kind != "expired":
        statements.outdate_answers(connection, tenant, keys)
    return len(left)


def drop_copies(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> None:
    """Remove every copy of these turns' words. Their claims stay, without their quotes."""
    if keys:
        sources.remove(connection, tenant, patterns_of(keys))
        statements.outdate(connection, tenant, claims.drop_quotes(connection, tenant, keys))


def withhold(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> None:
    """Keep other people's turns that speak of an erased person, but no copy of them, now or later."""
    turns.withhold(connection, tenant, keys)
    statements.outdate_answers(connection, tenant, keys)
    drop_copies(connection, tenant, keys)


def read_again(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> None:
    windows.reopen(connection, tenant, turns.windows_of(connection, tenant, keys))


def source_turns(of: Iterable[Claim]) -> set[TurnKey]:
    return {(claim.channel, claim.turn_id) for claim in of if claim.channel and claim.turn_id}
