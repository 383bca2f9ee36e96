"""The part of the conflict log that an address asks for, which the log, its CSV and its charts share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from conflict.decisions import RULES
from factfold.console.visit import Visit
from pipeline.review.filters import OUTCOMES, log_filter
from storage import conflict_log, tenants
from storage.conflict_log import NO_EXTRACTOR, Filter
from storage.database import Row
from storage.reading import Reader
from storage.subjects import suggestions

FILTERS = (
    *("subject", "key", "outcome", "rule", "extractor", "said_in", "since", "until"),
    *("open", "without_void", "all_audiences"),
)
PEOPLE_SUGGESTED = 10


@dataclass(frozen=True)
class LogView:
    visit: Visit
    reader: Reader
    asked: Filter
    faults: dict[str, str]
    counted_from: datetime | None = None
    """Where counting starts, if the filters leave more entries than a page counts."""

    @classmethod
    def of(cls, visit: Visit, reader: Reader) -> "LogView":
        if visit["all_audiences"]:
            reader = Reader.for_all_audiences(reader.connection, reader.tenant, visit.grant.channels)
        asked, faults = log_filter(reader, visit.fields, only_open=bool(visit["open"]))
        return cls(visit, reader, replace(asked, without_void=bool(visit["without_void"])), faults)

    @property
    def filters(self) -> dict[str, str]:
        return {name: self.visit[name] for name in FILTERS}

    def link(self, page: str, /, **changes: object) -> str:
        """Build the address of a page, keeping the filters."""
        return self.visit.link(page, **self.filters | changes)

    def for_counting(self, fields: Sequence[str]) -> "LogView":
        """Narrow it to what is counted: the recent entries, unless the analyst has asked to wait for the `whole`."""
        asked, reader = conflict_log.as_counted(self.asked, fields), self.reader
        where = reader.connection, reader.tenant, reader.audience
        start = None if self.visit["whole"] else conflict_log.recent_start(*where, asked)
        return replace(self, asked=replace(asked, since=start or asked.since), counted_from=start)

    def counts(self, fields: Sequence[str]) -> list[Row]:
        reader = self.reader
        rows = conflict_log.counts(reader.connection, reader.tenant, reader.audience, self.asked, fields)
        return [row | {"extractor": row["extractor"] or NO_EXTRACTOR} if "extractor" in row else row for row in rows]

    def link_to_counted(self, start: datetime | None = None, end: datetime | None = None, /, **fields: object) -> str:
        """Build the address of exactly the entries that were counted for these fields, from `start` to before `end`."""
        since, until = self.asked.since, self.asked.until
        span = {}
        if first := (start if start and (since is None or start >= since) else self.counted_from):
            span["since"] = first.date().isoformat()
        if end and (until is None or end <= until):
            span["until"] = (end - timedelta(days=1)).date().isoformat()
        return self.link("", **span | fields | {"without_void": int(self.asked.without_void)})

    def form(self, *, found: bool) -> Row:
        """Gather what the form of filters shows. Unless something was `found`, it suggests whom the person may be."""
        reader, person = self.reader, self.visit["subject"]
        keys = tenants.catalogue(reader.connection, reader.tenant).keys
        suggested = suggestions(reader, person, PEOPLE_SUGGESTED) if person and not found else []
        return {
            "view": self,
            "faults": self.faults,
            "choices": {"outcome": OUTCOMES, "rule": RULES, "key": keys},
            "suggested": [row for row in suggested if row["subject"] != self.asked.subject],
            "day_before_count": self.counted_from and self.counted_from - timedelta(days=1),
        }
