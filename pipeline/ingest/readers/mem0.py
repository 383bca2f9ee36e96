"""Makes ready-made claims of what mem0's `get_all` returns."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, field_validator
from pydantic.alias_generators import to_camel

from conflict.catalogue import NOTE
from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.entries import Entries, Entry, JsonFile
from pipeline.ingest.readers.export_entry import ExportEntry
from pipeline.ingest.readers.message_log import channel_of
from pipeline.records import look_alikes
from pipeline.records.errors import BadRecord, Notice
from pipeline.records.limits import MAX_MEMORY_CHARACTERS
from pipeline.records.schemas import ClaimRecord
from pipeline.records.times import stated_time
from pipeline.text.cleaning import clean

LISTS = ("results", "memories")
_NOT_STORED = ("metadata", "categories", "relations")

_Time = Annotated[datetime | None, BeforeValidator(stated_time)]


class _Memory(ExportEntry):
    # The TypeScript client writes its names in camel case.
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, loc_by_alias=False)

    memory: str = Field(max_length=MAX_MEMORY_CHARACTERS)
    user_id: str | None = None
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    actor_id: str | None = None
    role: str | None = None
    created_at: _Time = None
    updated_at: _Time = None
    expiration_date: _Time = None
    metadata: Any = None

    @field_validator("memory", mode="before")
    @classmethod
    def _cleaned(cls, text: Any) -> Any:
        return clean(text) if isinstance(text, str) else text

    @field_validator("expiration_date", mode="before")
    @classmethod
    def _includes_its_day(cls, given: Any) -> Any:
        is_day = isinstance(given, str) and len(given) == len("2025-03-01") and given[4] == "-"
        return datetime.combine(date.fromisoformat(given), time.max, UTC) if is_day else given

    def subject(self, default: str | None) -> str:
        owners = {"agent": self.agent_id, "app": self.app_id, "run": self.run_id}
        if found := self.user_id or default or next((f"{kind}:{id_}" for kind, id_ in owners.items() if id_), None):
            return found
        raise ValueError("has no user_id; say whose memory it is with --subject")


def is_mem0(first_entry: Any) -> bool:
    if isinstance(first_entry, list):
        return any(isinstance(each, dict) and "memory" in each for each in first_entry)
    return isinstance(first_entry, dict) and bool(first_entry.keys() & {"memory", *LISTS})


def mem0_claims(source: JsonFile, defaults: Defaults) -> Iterator[tuple[Entry, ClaimRecord] | BadRecord | Notice]:
    """Make a note of each memory, word for word, and say what of the file has no place in a note."""
    pages = _Pages()
    pages.note(source.header())
    private = 0
    for entry in pages.memories(source.entries()):
        if isinstance(entry, BadRecord):
            yield entry
        elif isinstance(claim := entry.converted(partial(_claim, defaults)), BadRecord):
            yield claim
        else:
            private += claim.channel is not None
            yield entry, claim
    if private:
        yield Notice(f"Memories whose metadata marks them as private are in {channel_of('USER')}: {private:,}.")
    if pages.not_stored:
        yield Notice(f"These are not stored, so keep the file if you need them: {', '.join(sorted(pages.not_stored))}.")
    if pages.goes_on:
        yield Notice("The last page in the file has a next one. Fetch the remaining pages, and remember them too.")


class _Pages:
    """Opens lists and pages, however they are nested, and keeps what they say beside their memories."""

    def __init__(self) -> None:
        self.not_stored: set[str] = set()
        self.goes_on = False

    def note(self, fields: dict[str, Any]) -> None:
        self.not_stored.update(name for name in _NOT_STORED if fields.get(name))
        self.goes_on = bool(fields.get("next", self.goes_on))

    def memories(self, entries: Entries) -> Entries:
        for entry in entries:
            fields = entry.fields if isinstance(entry, Entry) else None
            while isinstance(fields, dict):
                self.note(fields)
                fields = next((fields[name] for name in LISTS if name in fields), None)
            if isinstance(entry, Entry) and isinstance(fields, list):
                yield from self.memories(entry.within(fields))
            else:
                yield entry


def _claim(defaults: Defaults, fields: Any) -> ClaimRecord:
    memory = _Memory.model_validate(fields)
    subject = memory.subject(defaults.user)
    if not (times := [defaults.placed(each) for each in (memory.created_at, memory.updated_at) if each]):
        raise ValueError("created_at: is missing")
    if not memory.memory.strip():
        raise ValueError("memory: must not be blank")
    expires = memory.expiration_date and defaults.placed(memory.expiration_date)
    is_private = isinstance(memory.metadata, dict) and any(look_alikes.restricting(memory.metadata))
    claim = ClaimRecord.model_validate(
        {
            "subject": subject,
            "speaker": memory.actor_id or ("assistant" if memory.role == "assistant" else None),
            "key": NOTE,
            "value": NOTE,
            "ts": max(times),
            "valid_from": min(*times, expires or times[0]),
            "valid_to": expires,
        }
        | ({"channel": channel_of(subject), "visibility": "private"} if is_private else {})
    )
    # Set afterwards, since a memory may be longer than the value of a record.
    return claim.model_copy(update={"value": memory.memory})
