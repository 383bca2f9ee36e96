"""Labelled chats, read from JSON Lines or YAML."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from conflict.catalogue import key_name
from pipeline.records.errors import NOT_UTF8, BadRecord, InputError
from pipeline.records.fields import Id, OptionalId, Value, defaulting_to
from pipeline.records.json_lines import read_lines
from pipeline.records.limits import MAX_LONG_LINE_BYTES
from pipeline.records.schemas import TurnRecord, describe

ANY = "*"
_YAML_SUFFIXES = (".yaml", ".yml")
_COMMENT = re.compile(r"[ \t]+(#.*)")

GoldStatus = Literal["current", "optional", "past", "never"]

_ONE_OR_MORE = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class GoldItem(BaseModel):
    """One thing that memory must, may or must not hold at the chat's end."""

    model_config = ConfigDict(frozen=True)

    subject: Id
    keys: Annotated[tuple[Id, ...], _ONE_OR_MORE]
    values: Annotated[tuple[Value, ...], _ONE_OR_MORE]
    status: Annotated[GoldStatus, defaulting_to(None)]
    turn: OptionalId = None

    @field_validator("keys", "values")
    @classmethod
    def _not_empty(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        if not given:
            raise ValueError("must not be empty")
        return tuple(each.strip() for each in given)

    @field_validator("keys")
    @classmethod
    def _spelt_as_stored(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(key if key == ANY else key_name(key) for key in keys)


class Chat(BaseModel):
    id: Id
    kind: Annotated[Id, defaulting_to("other")] = "other"
    turns: Annotated[list[TurnRecord], Field(min_length=1)]
    gold: list[GoldItem]

    @property
    def ended_at(self) -> datetime:
        """The time of the last turn. Facts are scored as of then, so that the day of the run does not matter."""
        return max(turn.ts for turn in self.turns)

    @model_validator(mode="after")
    def _labels_point_at_turns(self) -> Self:
        turns = Counter(turn.id for turn in self.turns)
        if repeated := [turn for turn, count in turns.items() if count > 1]:
            raise ValueError(f"two turns have the id {repeated[0]}")
        people = {person for turn in self.turns for person in (turn.author, *(turn.mentions or ()))}
        for index, item in enumerate(self.gold):
            if item.turn is not None and item.turn not in turns:
                raise ValueError(f"gold.{index}.turn: no turn has the id {item.turn}")
            if item.subject != ANY and item.subject not in people:
                raise ValueError(f'gold.{index}.subject: {item.subject} is not an author\'s id; "*" is any subject')
        return self


def read_chats(path: Path) -> list[Chat]:
    """Read a file of chats. One bad chat refuses it all, as a score over the rest would pass for the whole."""
    text = _text_of(path)
    chats: dict[str, Chat] = {}
    for line, fields in _yaml_entries(text, path) if path.suffix.lower() in _YAML_SUFFIXES else _json_lines(text, path):
        named = f", chat {fields['id']}" if isinstance(fields, dict) and fields.get("id") else ""
        try:
            chat = Chat.model_validate(fields)
        except ValidationError as error:
            cause = describe(error) if isinstance(fields, dict) else "is not a chat with an id, turns and gold"
            raise InputError(f"{path} line {line}{named}: {cause}") from None
        if chats.setdefault(chat.id, chat) is not chat:
            raise InputError(f"{path} line {line}{named}: an earlier chat has the same id")
    if not chats:
        raise InputError(f"{path} holds no chats")
    return list(chats.values())


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} {NOT_UTF8}") from None


def _json_lines(text: str, path: Path) -> Iterator[tuple[int, object]]:
    for line in read_lines(BytesIO(text.encode()), str(path), limit=MAX_LONG_LINE_BYTES):
        if isinstance(line, BadRecord):
            raise InputError(f"{line}. Write one chat a line, or name the file .yaml")
        yield line


class _TextLoader(yaml.SafeLoader):
    """Keeps scalars as they were typed. YAML would read `no` as false, `9:30` as 570 and `007` as 7."""


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def _refuse_cut_text(text: str, path: Path) -> None:
    """Refuse unquoted text that holds " #", of which YAML would drop the rest as a comment."""
    key = last = ""
    for token in yaml.scan(text, _TextLoader):
        if isinstance(token, yaml.ScalarToken):
            last = token.value
        elif isinstance(token, yaml.ValueToken):
            key = last
        if isinstance(token, yaml.ScalarToken) and token.plain:
            is_free_text = key in ("text", "values")
        elif isinstance(token, yaml.ValueToken | yaml.BlockEntryToken):
            is_free_text = key == "text" and isinstance(token, yaml.ValueToken)
        else:
            continue
        if (found := _COMMENT.match(text, token.end_mark.index)) and (is_free_text or found[1][1:2].strip()):
            raise InputError(
                f"{path} line {token.end_mark.line + 1}: {key}: YAML drops {found[1][:60]!r} as a comment. "
                "Put the text in quotes, or the comment on a line of its own"
            )


def _yaml_entries(text: str, path: Path) -> Iterator[tuple[int, object]]:
    """Yield each chat's line number and fields. A YAML document is a chat or a list of chats."""
    try:
        _refuse_cut_text(text, path)
        for document in yaml.compose_all(text, _TextLoader):
            for node in document.value if isinstance(document, yaml.SequenceNode) else [document]:
                if (fields := _TextLoader("").construct_document(node)) is not None:
                    yield node.start_mark.line + 1, fields
    except yaml.MarkedYAMLError as error:
        place = f"{path} line {error.problem_mark.line + 1}" if error.problem_mark else str(path)
        raise InputError(
            f'{place}: is not valid YAML: {error.problem}. Quote "*", and text that holds ": " or starts with a symbol'
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
