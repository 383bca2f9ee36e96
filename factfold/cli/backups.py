"""Commands that back up and restore every tenant."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from factfold.cli.database import existing_database_url, require_home
from factfold.cli.failures import BadInput, kept_file
from factfold.cli.options import Json, ReplaceFile, Tenant
from factfold.cli.output import result
from factfold.embedded.errors import ServiceError
from pipeline.records.whole_files import has_content, written_aside

app = typer.Typer()


@app.command()
def backup(file: Path, replace: ReplaceFile = False, tenant: Tenant = "default", json: Json = False) -> None:
    """Write the whole installation, with every tenant, to a file."""
    from factfold.cli.archives import dump
    from storage.connection import WatchedConnection
    from storage.requirements import refuse_shared_sessions

    url = existing_database_url()
    with WatchedConnection.open(url) as connection:
        refuse_shared_sessions(connection, "backup")
    with written_aside(file) as partial:
        dump(url, partial)
        if has_content(file) and not replace:
            _check_succession(file, partial)
    size = file.stat().st_size
    result({"file": str(file), "bytes": size}, f"Wrote {file}: {size / 1e6:,.1f} MB.", json)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup (- for standard input).")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Restore over the database in use. What it has erased stays erased.")
    ] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Restore a backup into a new home or an empty database, or in place of the one in use."""
    import psycopg

    from factfold.cli.archives import Archive, failure
    from factfold.embedded.postgres import ensure_postgres
    from pipeline import restore as restoring
    from workers.settings import Settings

    if replace:
        require_home()
    with _on_disk(file) as path:
        try:
            archive = Archive(path)
        except OSError as error:
            raise BadInput(f"{file}: {error.strerror}") from error
        try:
            with closing(archive.script()) as script:
                restoring.restore(ensure_postgres(Settings()), script, replace=replace)
        except (psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError) as error:
            raise failure(f"Postgres: {error.diag.message_primary}") from None
    result({"restored": str(file)}, "Restored the backup." if str(file) == "-" else f"Restored {file}.", json)


def _check_succession(file: Path, successor: Path) -> None:
    from factfold.cli.archives import Archive

    new = Archive(successor)
    try:
        old = Archive(file)
    except (BadInput, ServiceError):
        raise kept_file(file, "cannot be read as a backup") from None
    if old.installed_at != new.installed_at:
        raise kept_file(file, "is the backup of another installation")
    if old.has_tenants and not new.has_tenants:
        raise kept_file(file, "holds tenants, and this installation has none")


@contextmanager
def _on_disk(file: Path) -> Iterator[Path]:
    """Give a path that can be read more than once."""
    if str(file) != "-":
        yield file
        return
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        yield Path(copy.name)
