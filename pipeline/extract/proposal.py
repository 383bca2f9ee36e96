"""What either reader puts forward, before code has checked it."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pipeline.text.cleaning import clean
from storage.rows import Turn

SPEAKER = "me"


def _cleaned(value: object) -> object:
    return clean(value).strip() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_cleaned)]


class Proposal(BaseModel):
    # The quote comes first, so that the model has copied its evidence before it concludes anything.
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    turn: int
    quote: Text
    subject: Text
    op: Literal["assert", "correct", "retract"]
    key: Text
    value: Text
    target: Text | None = None
    tense: Literal["past", "present", "future"] = "present"
    since: Text | None = None
    until: Text | None = None
    confidence: Annotated[float, Field(allow_inf_nan=False)] = 0.8


class Reading(NamedTuple):
    proposals: list[Proposal]
    changes: dict[int, int | None]
    """The turns that sound like a change of something said earlier, each with the place in its text, if known."""
    recalled: Sequence[Turn] = ()
    """The turns from outside the window and its context that the model was shown for it."""


class Refused(Exception):
    """A check turned a proposal down."""

    def __init__(self, check: str, reason: str) -> None:
        super().__init__(check)
        self.check = check
        self.reason = reason
