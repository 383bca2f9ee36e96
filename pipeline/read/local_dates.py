"""Put the times that a reader is shown on the calendar of whoever spoke."""

from collections.abc import Iterable, Sequence
from datetime import datetime, time, tzinfo

from pipeline.zones import zones_of
from storage.database import Row
from storage.reading import Reader


def with_local_span(reader: Reader, facts: Iterable[Row]) -> list[Row]:
    """Give the start and the end in local time, for the facts that have one of them ahead."""
    facts = list(facts)
    dated = [
        fact for fact in facts if fact["status"] == "upcoming" or (fact["status"] == "current" and fact["valid_to"])
    ]
    local = {
        fact["id"]: fact | {name: fact[name] and _local(fact[name], clock) for name in ("valid_from", "valid_to")}
        for fact, clock in zip(dated, _clocks(reader, dated), strict=True)
    }
    return [local.get(fact["id"], fact) for fact in facts]


def with_local_ts(reader: Reader, rows: Sequence[Row]) -> list[Row]:
    return [
        row | {"ts": _local(row["ts"], clock) if row["kind"] == "fact" else row["ts"].astimezone(clock)}
        for row, clock in zip(rows, _clocks(reader, rows), strict=True)
    ]


def _clocks(reader: Reader, rows: Sequence[Row]) -> list[tzinfo]:
    """Find the zone of each row's last source."""
    if not rows:
        return []
    keys = [next(((each["channel"], each["id"]) for each in row["sources"][-1:]), ("", "")) for row in rows]
    zones = zones_of(reader.connection, reader.tenant, set(keys))
    return [zones[key].clock for key in keys]


def _local(moment: datetime, clock: tzinfo) -> datetime:
    # A claim's plain date is stored as midnight in UTC, and means that day everywhere.
    return moment if moment.time() == time.min else moment.astimezone(clock)
