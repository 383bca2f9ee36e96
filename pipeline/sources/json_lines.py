"""JSON Lines: one turn or one ready-made claim a line."""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import IO, TypeVar

from pydantic import ValidationError

from pipeline.records import ClaimRecord, Deletion, TurnRecord, describe, turn_or_deletion
from pipeline.sources.encoding import NOT_UTF8, refuse_utf16
from pipeline.sources.findings import BadRecord
from pipeline.sources.limits import MAX_JSON_DEPTH, MAX_LINE_BYTES

Record = TypeVar("Record")

_TOO_DEEP = f"is nested more than {MAX_JSON_DEPTH} levels deep"


def turn_lines(stream: IO[bytes], file: str) -> Iterator[TurnRecord | Deletion | BadRecord]:
    validate_json = TurnRecord.__pydantic_validator__.validate_json
    for number, line in _numbered_lines(stream, file):
        # Ordinary lines are parsed and checked in one call; any other gets the careful reading.
        if line is not None and b'"deleted"' not in line:
            try:
                turn: TurnRecord = validate_json(line)
            except ValidationError:
                pass
            else:
                yield turn
                continue
        if (record := _read_carefully(line, turn_or_deletion, file, number)) is not None:
            yield record


def claim_lines(stream: IO[bytes], file: str) -> Iterator[ClaimRecord | BadRecord]:
    for number, line in _numbered_lines(stream, file):
        if (record := _read_carefully(line, ClaimRecord.model_validate, file, number)) is not None:
            yield record


def _numbered_lines(stream: IO[bytes], file: str) -> Iterator[tuple[int, bytes | None]]:
    """None stands for a line past the limit, which is skipped piece by piece."""
    read_piece = partial(stream.readline, MAX_LINE_BYTES + len(b"\r\n"))
    for number, line in enumerate(iter(read_piece, b""), start=1):
        if number == 1:
            refuse_utf16(line, file)
        if len(line) <= MAX_LINE_BYTES or len(line.removesuffix(b"\n").removesuffix(b"\r")) <= MAX_LINE_BYTES:
            yield number, line
            continue
        while line and not line.endswith(b"\n"):
            line = read_piece()
        yield number, None


def _read_carefully(
    line: bytes | None, validate: Callable[[object], Record], file: str, number: int
) -> Record | BadRecord | None:
    """None for a blank line."""
    if line is None:
        return BadRecord(file, number, f"is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    try:
        text = line.decode("utf-8-sig", "surrogatepass").replace("\0", "").rstrip()
        if not text:
            return None
        fields = json.loads(text, parse_float=Decimal, strict=False)
        if _is_too_deep(fields, text):
            return BadRecord(file, number, _TOO_DEEP)
        return validate(fields)
    except ValidationError as error:
        return BadRecord(file, number, describe(error))
    except UnicodeDecodeError:
        return BadRecord(file, number, NOT_UTF8)
    except json.JSONDecodeError as error:
        return BadRecord(file, number, f"is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
    except RecursionError:
        return BadRecord(file, number, _TOO_DEEP)
    except (ValueError, ArithmeticError):
        return BadRecord(file, number, "has a number too large to read")


def _is_too_deep(fields: object, text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    level = [fields]
    for _ in range(MAX_JSON_DEPTH):
        children: list[object] = []
        for value in level:
            if isinstance(value, dict | list):
                children.extend(value.values() if isinstance(value, dict) else value)
        level = children
    return any(isinstance(value, dict | list) for value in level)
