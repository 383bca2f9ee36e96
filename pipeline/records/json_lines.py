"""Read JSON Lines: turns, ready-made claims, labelled chats and exports all come through here."""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import IO

from pipeline.records.errors import NOT_UTF8, BadRecord, refuse_utf16
from pipeline.records.limits import MAX_JSON_DEPTH, MAX_LINE_BYTES

_TOO_DEEP = f"is nested more than {MAX_JSON_DEPTH} levels deep"


def read_lines(
    stream: IO[bytes], file: str, *, limit: int = MAX_LINE_BYTES, parse_float: Callable[[str], object] = Decimal
) -> Iterator[tuple[int, object] | BadRecord]:
    """Yield the number and value of each line that is not blank. A number keeps its digits, since it may be an id."""
    decode = json.JSONDecoder(parse_float=parse_float, strict=False).decode
    for number, line in _numbered_lines(stream, file, limit):
        if line is None:
            yield BadRecord(file, number, f"is longer than the limit of {limit:,} bytes")
            continue
        try:
            if text := line.decode("utf-8-sig", "surrogatepass").replace("\0", "").rstrip():
                value = decode(text)
                yield BadRecord(file, number, _TOO_DEEP) if _is_too_deep(value, text) else (number, value)
        except UnicodeDecodeError:
            yield BadRecord(file, number, NOT_UTF8)
        except json.JSONDecodeError as error:
            yield BadRecord(file, number, f"is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
        except RecursionError:
            yield BadRecord(file, number, _TOO_DEEP)
        except (ValueError, ArithmeticError):
            yield BadRecord(file, number, "has a number too large to read")


def _numbered_lines(stream: IO[bytes], file: str, limit: int) -> Iterator[tuple[int, bytes | None]]:
    """Yield each line, or None for one past the limit, which is skipped piece by piece."""
    read_piece = partial(stream.readline, limit + len(b"\r\n"))
    for number, line in enumerate(iter(read_piece, b""), start=1):
        if number == 1:
            refuse_utf16(line, file)
        if len(line) <= limit or len(line.removesuffix(b"\n").removesuffix(b"\r")) <= limit:
            yield number, line
            continue
        while line and not line.endswith(b"\n"):
            line = read_piece()
        yield number, None


def _is_too_deep(value: object, text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        children: list[object] = []
        for each in level:
            if isinstance(each, dict | list):
                children.extend(each.values() if isinstance(each, dict) else each)
        level = children
    return any(isinstance(each, dict | list) for each in level)
