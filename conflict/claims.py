"""What goes into the fold: claims."""

import hashlib
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum, StrEnum

CHANNEL_SUBJECT = "channel:"
SHARED_SUBJECT_PREFIXES = ("project:", "team:", CHANNEL_SUBJECT)
USER_LIST = "slack:user-list"
"""The speaker of a claim that nobody made: it is an entry in the workspace's list of users."""


class Op(StrEnum):
    ASSERT = "assert"
    CORRECT = "correct"
    RETRACT = "retract"


class Relation(StrEnum):
    """What a later turn says of an earlier claim."""

    UNRELATED = "unrelated"
    SAME = "same"
    REFINED = "refined"
    REPLACED = "replaced"
    ENDED = "ended"
    MISTAKE = "mistake"
    UNSURE = "unsure"
    """It may have ended."""

    @property
    def contests(self) -> bool:
        return self not in (Relation.UNRELATED, Relation.SAME, Relation.REFINED)


class Authority(IntEnum):
    HEARSAY = 1
    OWN_WORD = 2
    RULING = 3


def content_id(*parts: object) -> str:
    """An id that depends on content alone, so that it is the same after any replay."""
    return hashlib.blake2b(ascii([str(part) for part in parts]).encode(), digest_size=10).hexdigest()


def source_of(claim: str, channel: str | None, turn: str | None) -> str:
    """An id for a claim's turn, which outlives re-extraction. A claim with no turn stands for itself."""
    return content_id(channel, turn) if turn else claim


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """Who said what about whom. Times are in UTC."""

    id: str
    subject: str
    key: str
    value: str
    """What is claimed. Empty in a retraction of whatever holds ("I quit my job")."""
    speaker: str
    said_at: datetime
    op: Op = Op.ASSERT
    target: str | None = None
    """The value that a correction replaces; None means the speaker's latest."""
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    """When it ends. At or before `said_at`, it makes an assertion history ("I used to")."""
    confidence: float = 1.0
    channel: str | None = None
    turn_id: str | None = None
    position: int = 0
    """Orders the claims of one turn."""
    doubt: str | None = None
    """Why the claim needs confirming whatever its confidence, as a clause: "two people are called Sam"."""
    relation: Relation | None = None
    """Set on a retraction that nobody worded as one: it is a judge's verdict on a turn and an earlier claim."""
    secondhand: bool = False
    """An agent wrote it, and no turn shows that its speaker said it."""

    def identified(self, origin: str) -> "Claim":
        """Return the claim with its id. The fields are listed, so that a new field changes no stored claim's id."""
        said = (self.subject, self.key, self.value, self.speaker, self.said_at, self.op, self.target)
        held = (self.valid_from, self.valid_to, self.confidence, self.doubt)
        return replace(self, id=content_id(origin, self.channel, self.turn_id, self.position, *said, *held))

    @property
    def authority(self) -> Authority:
        speaks_for_subject = self.speaker == self.subject or self.subject.startswith(SHARED_SUBJECT_PREFIXES)
        return Authority.OWN_WORD if speaks_for_subject and not self.secondhand else Authority.HEARSAY

    @property
    def is_listed(self) -> bool:
        return self.speaker == USER_LIST

    @property
    def is_history(self) -> bool:
        return self.op is not Op.RETRACT and self.valid_to is not None and self.valid_to <= self.said_at

    @property
    def ends(self) -> bool:
        return self.op is Op.RETRACT or self.is_history

    @property
    def source(self) -> str:
        return source_of(self.id, self.channel, self.turn_id)

    @property
    def order(self) -> "Order":
        """The key that claims are folded by: when said, then source order, then content, and never arrival."""
        turn = self.turn_id or ""
        # Length first, so that numeric ids sort as numbers.
        return (self.said_at, self.channel or "", len(turn), turn, self.position, self.op.value, self.value, self.id)


Order = tuple[datetime, str, int, str, int, str, str, str]
