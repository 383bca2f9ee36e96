"""Decide at its commit how much of an extraction may be stored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pipeline.extract.window_text import Extraction, WindowText
from pipeline.models.runner import Commit
from pipeline.privacy.screening import Screened, screen
from storage import channels, claims
from storage.database import Connection
from storage.statements import GROUPS


def turns_to_read(connection: Connection, tenant: str, windows: Sequence[WindowText]) -> dict[int, set[str | None]]:
    """Find each window's turns that may give claims. In an excluded channel they only replace those that they gave."""
    excluded = channels.excluded_among(connection, tenant, {window.turns[0].channel for window in windows})
    wanted: dict[int, set[str | None]] = {window.id: {turn.id for turn in window.turns} for window in windows}
    for window in (window for window in windows if window.turns[0].channel in excluded):
        keys = [(turn.channel, turn.id) for turn in window.turns]
        wanted[window.id] = {claim.turn_id for claim in claims.extracted_from(connection, tenant, keys)}
    return wanted


def admitted(
    commit: Commit, tenant: str, windows: Sequence[WindowText], extractions: Mapping[int, Extraction]
) -> tuple[dict[int, Extraction], Screened]:
    """Return the part of each window's extraction to store, and the words to remove once they are stored."""
    wanted = turns_to_read(commit.connection, tenant, windows)
    claimed = [each for id_ in wanted for each in extractions[id_].claims if each.claim.turn_id in wanted[id_]]
    refused = [each for id_ in wanted for each in extractions[id_].rejections]
    screened = screen(commit.connection, tenant, claimed, refused)
    screened.withheld |= commit.standing.withheld
    if screened.leaves_words:
        commit.require_exclusive_lock()
    kept = {each.claim.id for each in screened.kept}
    return {id_: _part_of(extractions[id_], turn_ids, kept) for id_, turn_ids in wanted.items()}, screened


def _part_of(extraction: Extraction, turn_ids: set[str | None], claim_ids: set[str]) -> Extraction:
    kept = [each for each in extraction.claims if each.claim.id in claim_ids]
    # A statement names its subject, who may have been erased.
    subjects = {GROUPS, *(each.claim.subject for each in kept)}
    return replace(
        extraction,
        claims=kept,
        rejections=[each for each in extraction.rejections if each.turn is None or each.turn.id in turn_ids],
        statements=[each for each in extraction.statements if each.turn_id in turn_ids and each.subject in subjects],
    )
