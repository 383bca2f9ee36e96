"""Work out the events of a fold, from its rows before and after."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from conflict.facts import Standing
from storage.channels import PUBLIC
from storage.database import Row
from storage.events import CONFLICT_OPENED, FACT_ADDED, FACT_ENDED, UNTOLD, Event

Rows = Mapping[tuple[str, str], Row]
"""Rows by their audience and id."""

_WORDING = ("subject", "key", "value", "valid_from")


def between(table: str, before: Rows, after: Rows, changed: Collection[tuple[str, str]]) -> Iterator[Event]:
    """Yield what each audience is to hear. A channel with its own copy of a row hears only of that copy."""
    types_of = TYPES_OF[table]
    overlays = defaultdict(set)
    for audience, id_ in (*before, *after):
        if audience != PUBLIC:
            overlays[id_].add(audience)
    for id_ in dict.fromkeys(id_ for _, id_ in changed):
        channels = sorted(overlays[id_])
        for audience in (PUBLIC, *channels):
            for type_ in types_of(_seen(before, audience, id_), _seen(after, audience, id_)):
                yield Event(audience, type_, id_, channels if audience == PUBLIC else ())


def _seen(rows: Rows, audience: str, id_: str) -> Row | None:
    row = rows.get((audience, id_)) or rows.get((PUBLIC, id_))
    return None if row is None or row["hidden"] or row.get("standing") in UNTOLD else row


def _of_fact(old: Row | None, new: Row | None) -> Iterator[str]:
    if new is None:
        yield from [FACT_ENDED] if old else []
        return
    if old is None or any(old[name] != new[name] for name in _WORDING) or (_end(old) and not _end(new)):
        yield FACT_ADDED
    if _end(new) and (old is None or _end(old) != _end(new)):
        yield FACT_ENDED


def _end(fact: Row) -> tuple[object, ...]:
    """Say how a version ends, whatever the time is now. It is empty for one that runs on."""
    runs_on = fact["standing"] == Standing.TIMELINE and fact["valid_to"] is None
    return () if runs_on else (fact["standing"], fact["valid_to"])


def _of_decision(old: Row | None, new: Row | None) -> Iterator[str]:
    if new and new["open"] and not (old and old["open"]):
        yield CONFLICT_OPENED


TYPES_OF: dict[str, Callable[[Row | None, Row | None], Iterator[str]]] = {"facts": _of_fact, "decisions": _of_decision}
