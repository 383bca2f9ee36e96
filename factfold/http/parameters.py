"""Query parameters that several routes share, and the check for unknown ones."""

from datetime import datetime
from typing import Annotated

from fastapi import HTTPException, Query, Request
from fastapi.dependencies.utils import get_flat_params
from pydantic import AfterValidator, BeforeValidator

from pipeline.read.search.searcher import MAX_QUESTION_CHARACTERS
from pipeline.records.fields import OptionalId
from pipeline.records.times import asked_close, asked_time
from pipeline.text.cleaning import clean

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


def refuse_unknown(request: Request) -> None:
    """Refuse a parameter that the route does not take, since ignoring a misspelt filter gives a wrong answer."""
    known = [field.alias for field in get_flat_params(request.scope["route"].dependant)]
    if unknown := ", ".join(clean(name[:60]) for name in request.query_params if name not in known):
        raise HTTPException(422, f"this route does not take {unknown}; it takes {', '.join(known) or 'no parameter'}")
