from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from pipeline.text.relative_dates import with_dates

WEDNESDAY_NIGHT = datetime(2025, 3, 12, 23, 30, tzinfo=ZoneInfo("America/Los_Angeles"))


@pytest.mark.parametrize(
    "dated",
    [
        "Tomorrow [2025-03-13], not the day after tomorrow [2025-03-14]",
        "it broke yesterday [2025-03-11] and 3 days ago [2025-03-09]",
        "next week [week of 2025-03-17] or last month [2025-02] or next year [2026]",
        "I will ship in two weeks [week of 2025-03-24]",
        "let's meet on Friday [2025-03-14] at 3",
        "done by Monday [2025-03-17]",
        "it crashed on Monday [2025-03-10]",
        "next Monday [2025-03-17], unlike last Friday [2025-03-07] and last weekend [weekend of 2025-03-08]",
        # Each of these is in doubt, or is no date.
        "next Friday, or last Monday",
        "we agreed to ship on Friday",
        "let's meet on Friday, March 21 or on Friday 28 March",
        "I built it in two weeks, in the last week of May",
        "call Sys.today() or see https://example.org/today",
    ],
)
def test_a_phrase_gets_its_date_unless_in_doubt(dated):
    plain = "".join(part.partition(" [")[0] for part in dated.split("]"))
    assert with_dates(plain, WEDNESDAY_NIGHT) == dated
