"""Reads the ways a record may state a time."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from pipeline.records.limits import FIRST_YEAR, LAST_YEAR
from pipeline.text.cleaning import clean

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# Below this (1973) a number is far more likely a year, 20250301 or a counter than a time.
_SMALLEST_UNIX_SECONDS = 10**8
_SMALLEST_UNIX_MILLISECONDS = 10**11
_LARGEST_UNIX_MILLISECONDS = 10**14
_EXPECTED = "write ISO 8601, such as 2025-03-01T09:30:00Z, or Unix seconds or milliseconds"
_YEARS = f"the years {FIRST_YEAR} to {LAST_YEAR}"


def turn_time(value: object, timezone: str | None) -> datetime:
    """Read a turn's time, with the offset that it was written in."""
    moment = stated_time(value)
    if moment.tzinfo is None:
        if timezone is None:
            raise ValueError(
                f'{value} has no UTC offset; add one, such as Z or +02:00, or a "timezone", such as "Europe/Berlin"'
            )
        moment = moment.replace(tzinfo=ZoneInfo(timezone))
    return moment


def claim_time(value: object) -> datetime:
    moment = stated_time(value)
    if moment.tzinfo is not None:
        return moment.astimezone(UTC)
    if len(clean(str(value)).strip()) > len("2025-03-01"):
        raise ValueError(f"{value} has no UTC offset; add one, such as Z or +02:00, or give a plain date")
    return moment.replace(tzinfo=UTC)


def asked_time(text: str) -> datetime:
    """A time in a question, which is UTC unless it has an offset. In a URL, a bare + has become a space."""
    try:
        if re.fullmatch(r"[0-9]{9,13}(\.[0-9]+)?", text):
            return _from_unix(Decimal(text))
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)|(?<=\.\d{6}) (?=\d)", "+", text))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("give an ISO 8601 time, such as 2025-06-01 or 2025-06-01T09:30:00Z") from None


def stated_time(value: object) -> datetime:
    """Read a time as it is stated, which may be without an offset."""
    if isinstance(value, str):
        try:
            # The hyphen keeps Unix digits from being read as ISO 8601's compact form.
            moment = datetime.fromisoformat(value) if value[4:5] == "-" else _from_other_text(value)
        except ValueError:
            moment = _from_other_text(value)
    elif isinstance(value, datetime):
        moment = value
    elif isinstance(value, date):
        moment = datetime.combine(value, datetime.min.time())
    elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        moment = _from_unix(value if isinstance(value, int) else Decimal(str(value)))
    else:
        raise ValueError(f"is not a time; {_EXPECTED}")
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"{value} is outside {_YEARS}")
    return moment


def asked_close(text: str) -> datetime:
    """The last moment that a reader means: a bare date includes that day."""
    moment = asked_time(text)
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"{text} is outside {_YEARS}")
    return moment + timedelta(days=1, microseconds=-1) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else moment


def _from_other_text(text: str) -> datetime:
    text = clean(text).strip()
    if _NUMBER.fullmatch(text):
        return _from_unix(Decimal(text))
    try:
        return datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
    except ValueError:
        raise ValueError(f"{text[:60]!r} is not a time; {_EXPECTED}") from None


def _from_unix(number: int | Decimal) -> datetime:
    if number != number or not -_LARGEST_UNIX_MILLISECONDS < number < _LARGEST_UNIX_MILLISECONDS:
        raise ValueError(f"{str(number)[:60]} is outside {_YEARS}; {_EXPECTED}")
    size = max(number, -number)
    if size < _SMALLEST_UNIX_SECONDS:
        raise ValueError(f"{number} is too small for a Unix time; {_EXPECTED}")
    microseconds_in_unit = 1_000 if size >= _SMALLEST_UNIX_MILLISECONDS else 1_000_000
    return _EPOCH + timedelta(0, 0, round(number * microseconds_in_unit))
