"""Delete turns with all that came of them. The facts that they had displaced come back."""

from collections.abc import Collection

from conflict.claims import Claim
from conflict.values import normal
from pipeline.folding import refold
from storage import claims, judgements, traces, turns, windows
from storage.database import Connection
from storage.turns import TurnKey


def delete_turns(connection: Connection, tenant: str, keys: Collection[TurnKey]) -> int:
    """Returns how many were there. Needs the tenant's lock, alone."""
    left = turns.delete(connection, tenant, keys)
    windows.remeasure(connection, tenant, {window for window in left if window is not None})
    dependent = claims.turns_resting_on(connection, tenant, keys)
    windows.reopen(connection, tenant, turns.windows_of(connection, tenant, dependent))
    traces.forget(connection, tenant, keys)
    gone = claims.delete_sourced_from(connection, tenant, keys)
    keys_in_use = claims.keys_of(connection, tenant, {claim.subject for claim in gone})
    remaining = {each for claim, _ in claims.in_force(connection, tenant, keys_in_use) for each in _spellings(claim)}
    judgements.forget(connection, tenant, {each for claim in gone for each in _spellings(claim)} - remaining)
    # A key that goes can take a verdict with it, and so change which of the subject's keys share a slot.
    refold(connection, tenant, disturbed=keys_in_use)
    return len(left)


def _spellings(claim: Claim) -> list[tuple[str, str]]:
    return [(claim.subject, normal(text)) for text in (claim.key, claim.value, claim.target) if text]
