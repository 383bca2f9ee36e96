"""SQL lives in storage/queries/*.sql, each statement under a `-- name:` line."""

import re
from importlib.resources import files

from psycopg import sql
from psycopg.types.json import Jsonb
from pydantic_core import to_json


def load(file: str) -> dict[str, bytes]:
    text = files("storage").joinpath("queries", f"{file}.sql").read_bytes()
    _, *parts = re.split(rb"^-- name: (\w+)\s*$", text, flags=re.MULTILINE)
    return {name.decode(): query.strip() for name, query in zip(parts[::2], parts[1::2], strict=True)}


def composed(query: bytes, **parts: sql.Composable) -> sql.Composed:
    """For a statement with names in it, which cannot be parameters."""
    return sql.SQL(query.decode()).format(**parts)


def as_json(rows: object) -> Jsonb:
    """Many rows as one parameter, for `jsonb_populate_recordset`."""
    return Jsonb(rows, dumps=to_json)
