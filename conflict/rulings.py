"""An analyst's word on a value in one slot."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Action(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    BOTH = "both"
    SET = "set"
    """Accepts a claim that the analyst has made."""
    WRONG = "wrong"
    CONFIRM = "confirm"
    ENDED = "ended"
    """Ends a version at the time of the ruling, and neither accepts nor rejects its claims."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ruling:
    """An analyst's decision on a value. It names turns and values, not claims, so it outlives re-extraction."""

    action: Action
    key: str
    value: str
    ends: bool = False
    """Whether it is about the ending of the value."""
    sources: frozenset[str]
    since: datetime
    """When the claim was said."""
    ruled_at: datetime
    pinned: bool = False
    holder_source: str | None = None
    holder_value: str | None = None
    challenger_claim: str | None = None
    decision_id: str | None = None
    """The id of the log entry that was ruled on. The decision on `challenger_claim` keeps it through re-folds."""
    amends: bool = False
    """It was made on a fact and not on a log entry, so it covers a "used to" among the fact's claims too."""

    @property
    def accepts(self) -> bool:
        return self.action not in (Action.REJECT, Action.WRONG, Action.ENDED)

    @property
    def pins_holder(self) -> bool:
        return self.pinned and self.action in (Action.REJECT, Action.BOTH)
