"""List the records that came through Celery and could not be stored."""

from json import loads
from typing import Annotated

import typer

from factfold.cli.database import open_database
from factfold.cli.options import Json, Tenant
from factfold.cli.output import advise, counted, minute, result, say, table, write_json

app = typer.Typer()


@app.command()
def refused(
    discard: Annotated[bool, typer.Option("--discard", help="Delete them.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the records sent through Celery that could not be stored, each with its cause."""
    from storage.refused import listed, remove

    with open_database(tenant) as database, database.connection() as connection:
        rows = listed(connection, tenant)
        if discard:
            count = remove(connection, tenant, rows)
            result({"discarded": count}, f"{counted(count, 'record')} discarded.", json)
            return
    if json:
        write_json(
            {name: row[name] for name in ("refused_at", "channel", "turn", "cause")}
            | {"tenant": row["tenant"] or None, "record": loads(row["record"] or "null", parse_constant=str)}
            for row in rows
        )
    elif rows:
        cells = ((minute(row["refused_at"]), row["channel"] or "", row["turn"] or "", row["cause"]) for row in rows)
        table(("refused", "channel", "turn", "cause"), cells)
        advise("`--json` shows the records, `factfold retry` tries them again, and `--discard` deletes them.")
    else:
        say("No record was refused.")
