"""SQL lives in storage/queries/*.sql, each statement under a `-- name:` line."""

import re
from collections.abc import Sequence
from importlib.resources import files

from psycopg import sql
from psycopg.types.json import Jsonb
from pydantic_core import to_json

# See "Steering the planner" in storage/README.md.
_TENANT, _HIDDEN_TENANT = b"%(tenant)s", b"(select %(tenant)s::text)"


def load(file: str) -> dict[str, bytes]:
    text = files("storage").joinpath("queries", f"{file}.sql").read_bytes().replace(_TENANT, _HIDDEN_TENANT)
    _, *parts = re.split(rb"^-- name: (\w+)\s*$", text, flags=re.MULTILINE)
    return {name.decode(): query.strip() for name, query in zip(parts[::2], parts[1::2], strict=True)}


def composed(query: bytes, **parts: sql.Composable) -> sql.Composed:
    """Fill in a statement's `{placeholders}` with names or SQL, which cannot be parameters."""
    return sql.SQL(query.decode()).format(**parts)


def fragments(queries: dict[str, bytes], *names: str) -> dict[str, sql.SQL]:
    """Pick the named pieces of SQL that several statements share, for `composed`."""
    return {name: sql.SQL(f"\n{queries[name].decode()}\n") for name in names}


def spread(name: str, values: Sequence[object] | None, count: int) -> dict[str, object]:
    """Send a tuple as the parameters `NAME_0`, `NAME_1` and so on, or as that many nulls."""
    return {f"{name}_{index}": value for index, value in enumerate(values or [None] * count)}


def as_json(rows: object) -> Jsonb:
    """Send many rows as one JSON parameter."""
    return Jsonb(rows, dumps=to_json)
