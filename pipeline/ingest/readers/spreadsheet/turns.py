"""Makes turns of the rows of a CSV file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pipeline.ingest.readers.defaults import Defaults
from pipeline.ingest.readers.entries import Entry
from pipeline.ingest.readers.spreadsheet.dates import Order, cell_time, order_shown_by
from pipeline.ingest.readers.spreadsheet.rows import Table
from pipeline.records.errors import BadRecord, InputError
from pipeline.records.schemas import TURN_FIELDS, Deletion, TurnRecord, turn_or_deletion

COLUMNS = {*TURN_FIELDS, "deleted"}
_REQUIRED = ("id", "channel", "author", "ts", "text")
_IDS = ("id", "channel", "author", "thread", "reply_to", "tenant", "guild_id")
_TIMES = ("ts", "edited_ts")
_FLAGS = ("deleted", "ends_thread")

_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)
# A spreadsheet keeps 15 digits of a number, and writes zeros for the rest.
_LONG_NUMBER = re.compile(r"[0-9]{15}([0-9]{2,})")
# Such as 17.0, which pandas writes in a column with blanks, and 1,234.
_FORMATTED_NUMBER = re.compile(r"([0-9]+)\.00?|([0-9]{1,3}(?:[,\xa0\u202f][0-9]{3})+)")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
# Spreadsheets write TRUE and FALSE in their own language.
_TRUTH = dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "true")
_TRUTH |= dict.fromkeys(("falsch", "faux", "falso", "onwaar"), "false")


@dataclass
class Sheet:
    """A table of turns, with what its rows as a whole say of how each is to be read."""

    table: Table
    defaults: Defaults
    _orders: set[Order] = field(default_factory=set)
    _with_whole_numbers: set[str] = field(default_factory=set)
    """The columns in which some long number has all of its digits."""

    def __post_init__(self) -> None:
        self._check_header()
        for row in self.table.rows():
            if isinstance(row, Entry):
                cells = _trimmed(row.fields)
                self._orders.update(order for name in _TIMES if (order := order_shown_by(cells.get(name, ""))))
                self._with_whole_numbers.update(name for name in _IDS if _last_digits(cells.get(name, "")).strip("0"))

    def turns(self) -> Iterator[TurnRecord | Deletion | BadRecord]:
        return (row.converted(self._turn) if isinstance(row, Entry) else row for row in self.table.rows())

    def _check_header(self) -> None:
        columns, place = self.table.columns, f"{self.table.file.label} line {self.table.header_line}"
        if twice := sorted(name for name in COLUMNS if columns.count(name) > 1):
            raise InputError(f"{place}: the header has the column {twice[0]} twice")
        required = ("id", "channel") if "deleted" in columns else _REQUIRED
        if missing := [name for name in required if name not in columns]:
            raise InputError(f"{place}: the header lacks {', '.join(missing)}. Turns need {', '.join(_REQUIRED)}")

    def _turn(self, row: dict[str, str]) -> TurnRecord | Deletion:
        fields: dict[str, Any] = _trimmed(row)
        for name, cell in fields.items():
            try:
                fields[name] = self._value(name, cell, has_zone=bool(fields.get("timezone"))) if cell else cell
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return turn_or_deletion(fields)

    def _value(self, name: str, cell: str, *, has_zone: bool) -> object:
        lost_digits = name in _IDS and name not in self._with_whole_numbers and _last_digits(cell)
        if lost_digits or (name in _IDS + _TIMES and _SCIENTIFIC.fullmatch(cell)):
            raise ValueError(f"a spreadsheet has rounded it to {cell[:60]}; open the original with this column as text")
        if name in _TIMES:
            moment = cell_time(cell, self._orders)
            return moment if has_zone else self.defaults.placed(moment)
        if name == "mentions" and cell.startswith("{"):
            try:
                return json.loads(cell)
            except (ValueError, RecursionError):
                raise ValueError("is not valid JSON") from None
        return _TRUTH.get(cell.lower(), cell) if name in _FLAGS or name not in COLUMNS else cell


def _trimmed(row: dict[str, str]) -> dict[str, str]:
    return {name: cell if name == "text" else _bare(name, cell.strip()) for name, cell in row.items()}


def _bare(name: str, cell: str) -> str:
    if name in _IDS and (number := _FORMATTED_NUMBER.fullmatch(cell)):
        return re.sub("[^0-9]", "", number[1] or number[2])
    return found[1] if (found := _KEPT_AS_TEXT.fullmatch(cell)) else cell


def _last_digits(cell: str) -> str:
    return found[1] if (found := _LONG_NUMBER.fullmatch(cell)) else ""
