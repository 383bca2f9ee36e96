"""Commands that write a tenant's memory as JSON Lines, and load it again."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from factfold.cli.database import open_database, unknown_tenant
from factfold.cli.failures import BadInput, kept_file
from factfold.cli.options import Json, ReplaceFile, Tenant, optional_name
from factfold.cli.output import counted, result, write_json
from pipeline.records.whole_files import has_content, written_aside

if TYPE_CHECKING:
    from storage.database import Database

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path | None, typer.Argument(help="Write to this file, and not to standard output.")] = None,
    person: Annotated[str | None, optional_name("ID", "Only what this member may be shown of themselves.")] = None,
    replace: ReplaceFile = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Write the tenant's whole memory as JSON Lines, which `load` reads."""
    with open_database(tenant) as database:
        if file is None:
            _print_export(database, tenant, person)
            return
        with written_aside(file) as partial:
            with partial.open("w", encoding="utf-8") as stream, redirect_stdout(stream):
                _print_export(database, tenant, person)
            if has_content(file) and not replace:
                _check_succession(file, partial)
    size = file.stat().st_size
    result({"file": str(file), "bytes": size}, f"Wrote {file}: {size / 1e6:,.1f} MB.", json)


@app.command()
def load(
    file: Annotated[Path, typer.Argument(help="The output of `export` (- for standard input).")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Load an exported memory into an empty tenant, with no model call."""
    from factfold.cli.archives import is_backup
    from pipeline import transfer

    try:
        if file.is_file() and is_backup(file):
            raise BadInput(f"{file} is a backup, and not an export; use `factfold restore`")
        stream = sys.stdin.buffer if str(file) == "-" else file.open("rb")
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from error
    with stream, open_database() as database:
        counts = transfer.load(database, tenant, stream)
    row = {name: counts[name] for name in ("turns", "claims", "summaries")} | {"rows": counts.total()}
    loaded = f"{counted(counts['turns'], 'turn')}, {counted(counts['claims'], 'claim')}"
    result(row, f"Loaded {loaded} and all that came of them.", json)


def _print_export(database: "Database", tenant: str, person: str | None) -> None:
    from pipeline import transfer
    from storage import member_export, tenants

    with database.connection() as connection:
        if person:
            write_json([member_export.of_person(connection, tenant, person)])
            return
        # Even the default one, since an export of nothing would pass for a copy of the memory.
        if not tenants.exists(connection, tenant):
            raise unknown_tenant(tenant)
    sys.stdout.writelines(f"{line}\n" for line in transfer.exported(database, tenant))


def _check_succession(file: Path, successor: Path) -> None:
    from pipeline.transfer import outline

    old, new = outline(file), outline(successor)
    if old is None or new is None:
        raise kept_file(file, "exists")
    if (old.tenant, old.created_at) != (new.tenant, new.created_at):
        raise kept_file(file, "is the export of another tenant or installation")
    if old.has_memory and not new.has_memory:
        raise kept_file(file, "holds memory, and this tenant has none")
