"""The audit trail, a page at a time."""

from datetime import UTC, datetime, timedelta

from storage import rulings, subjects
from storage.database import Row
from storage.reading import Reader

CURSOR = r"^[0-9]{1,17}-[0-9]{1,18}$"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)


def trail_page(reader: Reader, limit: int | None = None, cursor: str | None = None) -> tuple[list[Row], str | None]:
    """Return analysts' changes, the latest first, and the cursor of the next page if there is one.

    A cursor that is given must match `CURSOR`.
    """
    before = None
    if cursor:
        ticks, id_ = map(int, cursor.split("-"))
        before = _EPOCH + ticks * _TICK, id_
    rows = rulings.trail(reader.connection, reader.tenant, reader.audience, limit=limit and limit + 1, before=before)
    page = subjects.with_channel_names(reader, rows[:limit])
    return page, f"{(page[-1]['ruled_at'] - _EPOCH) // _TICK}-{page[-1]['id']}" if len(rows) > len(page) else None
