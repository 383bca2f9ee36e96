"""Apply a tenant's tombstones to the rows of an export or a backup, so that an older copy undoes no erasure."""

from dataclasses import replace

from pipeline.privacy.deletion import Cascade, cascading, drop_copies, drop_text, withhold
from pipeline.privacy.erasure import empty_channel, erase_ids
from pipeline.privacy.merging import split_off
from pipeline.privacy.names import words_in
from pipeline.privacy.screening import screen
from storage import carrying, claims, erasure, merges, tombstones
from storage.database import Connection, Row
from storage.rows import SourcedClaim
from storage.turns import keys_of


def carry_over(connection: Connection, tenant: str) -> None:
    """Put back the tombstones that were set aside, and remove what they block. Needs the tenant's exclusive lock."""
    kinds = carrying.put_back(connection, tenant)
    if not kinds:
        return
    carrying.remove_refused(connection, tenant)
    if "tenant" in kinds and carrying.wholly_erased(connection, tenant, "tenant"):
        erasure.remove_tenant(connection, tenant)
        return
    # People and claims come first, while the turns by which their echoes are found are still there.
    _erase_people(connection, tenant)
    with cascading(connection, tenant) as cascade:
        for rows in carrying.claims(connection, tenant):
            _delete_blocked(cascade, rows)
        for keys in carrying.blocked_turns(connection, tenant, kinds - {"forgotten"}):
            cascade.delete_turns(keys)
    for channel in carrying.wholly_erased(connection, tenant, "channel"):
        empty_channel(connection, tenant, channel)
    for keys in carrying.blocked_turns(connection, tenant, kinds & {"forgotten"}):
        drop_text(connection, tenant, keys, "forgotten")
        drop_copies(connection, tenant, keys)
    for rows in carrying.texts(connection, tenant) if "name" in kinds else ():
        _withhold_naming(connection, tenant, rows)


def _erase_people(connection: Connection, tenant: str) -> None:
    """Erase again those who have said nothing since. Of the others, only the earlier turns and claims go."""
    erased = carrying.wholly_erased(connection, tenant, "person")
    while erased:
        ids = merges.ids_of(connection, tenant, next(iter(erased)))
        # An erasure blocks all of a person's ids, so one that it left out had been split from them.
        if apart := [id_ for id_ in ids if (id_ in erased) != (ids[0] in erased)]:
            split_off(connection, tenant, apart[0])
        else:
            until, *_ = [erased.pop(id_) for id_ in ids]
            erase_ids(connection, tenant, ids, for_ever=until is None)
            if until:
                for id_ in ids:
                    carrying.backdate(connection, tenant, id_, until)


def _delete_blocked(cascade: Cascade, rows: list[Row]) -> None:
    """Delete the claims that would be refused if they arrived now."""
    stored = [claims.from_row(row) for row in rows]
    # Under the ids that they came with, or a merge would bring them under another's tombstone.
    as_given = [
        replace(claim, subject=row["given_subject"] or claim.subject, speaker=row["given_speaker"] or claim.speaker)
        for claim, row in zip(stored, rows, strict=True)
    ]
    screened = screen(cascade.connection, cascade.tenant, [SourcedClaim(claim=claim) for claim in as_given])
    kept = {each.claim.id for each in screened.kept}
    cascade.delete_claims([claim for claim in stored if claim.id not in kept])
    screened.remove_words(cascade.connection, cascade.tenant)


def _withhold_naming(connection: Connection, tenant: str, turns: list[Row]) -> None:
    blocked = tombstones.among(
        connection, tenant, {"name": {word for turn in turns for word in words_in(turn["text"])}}
    )
    naming = (turn for turn in turns if blocked.blocks(turn["said_at"], "name", words_in(turn["text"])))
    withhold(connection, tenant, keys_of(naming))
