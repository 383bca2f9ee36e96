"""Stored folds. Saving one writes only what differs, and keeps what it replaces as recorded history."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from conflict.claims import Claim, content_id
from conflict.decisions import Decision
from conflict.facts import Fact
from conflict.fold import Folded
from conflict.state import SlotState, Timeline, is_of_one_value
from storage import changes, events, fold_events
from storage.channels import PUBLIC
from storage.database import Connection, Row, now
from storage.named_queries import as_json, load

SQL = load("folds")

_STATE = TypeAdapter(SlotState)
_TIMELINE = TypeAdapter(Timeline)
# A hidden copy must neither clash with the overlay's own value nor wait for an analyst.
_AS_HIDDEN = {
    "facts": {"hidden": True, "one_valued": False},
    "decisions": {"hidden": True, "open": False},
    "evidence": {"hidden": True},
}
Item = Fact | Decision | str
NEWS_AGE = timedelta(hours=1)
NEWS_CLAIMS = 100
"""The events of a fold are a backfill's if its new claims are all older than that, or more than this many."""


class FoldKey(NamedTuple):
    subject: str
    slot: str
    audience: str


@dataclass(frozen=True, slots=True)
class Checkpoint:
    fingerprint: str
    state_json: str

    def state(self) -> SlotState:
        """The state, without the timelines that have rows of their own."""
        return _STATE.validate_json(self.state_json)


@dataclass(frozen=True, slots=True)
class Result:
    folded: Folded
    fingerprint: str
    whole: bool
    """True for a replay, which removes the stored rows that it lacks. False for a step, which removes nothing."""
    is_first: bool = False
    """Nothing is stored yet to compare it with."""
    public: Folded | None = None
    """The fold that an overlay lies on. Only the rows that differ from it are stored, and no checkpoint."""


def checkpoints(
    connection: Connection, tenant: str, slots: Collection[tuple[str, str]]
) -> dict[tuple[str, str], dict[str, Checkpoint]]:
    """Load each audience's checkpoint, for each subject and slot."""
    found: dict[tuple[str, str], dict[str, Checkpoint]] = {slot: {} for slot in slots}
    scope = {"tenant": tenant, "subjects": [subject for subject, _ in slots], "slots": [slot for _, slot in slots]}
    for row in connection.execute(SQL["checkpoints"], scope):
        found[row["subject"], row["slot"]][row["audience"]] = Checkpoint(row["fingerprint"], row["state"])
    return found


def timelines(
    connection: Connection, tenant: str, names: Mapping[FoldKey, Collection[str]]
) -> dict[FoldKey, dict[str, Timeline]]:
    """Load those of the named timelines that have rows of their own."""
    found: dict[FoldKey, dict[str, Timeline]] = {key: {} for key in names}
    asked = {(key, content_id(name)): name for key in names for name in filter(is_of_one_value, names[key])}
    rows = [key._asdict() | {"id": id_} for key, id_ in asked]
    for row in connection.execute(SQL["timelines"], {"tenant": tenant, "rows": as_json(rows)}) if rows else ():
        key = FoldKey(row["subject"], row["slot"], row["audience"])
        found[key][asked[key, row["id"]]] = _TIMELINE.validate_json(row["state"])
    return found


def public_slots_of(connection: Connection, tenant: str, subjects: Collection[str]) -> dict[str, list[str]]:
    rows = connection.execute(SQL["public_slots_of"], {"tenant": tenant, "subjects": list(subjects)})
    return {row["subject"]: row["slots"] for row in rows}


def save(
    connection: Connection,
    tenant: str,
    results: Mapping[FoldKey, Result],
    added: Collection[Claim],
    *,
    backfill: bool = False,
) -> None:
    """Store folds with their events. `added` are the claims whose arrival caused them.

    `backfill` says that the events are no news, whatever the claims.
    """
    # Read after the locks were taken, so that recorded time never runs backwards within a slot.
    moment = now(connection)
    scope = {"tenant": tenant, "now": moment}
    caused: list[events.Event] = []

    def write(query: str, rows: list[Row]) -> None:
        if rows:
            connection.execute(SQL[query], scope | {"rows": as_json(rows)})

    for table in _AS_HIDDEN:
        wanted = {key: _wanted(table, result) for key, result in results.items()}
        stored = list(_stored(connection, tenant, table, results, wanted))
        stale, fresh = _difference(stored, wanted)
        if table in fold_events.TYPES_OF:
            caused += _events(connection, tenant, table, stored, stale, fresh)
        write(f"close_{table}", stale)
        write(f"add_{table}", fresh)
    emptied = {key for key, result in results.items() if result.folded.state.last is None}
    write("drop_checkpoints", [key._asdict() for key in emptied])
    write("save_checkpoints", [key._asdict() | _checkpoint(results[key]) for key in results if key not in emptied])
    kept = {key: _timelines(result) for key, result in results.items()}
    replaced = (key for key, result in results.items() if result.whole and not result.is_first)
    write("drop_other_timelines", [key._asdict() | {"kept": dict.fromkeys(kept[key])} for key in replaced])
    write("save_timelines", [key._asdict() | {"id": id_, "state": kept[key][id_]} for key in kept for id_ in kept[key]])
    changes.note(connection, tenant, {(key.subject, key.audience) for key in results})
    is_old = bool(added) and all(claim.said_at < moment - NEWS_AGE for claim in added)
    events.add(connection, tenant, caused, moment, backfill=backfill or is_old or len(added) > NEWS_CLAIMS)


def hide_from_other_audiences(connection: Connection, tenant: str, channels: Collection[str]) -> None:
    """Delete, for other audiences, the history that these channels' claims caused. Call it after the re-fold."""
    connection.execute(SQL["hide_from_other_audiences"], {"tenant": tenant, "channels": list(channels)})


def _wanted(table: str, result: Result) -> list[Row]:
    """List the rows to store: those that the public fold lacks, and a hidden copy of each that only it has."""
    own, shared = _items(table, result.folded), _items(table, result.public) if result.public else {}
    return [
        *(_row(id_, item) for id_, item in own.items() if shared.get(id_) != item),
        *(_row(id_, item) | _AS_HIDDEN[table] for id_, item in shared.items() if id_ not in own),
    ]


def _items(table: str, folded: Folded) -> Mapping[str, Item]:
    items: Mapping[str, Item] = getattr(folded, table)
    return items


def _row(id_: str, item: Item) -> Row:
    if isinstance(item, str):
        return {"id": id_, "fact_id": item, "hidden": False}
    return {field.name: getattr(item, field.name) for field in fields(item)} | {"hidden": False}


def _checkpoint(result: Result) -> Row:
    if result.public:
        return {"fingerprint": "", "state": ""}
    state = result.folded.state
    shared = {name: timeline for name, timeline in state.tracks.items() if not is_of_one_value(name)}
    return {"fingerprint": result.fingerprint, "state": _STATE.dump_json(replace(state, tracks=shared)).decode()}


def _timelines(result: Result) -> dict[str, str]:
    tracks = {} if result.public else result.folded.state.tracks
    return {content_id(name): _TIMELINE.dump_json(tracks[name]).decode() for name in filter(is_of_one_value, tracks)}


def _stored(
    connection: Connection, tenant: str, table: str, results: Mapping[FoldKey, Result], wanted: dict[FoldKey, list[Row]]
) -> Iterator[Row]:
    whole = [key._asdict() for key, result in results.items() if result.whole and not result.is_first]
    named = [
        {"audience": key.audience, "id": row["id"]} for key in results if not results[key].whole for row in wanted[key]
    ]
    if whole:
        yield from connection.execute(SQL[f"{table}_of_slots"], {"tenant": tenant, "rows": as_json(whole)})
    if named:
        yield from connection.execute(SQL[f"{table}_by_id"], {"tenant": tenant, "rows": as_json(named)})


def _events(
    connection: Connection, tenant: str, table: str, stored: list[Row], stale: list[Row], fresh: list[Row]
) -> Iterator[events.Event]:
    """Work out the events of a difference that is about to be written."""
    before, closed, opened = ({(row["audience"], row["id"]): row for row in rows} for rows in (stored, stale, fresh))
    changed = closed | opened
    # Where an overlay has no row its readers see the public one, which is not loaded unless it was folded too.
    beneath = {id_ for audience, id_ in changed if audience != PUBLIC and (PUBLIC, id_) not in before}
    if beneath:
        asked = as_json([{"audience": PUBLIC, "id": id_} for id_ in beneath])
        found = connection.execute(SQL[f"{table}_by_id"], {"tenant": tenant, "rows": asked})
        before |= {(PUBLIC, row["id"]): row for row in found}
    after = {key: row for key, row in before.items() if key not in closed} | opened
    return fold_events.between(table, before, after, changed)


def _difference(stored: list[Row], wanted: dict[FoldKey, list[Row]]) -> tuple[list[Row], list[Row]]:
    """Return the stored rows that no longer hold, and the wanted rows that are not stored."""
    fresh: dict[tuple[str, str], dict[str, Any]] = {
        (key.audience, row["id"]): key._asdict() | row for key, rows in wanted.items() for row in rows
    }
    stale = []
    for row in stored:
        identity = (row["audience"], row["id"])
        if identity in fresh and fresh[identity].items() <= row.items():
            del fresh[identity]
        else:
            stale.append({"audience": row["audience"], "id": row["id"]})
    return stale, list(fresh.values())
