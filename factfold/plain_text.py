"""Escape chat text for terminals and spreadsheets, so that neither takes it for a command."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, Literal

# Escape sequences, and the overrides that reorder a line.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SHOWN_AS = {"\n": " ⏎ ", "\r": "", "\t": " "}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
# A spreadsheet that splits at the other separator ignores the quotes, and so begins a cell there and on each new line.
_INNER_FORMULA = {
    separator: re.compile(rf"(?<=[{other}\n])(?=(?:[^\S\n]|\")*[=+\-@＝＋－＠])") for separator, other in (",;", ";,")
}
SEPARATORS = tuple(_INNER_FORMULA)

_OF_ENTRY = (
    *("id", "subject", "key", "outcome", "rule", "reason", "open", "decided_at", "subject_name"),
    *("holder_value", "holder_speaker", "holder_said_at", "holder_quote", "holder_weight"),
    *("challenger_value", "challenger_speaker", "challenger_quote", "challenger_weight", "challenger_channel"),
)
_OF_RULING = ("action", "actor", "reason", "pinned")
_SIDES = ("holder", "challenger")
# New columns go last, since programs may read by position.
_COLUMNS = (
    *_OF_ENTRY,
    *(f"ruling_{name}" for name in _OF_RULING),
    *("audience", "holder_channel"),
    *(f"{side}_{name}" for side in _SIDES for name in ("speaker_name", "channel_name", "turn", "extractor", "ends")),
)


def inert(text: str) -> str:
    return CONTROLS.sub(lambda match: _SHOWN_AS.get(match[0], f"\\u{ord(match[0]):04x}"), text)


def iso(moment: date) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z") if isinstance(moment, datetime) else str(moment)


def as_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], separator: str = ",") -> Iterator[str]:
    yield _line(columns, separator, csv.QUOTE_MINIMAL)
    for row in rows:
        yield _line(map(row.__getitem__, columns), separator, csv.QUOTE_NONNUMERIC)


def log_as_csv(entries: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Write the log for a program: values are as they were said, and a column tells of an ending."""
    return as_csv(_COLUMNS, map(_flat, entries))


def log_as_spreadsheet(entries: Iterable[Mapping[str, Any]], separator: str) -> Iterator[str]:
    """Write the log for a person: an entry has one line, and a value that ends says so."""
    return as_csv(_COLUMNS, (_worded(_flat(entry)) for entry in entries), separator)


def _flat(entry: Mapping[str, Any]) -> dict[str, Any]:
    ruling = {f"ruling_{name}": (entry["ruling"] or {}).get(name) for name in _OF_RULING}
    return {**entry, **ruling, **{f"{side}_ends": "no longer" if entry[f"{side}_ends"] else "" for side in _SIDES}}


def _worded(row: dict[str, Any]) -> dict[str, Any]:
    row |= {f"{side}_value": f"no longer {row[f'{side}_value']}".strip() for side in _SIDES if row[f"{side}_ends"]}
    return {name: inert(value) if isinstance(value, str) else value for name, value in row.items()}


def _line(cells: Iterable[object], separator: str, quoting: Literal[0, 2]) -> str:
    writer = csv.writer(line := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerow(_cell(value, separator) for value in cells)
    return line.getvalue()


def _cell(value: object, separator: str) -> object:
    if isinstance(value, date):
        return iso(value)
    if isinstance(value, str):
        text = _INNER_FORMULA[separator].sub("'", "\n".join(map(inert, value.split("\n"))))
        # A spreadsheet would run it as a formula.
        return f"'{text}" if _FORMULA.match(value) else text
    return value
