"""`backup` and `restore`: every tenant, with Postgres's own tools."""

import os
import subprocess
import tempfile
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from factfold.cli.access import open_database
from factfold.cli.failures import BadInput
from factfold.cli.output import result
from factfold.embedded.errors import ServiceError
from factfold.embedded.postgres import ensure_postgres
from factfold.embedded.programs import ensure_programs
from storage import changes
from storage.migrate import is_migrated
from workers.settings import Settings

ARCHIVE_MARK = b"PGDMP"


def backup(file: Path, as_json: bool) -> None:
    """From one snapshot, while everything runs. The file is private, and replaces an older one only when whole."""
    settings = Settings()
    open_database(settings).close()
    if file.is_dir() or not file.parent.is_dir():
        raise BadInput(f"{file} must name a file in a folder that exists")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".factfold-") as folder:
        partial = Path(folder) / "backup"
        partial.touch(0o600)
        _run(settings, "pg_dump", "--format=custom", "--no-privileges", f"--file={partial}")
        partial.replace(file)
    size = file.stat().st_size
    result({"file": str(file), "bytes": size}, f"Wrote {file}: {size / 1e6:,.1f} MB.", as_json)


def restore(file: Path, as_json: bool) -> None:
    settings = Settings()
    try:
        with file.open("rb") as stream:
            if stream.read(len(ARCHIVE_MARK)) != ARCHIVE_MARK:
                raise BadInput(f"{file} is not from `factfold backup`; for an export, use `factfold load`")
    except OSError as error:
        raise BadInput(f"{file}: {error.strerror}") from error
    with psycopg.connect(ensure_postgres(settings)) as connection:
        if is_migrated(connection):
            raise BadInput("this database is in use; restore into a new FACTFOLD_HOME or an empty database")
    _run(settings, "pg_restore", "--single-transaction", "--no-owner", "--no-comments", str(file.absolute()))
    with open_database(settings) as database, database.connection() as connection:
        changes.restart(connection)
        connection.execute("analyze")
    result({"restored": str(file)}, f"Restored {file}.", as_json)


def _run(settings: Settings, program: str, *arguments: str) -> None:
    # The password goes by the environment, which other users cannot read.
    server = {name: str(value) for name, value in conninfo_to_dict(ensure_postgres(settings)).items()}
    secret = {"PGPASSWORD": server.pop("password")} if "password" in server else {}
    command = [str(ensure_programs(settings) / program), f"--dbname={make_conninfo('', **server)}", *arguments]
    done = subprocess.run(command, env=os.environ | secret, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ServiceError(f"Nothing was changed. {done.stderr.partition(chr(10))[0]}")
