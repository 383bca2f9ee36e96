"""Conflicts over time, by extractor, key and rule."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from fastapi import APIRouter, Response

from factfold.console.log_view import LogView
from factfold.console.visit import Analyst
from storage.database import Row

FIELDS = ("extractor", "key", "rule")
MOST_BARS = 100
MOST_LANES = 8

router = APIRouter()


@dataclass(frozen=True)
class Period:
    """The time that one bar covers."""

    name: str
    most_days: int
    start_of: Callable[[date], date]
    label: str

    def after(self, start: date) -> date:
        return self.start_of(start + timedelta(days=self.most_days))

    def starts(self, first: date, last: date) -> list[date]:
        found = [self.start_of(first)]
        while (following := self.after(found[-1])) <= last:
            found.append(following)
        return found


PERIODS = (
    Period("day", 1, lambda day: day, "%Y-%m-%d"),
    Period("week", 7, lambda day: day - timedelta(days=day.weekday()), "week of %Y-%m-%d"),
    Period("month", 31, lambda day: day.replace(day=1), "%B %Y"),
    Period("year", 366, lambda day: day.replace(month=1, day=1), "%Y"),
)


@router.get("/charts")
def charts(visit: Analyst) -> Response:
    with visit.reader() as reader:
        view, drawn = LogView.of(visit, reader), None
        if not view.faults:
            view = view.for_counting(FIELDS)
            drawn = _drawn(view, view.counts([*FIELDS, "day"]))
        status = 422 if view.faults else 200
        return visit.page(reader, "charts.html", status, drawn=drawn, **view.form(found=drawn is not None))


def _drawn(view: LogView, rows: Sequence[Row]) -> Row | None:
    if not (days := {row["day"] for row in rows}):
        return None
    first, last = min(days), max(days)
    period = next((each for each in PERIODS if (last - first).days < each.most_days * MOST_BARS), PERIODS[-1])
    starts = period.starts(first, last)
    return {
        "period": period,
        "starts": starts,
        "total": sum(row["count"] for row in rows),
        "charts": [_chart(view, field, rows, period, starts) for field in FIELDS],
    }


def _chart(view: LogView, field: str, rows: Sequence[Row], period: Period, starts: Sequence[date]) -> Row:
    """Give each of the commonest values of a field a lane of bars. All lanes have one scale."""
    lanes: dict[str, Counter[date]] = defaultdict(Counter)
    for row in rows:
        lanes[row[field]][period.start_of(row["day"])] += row["count"]
    shown = sorted(lanes, key=lambda name: (-lanes[name].total(), name))[:MOST_LANES]

    def bar(name: str, place: int, start: date) -> Row:
        span = (datetime.combine(day, time(), UTC) for day in (start, period.after(start)))
        link = view.link_to_counted(*span, **{field: name})
        return {"place": place, "when": start.strftime(period.label), "count": lanes[name][start], "link": link}

    return {
        "field": field,
        "left_out": len(lanes) - len(shown),
        "highest": max(count for name in shown for count in lanes[name].values()),
        "lanes": [
            {
                "name": name,
                "total": lanes[name].total(),
                "link": view.link_to_counted(**{field: name}),
                "bars": [bar(name, place, start) for place, start in enumerate(starts) if lanes[name][start]],
            }
            for name in shown
        ],
    }
