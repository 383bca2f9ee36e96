"""Keep the stored facts equal to the fold of the stored claims, inside the caller's transaction."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from conflict.claims import Claim
from conflict.fold import advance, replay, timelines_needed
from conflict.state import NeedsReplay
from pipeline.fold.nominate import nominate_pairs
from storage import channels, claims, folds, locks, merges, statements, statistics, verdicts
from storage.channels import PUBLIC, may_see
from storage.claims import Origin, SubjectKey
from storage.database import Connection
from storage.folds import Checkpoint, FoldKey, Result
from storage.rows import SourcedClaim
from storage.verdicts import Pair, SubjectRules

MANY_CLAIMS = 200
"""After this many new claims the planner's statistics are refreshed, since a plan for empty tables would hurt."""

Slot = tuple[str, str]
"""Subject and slot name."""
Said = list[tuple[Claim, str]]
"""Claims, each with its audience."""


def store_claims(
    connection: Connection,
    tenant: str,
    new: Sequence[SourcedClaim],
    origin: Origin | None,
    replacing: Collection[Claim] = (),
) -> int:
    """Store and fold claims, retiring those that they replace. Returns how many were new.

    Needs the tenant's lock, under which the claims were screened against its tombstones.
    """
    kept = {each.claim.id for each in new}
    retired = [claim for claim in replacing if claim.id not in kept]
    if not new and not retired:
        return 0
    persons = merges.persons_of(connection, tenant, _people_in(new))
    subjects = {persons.get(each.claim.subject, each.claim.subject) for each in new}
    locks.lock_subjects(connection, tenant, subjects | {claim.subject for claim in retired})
    claims.retire(connection, tenant, retired)
    added = claims.add(connection, tenant, new, origin, persons)
    said = (claim for claim in (*added, *retired) if not claim.relation)
    statements.outdate(connection, tenant, ((claim.subject, claim.said_at) for claim in said))
    if len(added) >= MANY_CLAIMS:
        statistics.refresh(connection)
    audiences = channels.audiences_of(connection, tenant, {claim.channel for claim in retired})
    disturbed = {(claim.subject, claim.key) for claim in retired}
    refold(connection, tenant, added=added, disturbed=disturbed, audiences=audiences)
    return len(added)


def _people_in(new: Sequence[SourcedClaim]) -> set[str]:
    return {person for each in new for person in (each.claim.subject, each.claim.speaker)}


def store_verdict(
    connection: Connection, tenant: str, pair: Pair, *, same: bool, decided_by: str, reason: str | None = None
) -> None:
    locks.lock_shared(connection, tenant)
    locks.lock_subjects(connection, tenant, [pair.subject])
    was_decided = verdicts.was_ever_decided(connection, tenant, pair)
    verdicts.store_verdict(connection, tenant, pair, same=same, decided_by=decided_by, reason=reason)
    if not (same or was_decided):
        return  # The two already counted as different, which is what most verdicts say.
    of_keys = pair.slot == verdicts.KEYS
    disturbed = claims.keys_of(connection, tenant, [pair.subject]) if of_keys else {(pair.subject, pair.slot)}
    refold(connection, tenant, disturbed=disturbed)


def refold(
    connection: Connection,
    tenant: str,
    *,
    added: Sequence[Claim] = (),
    disturbed: Collection[SubjectKey] = (),
    audiences: Collection[str] = (PUBLIC,),
    backfill: bool = False,
) -> None:
    """Fold each slot once: by a step where claims were only added, else by a replay. Needs the subjects' locks.

    `audiences` are those for which the slots were disturbed. Saving the public fold shows in everyone's change feed,
    so what happens in private must leave it alone. `backfill` marks the events as a backfill's.
    """
    subjects = {claim.subject for claim in added} | {subject for subject, _ in disturbed}
    if not subjects:
        return
    rules = verdicts.rules_of(connection, tenant, subjects)
    arrivals: dict[Slot, list[Claim]] = defaultdict(list)
    for claim in added:
        arrivals[claim.subject, rules[claim.subject].catalogue.slot(claim.key)].append(claim)
    # The key itself too: if it has become another's alias, the slot of that name must be emptied.
    to_replay = {(subject, name) for subject, key in disturbed for name in (key, rules[subject].catalogue.slot(key))}
    stored = folds.checkpoints(connection, tenant, arrivals.keys() | to_replay)
    said_in = {claim.channel for claim in added if claim.channel}
    private = channels.private_among(connection, tenant, said_in) if said_in else set()

    arrived = {
        slot: [(each, each.channel if each.channel and each.channel in private else PUBLIC) for each in new]
        for slot, new in arrivals.items()
    }
    results = _step(connection, tenant, {slot: arrived[slot] for slot in arrived.keys() - to_replay}, stored, rules)
    changed: dict[Slot, set[str]] = {slot: set(audiences) for slot in to_replay}
    for slot, said in arrived.items():
        if unfolded := {audience for _, audience in said if FoldKey(*slot, audience) not in results}:
            changed.setdefault(slot, set()).update(unfolded)
    if changed:
        results |= _replay(connection, tenant, changed, stored, rules)
    folds.save(connection, tenant, results, added, backfill=backfill)
    first_filled = [slot for slot in arrivals if not stored[slot]]
    nominate_pairs(connection, tenant, arrivals, results, first_filled, rules)


def _step(
    connection: Connection,
    tenant: str,
    arrived: Mapping[Slot, Said],
    stored: Mapping[Slot, Mapping[str, Checkpoint]],
    rules: Mapping[str, SubjectRules],
) -> dict[FoldKey, Result]:
    """Fold new claims into checkpoints, and leave out each fold that needs a replay."""
    steps = {}
    for slot, said in arrived.items():
        audiences, checkpoints = {audience for _, audience in said}, stored[slot]
        # An overlay on a public fold has no checkpoint, as it is stored as a difference.
        if audiences <= checkpoints.keys() and not (PUBLIC in checkpoints and len(checkpoints) > 1):
            for audience in audiences:
                slot_rules = rules[slot[0]].for_slot(slot[1], audience)
                if checkpoints[audience].fingerprint == slot_rules.fingerprint:
                    steps[FoldKey(*slot, audience)] = (
                        checkpoints[audience].state(),
                        _visible(said, audience),
                        slot_rules,
                    )
    loaded = folds.timelines(connection, tenant, {key: timelines_needed(*step) for key, step in steps.items()})
    results = {}
    for key, (state, new, slot_rules) in steps.items():
        state.tracks |= loaded[key]
        with suppress(NeedsReplay):
            results[key] = Result(advance(state, new, slot_rules), slot_rules.fingerprint, whole=False)
    return results


def _replay(
    connection: Connection,
    tenant: str,
    changed: Mapping[Slot, Collection[str]],
    stored: Mapping[Slot, Mapping[str, Checkpoint]],
    rules: Mapping[str, SubjectRules],
) -> dict[FoldKey, Result]:
    """Fold slots from their first claim, for the audiences that have changed."""
    keys = {(subject, key) for subject, name in changed for key in rules[subject].catalogue.spellings(name)}
    by_slot: dict[Slot, Said] = defaultdict(list)
    for claim, audience in claims.in_force(connection, tenant, keys):
        by_slot[claim.subject, rules[claim.subject].catalogue.slot(claim.key)].append((claim, audience))
    results: dict[FoldKey, Result] = {}
    for slot, audiences in changed.items():
        results |= _replay_slot(slot, by_slot[slot], audiences, stored[slot], rules[slot[0]])
    return results


def _replay_slot(
    slot: Slot, said: Said, changed: Collection[str], stored: Mapping[str, Checkpoint], rules: SubjectRules
) -> dict[FoldKey, Result]:
    with_claims = {audience for _, audience in said}
    public_rules = rules.for_slot(slot[1], PUBLIC)
    public = replay(_visible(said, PUBLIC), public_rules)
    if PUBLIC in changed or (PUBLIC in stored and stored[PUBLIC].fingerprint != public_rules.fingerprint):
        changed = with_claims | stored.keys()
    results = {}
    for audience in (with_claims | stored.keys()).intersection(changed):
        slot_rules = rules.for_slot(slot[1], audience)
        # An audience with no claims of its own has no overlay, and reads the public fold.
        own = _visible(said, audience) if audience in with_claims else []
        results[FoldKey(*slot, audience)] = Result(
            public if audience == PUBLIC else replay(own, slot_rules),
            slot_rules.fingerprint,
            whole=True,
            is_first=audience not in stored,
            public=public if own and audience != PUBLIC and PUBLIC in with_claims else None,
        )
    return results


def _visible(said: Said, reader: str) -> list[Claim]:
    return [claim for claim, audience in said if may_see(reader, audience)]
