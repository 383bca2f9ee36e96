"""Print rows as JSON Lines or as a table, with the control characters of chat text escaped."""

import json
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from factfold.plain_text import CONTROLS, inert, iso

Row = Mapping[str, Any]
AnyRow = TypeVar("AnyRow", bound=Row)

SHORT_ID = 8
# Laying out a table takes about a millisecond a row, so longer lists are printed as plain lines.
LONGEST_TABLE = 2000
PIPED_WIDTH = 120

_STYLES = {
    **dict.fromkeys(("current", "accepted", "both"), "green"),
    **dict.fromkeys(("upcoming", "superseded"), "cyan"),
    **dict.fromkeys(("disputed", "held"), "yellow"),
    **dict.fromkeys(("corrected", "retracted", "rejected"), "magenta"),
    **dict.fromkeys(("past", "void", "unmatched"), "dim"),
}
_FOR_ALL_TENANTS = "up|down|doctor|migrate|download|backup|restore|tenants"
_SUGGESTION = re.compile(rf"`(factfold (?!(?:{_FOR_ALL_TENANTS})\b|[^`]*--(?:all-)?tenant)[^`]+)`")
_tenant_option = ""

screen = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else PIPED_WIDTH)
notes = Console(highlight=False, markup=False, emoji=False, stderr=True)


def suggest_tenant(tenant: str | None) -> None:
    """Have the commands that notes and results suggest act on this tenant."""
    global _tenant_option
    _tenant_option = "" if tenant in (None, "default") else f" --tenant {shlex.quote(str(tenant))}"


def advise(text: str, style: str = "") -> None:
    """Say a sentence of our own, which may suggest a command."""
    say(_with_tenant(text), style)


def say(text: str = "", style: str = "") -> None:
    screen.print(inert(text), style=style, soft_wrap=True)


def say_lines(text: str, *, if_empty: str) -> None:
    for line in text.splitlines():
        say(line)
    if not text:
        tell(if_empty)


def tell(text: str, style: str = "") -> None:
    """Print a note on standard error, apart from the result."""
    notes.print(inert(_with_tenant(text)), style=style, soft_wrap=True)


def write_json(rows: Iterable[Row]) -> None:
    for row in rows:
        line = json.dumps(row, default=iso, ensure_ascii=False)
        sys.stdout.write(CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n")


def result(row: Row, sentence: str, as_json: bool) -> None:
    if as_json:
        write_json([row])
    else:
        advise(sentence)


def listing(
    rows: Iterable[AnyRow],
    as_json: bool,
    headings: Sequence[str],
    cells: Callable[[AnyRow], Sequence[str]],
    *,
    if_empty: str | None = None,
) -> None:
    """Print the rows whole as JSON Lines, or else a table of their `cells`."""
    if as_json:
        write_json(rows)
    else:
        table(headings, map(cells, rows), if_empty=if_empty)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, if_empty: str | None = None) -> None:
    cells = [[inert(cell) for cell in row] for row in rows]
    if not cells:
        if if_empty:
            tell(if_empty)
    elif len(cells) > LONGEST_TABLE:
        sys.stdout.writelines("  ".join(row) + "\n" for row in (headings, *cells))
    else:
        screen.print(_laid_out(headings, cells))


def named(row: Row, column: str) -> str:
    return str(row[f"{column}_name"] or row[column])


def day(moment: datetime | None) -> str:
    return moment.strftime("%Y-%m-%d") if moment else ""


def minute(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _with_tenant(text: str) -> str:
    return _SUGGESTION.sub(lambda command: f"`{command[1]}{_tenant_option}`", text)


def _laid_out(headings: Sequence[str], cells: list[list[str]]) -> Table:
    widths = [max(cell_len(row[index]) for row in (headings, *cells)) for index in range(len(headings))]
    # Short columns stay whole, so that an id or a date is never folded to make room for prose.
    columns = [Column(name, overflow="fold", no_wrap=width <= 10) for name, width in zip(headings, widths, strict=True)]
    layout = Table(*columns, box=None, pad_edge=False)
    coloured = [name in ("status", "outcome") for name in headings]
    for row in cells:
        layout.add_row(
            *(Text(cell, _STYLES.get(cell, "") if on else "") for cell, on in zip(row, coloured, strict=True))
        )
    return layout
