"""Resolve the time phrases that the model copied, counting from the turn's own time and zone."""

import re
import threading
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from pipeline.extraction.proposal import Proposal
from pipeline.extraction.quotes import find_quote
from storage.rows import Turn

Direction = Literal["past", "future"]

# Left to guess, dateparser tries some 200 languages on each phrase that it does not know.
LANGUAGES = ["en", "es", "fr", "de", "pt", "it", "ru", "zh", "ja"]
MAX_PHRASE_CHARACTERS = 60

_PREPOSITIONS = re.compile(
    r"^((since|from|until|till?|through|starting|beginning|as of|back|on|for|in(?= (\D|\d{4}))"
    r"|desde|hasta|depuis|seit|ab|bis|até|dal|с|до) +)+|^[从從自]|(から|まで|开始|以来|起)$"
)
_FUTURE_OPENINGS = ("starting ", "beginning ")
# dateparser reads a lone small number as a month, and "now" is what a claim means anyway.
_NO_DATE = re.compile(r"(the )?\d{1,3}(st|nd|rd|th)?|(right |just )?now( on)?")
# dateparser keeps the settings of the parse in progress in shared objects.
_PARSER_LOCK = threading.Lock()


class _Period(NamedTuple):
    start: datetime
    end: datetime


def validity(proposal: Proposal, turn: Turn) -> tuple[datetime | None, datetime | None]:
    """When the claim became true and when it ended; the end never comes before the start."""
    ahead = proposal.tense == "future" or (proposal.since or "").casefold().startswith(_FUTURE_OPENINGS)
    if proposal.op == "retract":
        ended = _resolve(proposal.since or proposal.until, turn, "future" if ahead else "past")
        return (ended.start if ended else None), None

    since = _resolve(proposal.since, turn, "future" if ahead else "past")
    start = since.start if since else None
    if proposal.tense == "past":
        until = _resolve(proposal.until, turn, "past")
        ended_at = min(until.start, turn.ts) if until else turn.ts
        return (start if start and start <= ended_at else None), ended_at

    until = _resolve(proposal.until, turn, "future")
    if until is None:
        return start, None
    # "Until tonight" has not ended yet, though today has begun.
    end = until.end if until.start <= turn.ts < until.end else until.start
    return start, (None if start and end < start else end)


def _resolve(phrase: str | None, turn: Turn, direction: Direction) -> _Period | None:
    if not phrase or len(phrase) > MAX_PHRASE_CHARACTERS or not find_quote(phrase, turn.text):
        return None
    phrase = " ".join(phrase.casefold().split()).strip(".,!")
    if phrase.startswith("since "):
        direction = "past"
    phrase = re.sub(r"^(\d{4})年$", r"\1", _PREPOSITIONS.sub("", phrase))
    if _NO_DATE.fullmatch(phrase):
        return None
    try:
        now = turn.ts.astimezone(_zone(turn.timezone))
        current = _parse(phrase, now, "current_period")
        if current is None:
            # dateparser knows "last Friday", but not "last June".
            which, _, rest = phrase.partition(" ")
            if which not in ("last", "next", "this"):
                return None
            return _parse(rest, now, {"last": "past", "next": "future"}.get(which, direction))
        # "From March", said in March, is this March in either direction.
        return current if current.start <= now < current.end else _parse(phrase, now, direction)
    except (ValueError, OverflowError):
        return None


def _parse(phrase: str, now: datetime, prefer: str) -> _Period | None:
    # Imported here because it is slow to load, and most claims have no time phrase.
    from dateparser.date import DateDataParser

    settings: Any = {
        "RELATIVE_BASE": now.replace(tzinfo=None),
        "TIMEZONE": "UTC",
        "RETURN_AS_TIMEZONE_AWARE": False,
        "PREFER_DATES_FROM": prefer,
        "PREFER_DAY_OF_MONTH": "first",
        "PREFER_MONTH_OF_YEAR": "first",
    }
    with _PARSER_LOCK:
        found = DateDataParser(languages=LANGUAGES, settings=settings).get_date_data(phrase)
    if found.date_obj is None or not 1900 <= found.date_obj.year <= 2200:
        return None
    start = found.date_obj.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=now.tzinfo)
    if found.period == "year":
        start = start.replace(month=1, day=1)
        end = start.replace(year=start.year + 1)
    elif found.period == "month":
        start = start.replace(day=1)
        end = (start + timedelta(days=31)).replace(day=1)
    else:
        end = start + timedelta(days=1)
    return _Period(start.astimezone(UTC), end.astimezone(UTC))


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (KeyError, ValueError, OSError):
        return UTC
