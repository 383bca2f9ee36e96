"""Write the date beside an English phrase such as "tomorrow", so that a sentence can be read on any later day."""

import re
from datetime import datetime, timedelta

from pipeline.text.dates import Direction, resolve
from pipeline.text.tense import direction_of

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_AWAY = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1, "day after tomorrow": 2}
_DAYS_AWAY |= dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0)
_COUNTED = r"(?:\d\d?|an?|one|two|three|four|five|six) (?:day|week|month|year)s?"
_PHRASE = re.compile(
    rf"""(?<![\w/.`=_-])(?:
        (?P<near>{"|".join(map(re.escape, _DAYS_AWAY))})
        | (?<!the\ )(?<!my\ )(?<!our\ )(?:last|this|next)\ (?:week|month|year)(?!\ of) | (?P<weekend>last|this)\ weekend
        | (?<!half\ )(?:{_COUNTED.replace(" ", "[ ]")})\ ago | (?P<ahead>in\ {_COUNTED.replace(" ", "[ ]")})
        | (?:(?P<which>last|this|next|on|by|until)\ )(?P<weekday>{"|".join(_WEEKDAYS)})
          (?!,?\ \(?(?:the\ |of\ )?(?:\d+(?:st|nd|rd|th|[/.-]\d|\ [a-z]{{3}})|[a-z]+\.?\ \d\d?(?:st|nd|rd|th|\b(?!:))
             (?<!at\ \d)(?<!at\ \d\d)))
    )(?![\w/(`_'’-])""",
    re.IGNORECASE | re.VERBOSE,
)
_PROPOSING = re.compile(r"\b(?:let['’]?s|can|could|should|shall)\b(?! have)", re.IGNORECASE)
# With these a past verb says nothing of the day: "we agreed to ship on Friday".
_PLANNING = re.compile(r"\b(?:to|for|planned|scheduled|booked|agreed|decided|said|would)\b", re.IGNORECASE)


def with_dates(sentence: str, said_at: datetime) -> str:
    """Add a date in brackets to each relative phrase, counted in the zone of `said_at`. One in doubt gets none."""
    return _PHRASE.sub(lambda found: found[0] + (f" [{day}]" if (day := _date(found, said_at)) else ""), sentence)


def _date(found: re.Match[str], said_at: datetime) -> str | None:
    phrase = found[0].lower()
    if found["near"]:
        return f"{said_at + timedelta(days=_DAYS_AWAY.get(phrase, 0)):%Y-%m-%d}"
    if found["weekend"]:
        # Early in the week, "this weekend" may be either.
        weeks = -1 if phrase.startswith("last") else 0
        saturday = said_at + timedelta(days=5 - said_at.weekday(), weeks=weeks)
        return f"weekend of {saturday:%Y-%m-%d}" if weeks or said_at.weekday() > 2 else None
    if found["weekday"]:
        return _weekday(found, said_at)
    if found["ahead"] and direction_of(phrase, found.string) != "future":
        return None
    if (period := resolve(phrase, said_at, "future" if found["ahead"] else "past")) is None:
        return None
    start = period.start.astimezone(said_at.tzinfo)
    if "week" in phrase:
        return f"week of {start - timedelta(days=start.weekday()):%Y-%m-%d}"
    return f"{start:%Y}" if "year" in phrase else f"{start:%Y-%m}" if "month" in phrase else f"{start:%Y-%m-%d}"


def _weekday(found: re.Match[str], said_at: datetime) -> str | None:
    if found["weekday"].lower() not in _WEEKDAYS:
        return None
    which, offset = found["which"].lower(), _WEEKDAYS.index(found["weekday"].lower()) - said_at.weekday()
    # On a Monday, people disagree about which day "next Friday" is, and on a Friday about "last Monday".
    if which in ("next", "last"):
        weeks = 1 if which == "next" else -1
        return f"{said_at + timedelta(days=offset, weeks=weeks):%Y-%m-%d}" if offset * weeks <= 0 else None
    direction = _direction(found)
    if offset == 0 or direction is None or re.search(r"\b(?:weeks?|every|usually)\b", found.string, re.IGNORECASE):
        return None
    return f"{said_at + timedelta(days=offset % 7 - 7 * (direction == 'past')):%Y-%m-%d}"


def _direction(found: re.Match[str]) -> Direction | None:
    direction = direction_of(found[0], found.string)
    if direction == "past":
        return None if _PLANNING.search(found.string) else direction
    return "future" if direction or found["which"].lower() != "on" or _PROPOSING.search(found.string) else None
