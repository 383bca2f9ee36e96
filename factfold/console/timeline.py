"""Where a person's versions and decay curves go on a shared time axis. Positions are percentages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from conflict.decay import decayed
from storage.database import Row

CURVE_POINTS = 40
TICKS = 4
HEAVIEST = 1.3
SHORTEST_SPAN = timedelta(days=30)
AHEAD = 0.15
THINNEST_BAR = 0.8


@dataclass(frozen=True)
class Axis:
    start: datetime
    end: datetime

    @classmethod
    def around(cls, facts: Sequence[Row], at: datetime) -> "Axis":
        times = [
            at,
            *(fact[name] for fact in facts for name in ("valid_from", "valid_to", "confirmed_at") if fact[name]),
        ]
        span = max(max(times) - min(times), SHORTEST_SPAN)
        return cls(max(times) - span * 1.03, max(times) + span * AHEAD)

    def place(self, moment: datetime) -> float:
        return round(100 * (moment - self.start) / (self.end - self.start), 2)

    @property
    def ticks(self) -> list[tuple[float, datetime]]:
        return [(100 * step / TICKS, self.start + (self.end - self.start) * step / TICKS) for step in range(TICKS)]


def drawn_slots(facts: Sequence[Row], axis: Axis) -> list[Row]:
    slots = [list(versions) for _, versions in groupby(facts, lambda fact: fact["slot"])]
    return [
        {
            "keys": sorted({fact["key"] for fact in versions}),
            "half_life_days": versions[-1]["half_life_days"],
            "name": versions[0]["slot"],
            "versions": [fact | _bar_and_curve(fact, axis) for fact in versions],
        }
        for versions in slots
    ]


def _bar_and_curve(fact: Row, axis: Axis) -> Row:
    start = fact["valid_from"] or fact["valid_to"] or fact["confirmed_at"]
    # What never held is a mark at its date, not a span.
    has_held = fact["status"] in ("current", "past", "upcoming") and fact["valid_from"]
    end = (fact["valid_to"] or axis.end) if has_held else start
    since = max(start, min(fact["confirmed_at"], end))
    moments = [since + (end - since) * step / CURVE_POINTS for step in range(CURVE_POINTS + 1)] if end > since else []
    weights = (decayed(fact["strength"], fact["confirmed_at"], fact["half_life_days"], each) for each in moments)
    points = (
        f"{axis.place(each)},{100 - 100 * weight / HEAVIEST:.1f}" for each, weight in zip(moments, weights, strict=True)
    )
    curve = "" if fact.get("is_said_later") else " ".join(points)
    return {
        "x": axis.place(start),
        "width": round(max(axis.place(end) - axis.place(start), THINNEST_BAR), 2),
        "curve": curve and f"{axis.place(since)},100 {curve} {axis.place(end)},100",
    }
