"""Find the time that a question asks about, on the asker's calendar."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from pipeline.records.limits import FIRST_YEAR, LAST_YEAR
from pipeline.text.dates import Period, find_date, resolve

DAY = timedelta(days=1)
# People speak of a day before it and after it, and their day begins before or after the asker's.
LEAD, LAG, LEAD_OF_PLANS = DAY, 7 * DAY, 30 * DAY

_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_NUMBERS = {"a": 1, "one": 1, "two": 2, "three": 3, "few": 4, "four": 4, "five": 5, "six": 6, "seven": 7, "ten": 10}
_COUNT, _UNIT = rf"\d{{1,2}}|{'|'.join(_NUMBERS)}", "|".join(_DAYS)
_DAYS_AHEAD = {"the day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1} | dict.fromkeys(
    ("today", "tonight", "this morning", "this afternoon", "this evening"), 0
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_STEPS = {"last": -1, "this": 0, "next": 1}
_RELATIVE = re.compile(
    rf"\b(?:(?P<day>{'|'.join(_DAYS_AHEAD)})"
    rf"|(?:the )?(?:past|(?<=the )last|last(?= (?:{_COUNT}) )) (?:(?P<count>{_COUNT}) )?(?P<stretch>{_UNIT})s?"
    rf"|(?P<back>{_COUNT}) (?P<ago>{_UNIT})s? ago"
    rf"|(?P<step>last|this|next) (?P<unit>weekend|week|month|year|{'|'.join(_WEEKDAYS)}))(?:['’]s)?\b"
    r"|\b(?P<dotted>\d\d?\.\d\d?\.\d{4})\b",
    re.IGNORECASE,
)
_BEFORE = re.compile(r"\b(?:(since|after)|on|in|during|over|from|for|of) $", re.IGNORECASE)


class AskedTime(NamedTuple):
    period: Period
    spoken_of: Period
    """When people are likely to have spoken of that period."""
    rest: str
    """The question without the phrase."""


def time_named(question: str, now: datetime) -> AskedTime | None:
    """Read the first time phrase, in the zone of `now`. A date with no year is the latest that has begun."""
    if not FIRST_YEAR <= now.year <= LAST_YEAR:
        return None
    if match := _RELATIVE.search(question):
        phrase, period = match[0], _relative(match, now)
    else:
        phrase = find_date(question) or ""
        period = resolve(phrase, now, "past")
    if period is None:
        return None
    before, _, after = question.partition(phrase)
    if (preposition := _BEFORE.search(before)) and preposition[1]:
        period = Period(period.start, max(period.end, now))
    lead = LEAD_OF_PLANS if period.start > now else LEAD
    spoken_of = Period(min(period.start, now) - lead, period.end + min(LAG, 3 * (period.end - period.start)))
    return AskedTime(period, spoken_of, f"{_BEFORE.sub('', before).rstrip()}{after}".strip())


def _relative(match: re.Match[str], now: datetime) -> Period | None:
    found = {name: text.lower() for name, text in match.groupdict().items() if text}
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)

    def days(first: int, count: int = 1) -> Period:
        return Period(today + first * DAY, today + (first + count) * DAY)

    def number(name: str) -> int:
        return int(word) if (word := found.get(name, "")).isdecimal() else _NUMBERS.get(word, 1)

    if "dotted" in found:
        return resolve("{2}-{1:0>2}-{0:0>2}".format(*found["dotted"].split(".")), now, "past")
    if "day" in found:
        return days(_DAYS_AHEAD.get(found["day"], 0))
    if "stretch" in found:
        length = number("count") * _DAYS.get(found["stretch"], 1)
        return days(-length, length + 1)
    if "ago" in found:
        length = _DAYS.get(found["ago"], 1)
        return days(-number("back") * length - length // 2, length)
    step, unit = _STEPS.get(found["step"], 0), found["unit"]
    monday = 7 * step - today.weekday()
    if unit == "week":
        return days(monday, 7)
    if unit == "weekend":
        return days(monday + 5, 2)
    return resolve(f"{found['step']} {unit}", now, "future" if step >= 0 else "past")
