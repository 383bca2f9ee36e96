"""A page of a long list, and the place on it of the row that an analyst has just acted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fastapi import HTTPException

from conflict.claims import content_id
from factfold.console.visit import Visit
from storage.database import Row

DAMAGED_LINK = "This link to a later page is damaged. Start again from the first page."
ROWS_ABOVE = 3


@dataclass(frozen=True)
class Page:
    """The rows of one page, and the addresses that the macro `pager` offers. An address that does not apply is ''."""

    rows: Sequence[Row]
    first: str = ""
    previous: str = ""
    next: str = ""
    start: int | None = None
    """How many rows come before it, if that is known."""


def page_of(visit: Visit, size: int, read: Callable[[int, int], Sequence[Row]]) -> Page:
    """Read the page that the address asks for with `start`. `read` takes an offset and a limit."""
    start = _number(visit["start"])
    rows = read(start, size + 1)
    return Page(
        rows[:size],
        first=visit.varied(start="") if start > size else "",
        previous=visit.varied(start=max(start - size, 0)) if start else "",
        next=visit.varied(start=start + size) if len(rows) > size else "",
        start=start,
    )


def in_place(visit: Visit, rows: Sequence[Row], acted_on: Sequence[Row]) -> list[Row]:
    """Put the row that was acted on back where it was shown, marked `in_hand`, and give each row its `place`.

    A place is an index and the rows just above, since colleagues may take rows out of the list meanwhile.
    """
    others = [row for row in rows if _mark(row) not in map(_mark, acted_on)]
    marks = list(map(_mark, others))
    index, *above = visit["place"].split(".")
    at = min(_number(index), max((marks.index(mark) + 1 for mark in above if mark in marks), default=0))

    def placed(row: Row, index: int, *, in_hand: bool = False) -> Row:
        return row | {"in_hand": in_hand, "place": ".".join([str(index), *marks[:index][-ROWS_ABOVE:]])}

    listed = [placed(row, index) for index, row in enumerate(others)]
    return [*listed[:at], *(placed(row, at, in_hand=True) for row in acted_on), *listed[at:]]


def _mark(row: Row) -> str:
    # Two people's verdicts on the same pair of values have the same id.
    return content_id(row.get("subject"), row["id"])[:6]


def _number(text: str) -> int:
    if text and not (text.isdecimal() and len(text) < 10):
        raise HTTPException(422, DAMAGED_LINK)
    return int(text or 0)
