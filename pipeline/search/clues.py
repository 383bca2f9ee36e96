"""The people and the dates that a question names."""

import re
from calendar import month_abbr
from datetime import UTC, datetime, timedelta

from dateutil.relativedelta import relativedelta

from pipeline.extraction.words import holds_name
from pipeline.sources.limits import FIRST_YEAR, LAST_YEAR
from storage import merges, people
from storage.reading import Reader

MOST_PEOPLE = 8
# People speak of a day after it, and a day in their zone begins before or after UTC's.
LEAD, LAG = timedelta(days=1), timedelta(days=7)

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\b{_YEAR}-(?P<month>\d\d)(?:-{_DAY})?",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        rf"\b(?:in|during|last|of) {_MONTH}",
        rf"\b(?:in|during|of) {_YEAR}",
    )
]
_DAYS_BACK = {"today": 0, "yesterday": 1, "this week": 7, "last week": 14, "this month": 31, "last month": 62}
_MONTH_NUMBERS = {name.lower(): number for number, name in enumerate(month_abbr)}


def people_named(reader: Reader, question: str) -> dict[str, str]:
    """Each of their ids, with the name that the question uses."""
    called = people.called(reader.connection, reader.tenant, set(re.findall(r"\w+", question.lower())))
    in_full = {id_: name for id_, name in called.items() if holds_name(question, name)}
    first_names = {name.split()[0] for name in in_full.values()}
    named = in_full | {id_: name.split()[0] for id_, name in called.items() if name.split()[0] not in first_names}
    return {
        id_: name
        for person, name in list(named.items())[:MOST_PEOPLE]
        for id_ in merges.ids_of(reader.connection, reader.tenant, person)
    }


def period_named(question: str, now: datetime) -> tuple[datetime, datetime] | None:
    """When what is asked about would have been said. A date with no year is the latest that has begun."""
    if not FIRST_YEAR <= now.year <= LAST_YEAR:
        return None
    for phrase, days in _DAYS_BACK.items():
        if re.search(rf"\b{phrase}\b", question, re.IGNORECASE):
            return now - timedelta(days=days) - LEAD, now + LEAD
    match = next(filter(None, (pattern.search(question) for pattern in _DATES)), None)
    if match is None:
        return None
    year, month, day = (match.groupdict().get(part) for part in ("year", "month", "day"))
    month_number = int(month) if month and month.isdecimal() else _MONTH_NUMBERS.get((month or "jan")[:3].lower(), 0)
    try:
        start = datetime(int(year or now.year), month_number, int(day or 1), tzinfo=UTC)
        start -= relativedelta(years=int(not year and start > now))
    except (ValueError, OverflowError):
        return None
    length = relativedelta(days=1) if day else relativedelta(months=1) if month else relativedelta(years=1)
    return start - LEAD, start + length + LAG
