"""Reads a time as a spreadsheet spells it."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal

from pipeline.records.times import stated_time

Order = Literal["day first", "month first"]

_LONGEST = 80
_TIME_OF_DAY = re.compile(
    r"""(?:[\s,T]|\ AT\ )+(?P<hour>\d\d?)(?P<rest>[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?)\s*(?:(?P<half>[AP])\.?\s?M\.?)?
    \s*(?P<zone>Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?$""",
    re.VERBOSE,
)
_WEEKDAY_OR_ORDINAL = re.compile(r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(?<=\d)(?:ST|ND|RD|TH)\b|(?<=SEP)T\b")
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\. ?\d+")
_FORMATS: dict[Order | None, list[str]] = {
    None: ["%Y %m %d", *(f"{day} {year}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%Y", "%y"))],
    "day first": ["%d %m %Y", "%d %m %y"],
    "month first": ["%m %d %Y", "%m %d %y"],
}
# A date in a cell that is formatted as a number is a count of days. Five digits reach from 1927 to 2173.
_SERIAL = re.compile(r"[1-9][0-9]{4}(?:[.,][0-9]+)?")
_DAY_ZERO = datetime.combine(date(1899, 12, 30), time())
_DECIMAL_COMMA = re.compile(r"(?<=^[0-9]{10}),(?=[0-9]+$)")


def order_shown_by(cell: str) -> Order | None:
    """Return the order of day and month, if the cell can be read in only one."""
    days = _days(_parts(cell)[0])
    return next(iter(days)) if len(days) == 1 else None


def cell_time(cell: str, orders: Collection[Order]) -> datetime:
    """Read a time, with its offset if it has one. `orders` are those that the file's other dates show."""
    if _SERIAL.fullmatch(cell):
        return _DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    day, clock = _parts(cell)
    if not (days := _days(day)):
        return stated_time(_DECIMAL_COMMA.sub(".", cell))
    fitting = set(days.values())
    if len(fitting) > 1:
        if len(orders) != 1:
            why = "the file has dates in both orders" if orders else "no other date in the file settles it"
            one, other = (f"{each.day} {each:%B}" for each in days.values())
            raise ValueError(f"{cell} may be {one} or {other}, and {why}; format the column as yyyy-mm-dd hh:mm:ss")
        fitting = {days[order] for order in orders}
    try:
        moment = datetime.combine(fitting.pop(), _time_of(clock) if clock else time())
    except ValueError:
        raise ValueError(f"{cell} has no such time of day") from None
    return stated_time(moment)


def _parts(cell: str) -> tuple[str, re.Match[str] | None]:
    text = cell.upper() if len(cell) <= _LONGEST else ""
    clock = _TIME_OF_DAY.search(text)
    return (text[: clock.start()] if clock else text), clock


@lru_cache(maxsize=4096)
def _days(text: str) -> dict[Order | None, date]:
    """Return the days that a date may mean, by the order that each assumes."""
    words = " ".join(re.split(r"[\s,./年月日-]+", _WEEKDAY_OR_ORDINAL.sub("", text))).strip()
    days: dict[Order | None, date] = {}
    for order, formats in _FORMATS.items():
        for each in formats:
            with suppress(ValueError):
                days[order] = datetime.strptime(words, each).replace(tzinfo=UTC).date()
                break
    # No locale puts the month first between dots.
    return {None: days["day first"]} if "day first" in days and _DOTTED.fullmatch(text) else days


def _time_of(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "P" else 0)
    rest = re.sub("[:.]", ":", clock["rest"], count=2)
    return time.fromisoformat(f"{hour:02}{rest}{clock['offset'] or ('Z' if clock['zone'] else '')}")
