"""The records that users hand in: turns, deletions, ready-made claims, and updates of channels and threads."""

from datetime import UTC, timezone
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import InitErrorDetails

from conflict.claims import Op
from pipeline.records import look_alikes
from pipeline.records.fields import (
    ClaimTime,
    Id,
    Mentions,
    Name,
    NewId,
    OptionalClaimTime,
    OptionalId,
    OptionalNewId,
    OptionalTurnTime,
    OptionalValue,
    Text,
    Timezone,
    TurnTime,
    Value,
    defaulting_to,
    without_twin,
)
from pipeline.text.cleaning import clean
from storage.rows import Role, Visibility


class TurnRecord(BaseModel):
    """One message. Bots pass on whatever their platform sent, so unknown fields are ignored unless about privacy."""

    tenant: OptionalNewId = None
    id: NewId
    channel: NewId
    author: NewId
    # Declared before the times, which need it.
    timezone: Timezone = None
    ts: TurnTime
    text: Text
    author_name: Name = None
    role: Annotated[Role, defaulting_to("user")] = "user"
    thread: OptionalNewId = None
    """The id of the thread's root. The root itself belongs to the channel and has none."""
    reply_to: OptionalNewId = None
    visibility: Annotated[Visibility | None, defaulting_to(None)] = None
    """Who may read the channel. None leaves it as it is."""
    edited_ts: OptionalTurnTime = None
    channel_name: Name = None
    guild: OptionalId = Field(None, validation_alias="guild_id")
    """The id of the Discord server, for links to the message."""
    mentions: Mentions = None
    """User id to the name that stands in `text` after an @."""
    ends_thread: Annotated[bool, defaulting_to(False)] = False
    used: OptionalId = None
    """The `read_id` of the context that a bot's reply was made from."""

    @field_validator("thread")
    @classmethod
    def _root_belongs_to_the_channel(cls, thread: str | None, info: ValidationInfo) -> str | None:
        return None if thread == info.data.get("id") else thread

    @model_validator(mode="after")
    def _offset_stands_for_a_zone(self) -> Self:
        if self.ts.tzinfo is not UTC:
            # Most platforms send UTC wherever the author is, so it says nothing.
            if self.timezone is None and (offset := self.ts.utcoffset()):
                self.timezone = str(timezone(offset))
            self.ts = self.ts.astimezone(UTC)
        return self

    @model_validator(mode="before")
    @classmethod
    def _publishes_nothing_by_mistake(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or fields.keys() <= TURN_FIELDS:
            return fields
        if isinstance(given := fields.get("visibility"), str) and given.strip().lower() in ("private", "dm"):
            return fields
        if found := [
            InitErrorDetails(type="value_error", loc=path, input=None, ctx={"error": look_alikes.CAUSE})
            for path in look_alikes.restricting(fields, TURN_FIELDS)
        ]:
            raise ValidationError.from_exception_data(cls.__name__, found)
        return fields


TURN_FIELDS = {*TurnRecord.model_fields, "guild_id"}


class Deletion(BaseModel):
    """A report that a message was deleted on its platform."""

    tenant: OptionalId = None
    id: Id
    channel: Id


class ClaimRecord(BaseModel):
    """A ready-made claim. An unknown field is an error: a misspelt `visibility` would publish a secret."""

    model_config = ConfigDict(extra="forbid")

    tenant: OptionalNewId = None
    subject: NewId
    key: Id
    value: Value
    ts: ClaimTime
    speaker: OptionalNewId = None
    """Who said it. None means the subject."""
    op: Annotated[Op, defaulting_to(Op.ASSERT)] = Op.ASSERT
    target: OptionalValue = None
    valid_from: OptionalClaimTime = None
    valid_to: OptionalClaimTime = None
    confidence: Annotated[float, Field(ge=0, le=1, allow_inf_nan=False), defaulting_to(1.0)] = 1.0
    channel: OptionalNewId = None
    visibility: Annotated[Visibility | None, defaulting_to(None)] = None
    turn: OptionalNewId = None

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if self.valid_from and self.valid_to and self.valid_to < self.valid_from:
            raise ValueError("valid_to is before valid_from")
        if self.channel is None and self.visibility not in (None, "public"):
            raise ValueError(f'visibility "{self.visibility}" needs a channel, whose members may see the claim')
        if self.channel is None and self.turn is not None:
            raise ValueError("turn needs the channel that it was said in")
        return self


class ChannelRecord(BaseModel):
    """An update of a channel: its name, who may read it, or that it was deleted."""

    model_config = ConfigDict(extra="forbid")

    tenant: OptionalId = None
    channel: Id
    ts: OptionalClaimTime = None
    channel_name: Name = None
    visibility: Annotated[Visibility | None, defaulting_to(None)] = None
    deleted: Annotated[bool, defaulting_to(False)] = False

    @model_validator(mode="after")
    def _is_dated(self) -> Self:
        if self.ts is None and not self.deleted:
            raise ValueError("ts is missing")
        return self

    @model_validator(mode="after")
    def _makes_no_public_twin(self) -> Self:
        if not self.deleted and self.visibility in (None, "public"):
            without_twin(self.channel)
        return self


class ThreadRecord(BaseModel):
    """A report that a thread has ended, or was deleted. Without a thread, the channel's own conversation has ended."""

    model_config = ConfigDict(extra="forbid")

    tenant: OptionalId = None
    channel: Id
    thread: OptionalId = None
    deleted: Annotated[bool, defaulting_to(False)] = False

    @model_validator(mode="after")
    def _names_what_is_deleted(self) -> Self:
        if self.deleted and self.thread is None:
            raise ValueError("deleted needs a thread")
        return self


class DeletedFlag(BaseModel):
    deleted: Annotated[bool, defaulting_to(False)] = False


def turn_or_deletion(fields: object) -> TurnRecord | Deletion:
    """Validate one parsed turn record. Parse its JSON with `parse_float=Decimal`, so that ids keep their digits."""
    if DeletedFlag.model_validate(fields).deleted:
        return Deletion.model_validate(fields)
    return TurnRecord.model_validate(fields)


def faults(error: ValidationError) -> list[tuple[str, str]]:
    """Each field at fault, with the cause. The field is empty for a fault of the whole record."""
    wording = {"missing": "is missing", "extra_forbidden": "is not a known field", "model_type": "is not a JSON object"}
    return [
        (
            clean(".".join(map(str, fault["loc"]))[:60]),
            clean(wording.get(fault["type"]) or fault["msg"].removeprefix("Value error, ").removeprefix("Input ")),
        )
        for fault in error.errors(include_url=False)
    ]


def describe(error: ValidationError) -> str:
    """Every fault of a record on one line, each after the name of its field."""
    return "; ".join(f"{field}: {cause}" if field else cause for field, cause in faults(error))
