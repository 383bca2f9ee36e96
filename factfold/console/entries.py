"""Entries of the log, with what the pages show around them."""

from collections import defaultdict
from collections.abc import Iterable

from storage import review
from storage.database import Row
from storage.reading import Reader

SIDES = ("holder", "challenger")


def with_conversations(reader: Reader, entries: Iterable[Row]) -> list[Row]:
    """Add `sides` to each entry: its holder and its challenger, each with the turns around it."""
    entries = list(entries)
    cited = {(entry[f"{side}_channel"], entry[f"{side}_turn"]) for entry in entries for side in SIDES}
    around = defaultdict(list)
    for turn in review.turns_around(reader, [pair for pair in cited if all(pair)]):
        around[turn["channel"], turn["centre"]].append(turn)

    def side_of(entry: Row, side: str) -> Row:
        own = {name.removeprefix(f"{side}_"): value for name, value in entry.items() if name.startswith(f"{side}_")}
        turns = around[own["channel"], own["turn"]]
        said = next((turn for turn in turns if turn["id"] == own["turn"]), None)
        earlier = turns[: turns.index(said)] if said else []
        # A first reply answers the root of its thread, and a later one may answer any turn since.
        answered = [turn for turn in earlier if turn["is_parent"]] or [turn for turn in earlier[-1:] if turn["is_root"]]
        return own | {"side": side, "around": turns, "said": said, "question": next(iter(answered), None)}

    return [entry | {"sides": [side_of(entry, side) for side in SIDES]} for entry in entries]


def with_versions(reader: Reader, entry: Row) -> Row:
    """Add `versions` to an entry: those of its slot, as they are now."""
    keys = {entry["key"], entry["challenger_key"], entry["holder_key"] or entry["key"]}
    facts = list(reader.facts(subject=entry["subject"], history=True))
    slots = {fact["slot"] for fact in facts if fact["key"] in keys}
    versions = [fact for fact in facts if fact["slot"] in slots]
    return entry | {"versions": versions, "has_many_keys": len(keys | {fact["key"] for fact in versions}) > 1}
