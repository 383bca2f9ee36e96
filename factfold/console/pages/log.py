"""The conflict log, its counts and its CSV."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from itertools import chain

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from factfold.console.entries import with_conversations
from factfold.console.log_view import LogView
from factfold.console.visit import Analyst, Visit
from factfold.plain_text import SEPARATORS, as_csv, iso, log_as_spreadsheet
from pipeline.review.filters import counted_fields
from storage import conflict_log
from storage.conflict_log import Filter
from storage.database import Row
from storage.reading import Reader

PAGE_ENTRIES = 20
PAGE_COUNTS = 100
CSV_ENTRIES_AT_ONCE = 1000
DAMAGED_LINK = "This link to a later page is damaged. Start again from the log."
BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel does not take a file for UTF-8.
_LENGTHS = {"day": timedelta(days=1), "week": timedelta(weeks=1)}

router = APIRouter()


@router.get("/")
def log(visit: Analyst) -> Response:
    with visit.reader() as reader:
        view = LogView.of(visit, reader)
        fields = _count_by(view)
        if fields and not view.faults:
            return visit.page(reader, "counts.html", **_counts(view.for_counting(fields), fields))
        found = [] if view.faults else _page(view.reader, _from_place(visit, view.asked), PAGE_ENTRIES + 1)
        last = found[PAGE_ENTRIES - 1] if len(found) > PAGE_ENTRIES else None
        return visit.page(
            reader,
            "log.html",
            422 if view.faults else 200,
            entries=_shown(view, found[:PAGE_ENTRIES]),
            older=last and f"{iso(last['decided_at'])}_{last['id']}",
            **view.form(found=bool(found)),
        )


@router.get("/log.csv")
def log_csv(visit: Analyst) -> Response:
    with visit.reader() as reader:
        view = LogView.of(visit, reader)
        fields = _count_by(view)
        counts = view.counts(fields) if fields and not view.faults else None
    if view.faults:
        return log(visit)

    def entries(asked: Filter) -> Iterator[Row]:
        """Fetch the entries a page at a time, so that a slow download holds no connection."""
        while True:
            with visit.reader() as reader:
                page = _page(reader, asked, CSV_ENTRIES_AT_ONCE)
            if not page:
                return
            yield from page
            asked = replace(asked, before_at=page[-1]["decided_at"], before_id=page[-1]["id"])

    separator = visit["separator"] if visit["separator"] in SEPARATORS else ","
    if counts is None:
        lines = log_as_spreadsheet(entries(view.asked), separator)
    else:
        lines = as_csv([*fields, "count"], counts, separator)
    saved_as = {"Content-Disposition": 'attachment; filename="conflicts.csv"'}
    return StreamingResponse(chain([BYTE_ORDER_MARK], lines), media_type="text/csv", headers=saved_as)


def _count_by(view: LogView) -> list[str]:
    try:
        return counted_fields(view.visit["count_by"]) if view.visit["count_by"] else []
    except ValueError as error:
        view.faults["count_by"] = str(error)
        return []


def _from_place(visit: Visit, asked: Filter) -> Filter:
    if not visit["before"]:
        return asked
    moment, _, id_ = visit["before"].partition("_")
    try:
        return replace(asked, before_at=datetime.fromisoformat(moment), before_id=id_)
    except ValueError:
        raise HTTPException(422, DAMAGED_LINK) from None


def _page(reader: Reader, asked: Filter, limit: int) -> list[Row]:
    return list(conflict_log.entries(reader.connection, reader.tenant, reader.audience, asked, "newest_first", limit))


def _shown(view: LogView, entries: Sequence[Row]) -> list[Row]:
    """Give each entry its conversations, and the `link` that its card uses, both for the entry's own audience."""
    by_audience, shown = defaultdict(list), {}
    for entry in entries:
        by_audience[entry["audience"] or view.reader.audience].append(entry)
    for audience, own in by_audience.items():
        reader = replace(view.reader, audience=audience)

        def link(page: str, /, *, _channel: str = audience, **parameters: object) -> str:
            return view.visit.link(page, channel=_channel, **parameters) if page else view.link("", **parameters)

        labels = reader.channel_labels([audience]) if audience else {}
        for entry in with_conversations(reader, own):
            shown[entry["id"]] = entry | {"link": link, "audience_label": labels.get(entry["audience"])}
    return [shown[entry["id"]] for entry in entries]


def _counts(view: LogView, fields: Sequence[str]) -> Row:
    start = view.visit["start"] or "0"
    if not (start.isdecimal() and len(start) < 10):
        raise HTTPException(422, DAMAGED_LINK)
    rows, end = view.counts(fields), int(start) + PAGE_COUNTS
    return {
        "fields": fields,
        "rows": [row | {"link": _link_to(view, row)} for row in rows[int(start) : end]],
        "most": max((row["count"] for row in rows), default=0),
        "total": sum(row["count"] for row in rows),
        "further": end if len(rows) > end else None,
        **view.form(found=bool(rows)),
    }


def _link_to(view: LogView, counted: Row) -> str:
    fields = {name: value for name, value in counted.items() if name not in ("count", *_LENGTHS)}
    if (unit := next((unit for unit in _LENGTHS if unit in counted), None)) is None:
        return view.link_to_counted(**fields)
    start = datetime.combine(counted[unit], time(), UTC)
    return view.link_to_counted(start, start + _LENGTHS[unit], **fields)
