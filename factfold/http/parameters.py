"""Query parameters that several routes share, paging among them, and the check for unknown ones."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import islice
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Query, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header
from pydantic import AfterValidator, BeforeValidator, TypeAdapter
from pydantic_core import to_json

from pipeline.read.search.searcher import MAX_QUESTION_CHARACTERS
from pipeline.records.fields import OptionalId
from pipeline.records.times import asked_close, asked_time
from pipeline.text.cleaning import clean
from storage.database import Row

LARGEST_LIMIT = 10**9

Subject = Annotated[OptionalId, Query(description="Only this subject, by id or unique name.")]
Channel = Annotated[
    OptionalId,
    Query(description="The channel that you speak in. Its private memory is seen if the token was granted it."),
]
Moment = Annotated[datetime | None, BeforeValidator(lambda text: asked_time(str(text)) if text else None), Query()]
Start = Annotated[datetime, BeforeValidator(lambda text: asked_time(str(text))), Query()]
Until = Annotated[
    datetime | None,
    BeforeValidator(lambda text: asked_close(str(text)) if text else None),
    Query(description="A date includes its day."),
]
SaidIn = Annotated[OptionalId, Query(description="Only what was said in this channel. `channel` stays the audience.")]
# `?history` alone is as good as `?history=true`.
Flag = Annotated[bool, BeforeValidator(lambda given: given == "" or given), Query()]
Question = Annotated[str, Query(min_length=1, max_length=MAX_QUESTION_CHARACTERS), AfterValidator(clean)]


@dataclass(frozen=True)
class Page:
    """The part of a list that was asked for. A cursor holds the sort key of the last row, so writes shift nothing."""

    limit: Annotated[
        int | None, Query(ge=1, le=LARGEST_LIMIT, description="At most this many rows. Without it, all of them.")
    ] = None
    cursor: Annotated[str | None, Query(description="The `next_cursor` of the page before.")] = None

    @property
    def rows_to_read(self) -> int | None:
        """One more than the limit, which tells whether a page follows."""
        return self.limit and self.limit + 1

    def after(self, shape: object) -> Any:
        """Read the sort key in the cursor, which must have this type. It is None for the first page."""
        if not self.cursor:
            return None
        try:
            place = _adapter(shape).validate_json(urlsafe_b64decode(f"{self.cursor}=="), strict=True)
            if isinstance(place, tuple) and any(isinstance(part, str) and "\0" in part for part in place):
                raise ValueError
        except ValueError:
            raise HTTPException(422, "cursor: give the next_cursor of this route's last answer") from None
        return place

    def answer(self, name: str, rows: Iterable[Row], place_of: Callable[[Row], object]) -> dict[str, object]:
        """Build the body from the rows that follow the cursor."""
        found = list(islice(rows, self.rows_to_read))
        if self.limit is None and not self.cursor:
            return {name: found}
        shown = found[: self.limit]
        last = to_json(place_of(shown[-1])) if len(found) > len(shown) else None
        return {name: shown, "next_cursor": last and urlsafe_b64encode(last).decode().rstrip("=")}

    def of_list(self, name: str, rows: Sequence[Row]) -> dict[str, object]:
        """Build the body from a list that is worked out whole and has no lasting order. Its cursor is a position."""
        start = max(self.after(int) or 0, 0)
        return self.answer(name, rows[start:], lambda _: start + (self.limit or 0))


Paged = Annotated[Page, Depends()]
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def refuse_unknown(request: Request) -> None:
    """Refuse a parameter that the route does not take, since ignoring a misspelt filter gives a wrong answer."""
    fields = get_flat_params(request.scope["route"].dependant)
    known = [field.alias for field in fields if not isinstance(field.field_info, Header)]
    if unknown := ", ".join(clean(name[:60]) for name in request.query_params if name not in known):
        raise HTTPException(422, f"this route does not take {unknown}; it takes {', '.join(known) or 'no parameter'}")
