"""SQL lives in storage/queries/*.sql, each statement under a `-- name:` line."""

import re
from importlib.resources import files

from psycopg import sql
from psycopg.types.json import Jsonb
from pydantic_core import to_json

# Shown a tenant that its statistics lack, the planner expects one row and takes any index that starts with the tenant,
# which makes a new tenant's first import quadratic. Behind a subquery, it plans for a tenant of average size.
_TENANT, _HIDDEN_TENANT = b"%(tenant)s", b"(select %(tenant)s::text)"


def load(file: str) -> dict[str, bytes]:
    text = files("storage").joinpath("queries", f"{file}.sql").read_bytes().replace(_TENANT, _HIDDEN_TENANT)
    _, *parts = re.split(rb"^-- name: (\w+)\s*$", text, flags=re.MULTILINE)
    return {name.decode(): query.strip() for name, query in zip(parts[::2], parts[1::2], strict=True)}


def composed(query: bytes, **parts: sql.Composable) -> sql.Composed:
    """For a statement with names in it, which cannot be parameters."""
    return sql.SQL(query.decode()).format(**parts)


def as_json(rows: object) -> Jsonb:
    """Many rows as one parameter, for `jsonb_populate_recordset`."""
    return Jsonb(rows, dumps=to_json)
