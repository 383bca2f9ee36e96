"""Write and read backups with Postgres's own tools. Only Factfold's part of a database is written or read."""

import os
import re
import subprocess
import tempfile
from collections.abc import Generator, Iterator
from datetime import datetime
from itertools import dropwhile, takewhile
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import dict_row

from factfold.cli.failures import BadInput
from factfold.embedded.errors import ServiceError
from factfold.embedded.programs import ensure_programs
from storage import installation
from storage.database import CONNECT_SECONDS, Connection
from storage.installation import LEDGER
from storage.migrate import SCRIPTS, SchemaTooNew, due_migrations
from workers.settings import Settings

MARK = b"PGDMP"

# In `pg_restore --list --verbose`. A part belongs to a table, which its line does not always name.
_ENTRY = re.compile(r"^(\d+); \d+ \d+ (.*)\n(?:;\tdepends on:(.*))?", re.MULTILINE)
_PART = re.compile("TABLE DATA|SEQUENCE|DEFAULT|(FK |CHECK )?CONSTRAINT|INDEX|STATISTICS|TRIGGER|POLICY|ROW SECURITY")
_NAMED = re.compile(r"([A-Z]+) (\S+) (\w+)[ (]")


def dump(url: str, file: Path) -> None:
    """Write a backup of the database as it is, without migrating it."""
    with Connection.connect(url, row_factory=dict_row, connect_timeout=CONNECT_SECONDS) as connection:
        own = installation.own_objects(SCRIPTS.keys() - due_migrations(connection))
        foreign = installation.foreign_objects(connection, own)
        selection = [
            *(f"--extension={name}" for name in own["extension"]),
            *(f"--exclude-schema={name}" for name in installation.foreign_schemas(connection, own)),
            *(f"--exclude-table={row['identity']}" for row in foreign if row["is_relation"]),
        ]
    # The password goes by the environment, which other users cannot read.
    server = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    secret = {"PGPASSWORD": server.pop("password")} if "password" in server else {}
    _run(
        "pg_dump", "--format=custom", f"--file={file}", f"--dbname={make_conninfo('', **server)}", *selection, **secret
    )


def is_backup(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(MARK)) == MARK


class Archive:
    def __init__(self, file: Path) -> None:
        """Open a backup. Raises BadInput for any other file, and ServiceError for a damaged one."""
        if not is_backup(file):
            raise BadInput("this file is not from `factfold backup`; for an export, use `factfold load`")
        self._file = str(file.absolute())
        self._contents = _run("pg_restore", "--list", "--verbose", self._file)
        if not (ledger := re.search(rf"^\d+; \d+ \d+ TABLE DATA (\S+) {LEDGER} ", self._contents, re.MULTILINE)):
            raise BadInput("this is not a backup of Factfold; nothing was changed")
        self._schema = ledger[1]
        self._migrations = {name: datetime.fromisoformat(at) for name, at in self._rows(LEDGER)}

    @property
    def installed_at(self) -> datetime | None:
        return min(self._migrations.values(), default=None)

    @property
    def has_tenants(self) -> bool:
        return any(self._rows("tenants"))

    def script(self) -> Generator[bytes, None, None]:
        """Yield Factfold's part of the backup as lines of SQL, and fail at the end if they were not all of it."""
        with tempfile.NamedTemporaryFile("w") as entries, tempfile.TemporaryFile("w+", errors="replace") as errors:
            entries.writelines(f"{number};\n" for number in self._own_entries())
            entries.flush()
            command = _command("pg_restore", "--no-owner", "--no-tablespaces", f"--use-list={entries.name}", "--file=-")
            with subprocess.Popen([*command, self._file], stdout=subprocess.PIPE, stderr=errors) as process:
                yield from process.stdout or ()
                if process.wait():
                    errors.seek(0)
                    raise failure(errors.read())

    def _own_entries(self) -> Iterator[str]:
        """Number what the migrations made, and the parts that need nothing else. `pg_dump` alone takes everything."""
        if unknown := self._migrations.keys() - SCRIPTS.keys():
            raise SchemaTooNew(f"the backup was made by a later release ({max(unknown)}); upgrade Factfold")
        own = installation.own_objects(self._migrations)
        own["schema"].add(self._schema)
        foreign, wholes = set[str](), set[str]()
        for number, title, needs in _ENTRY.findall(self._contents):
            kind, schema, name = named.groups() if (named := _NAMED.match(title)) else ("", "", "")
            needed = set(needs.split())
            is_named = (name if schema in ("-", self._schema) else f"{schema}.{name}") in own[kind.lower()]
            if is_named or (_PART.match(title) and wholes & needed and not foreign & needed):
                if kind not in ("SCHEMA", "EXTENSION"):
                    wholes.add(number)
                yield number
            else:
                foreign.add(number)

    def _rows(self, table: str) -> list[list[str]]:
        only = ("--data-only", f"--schema={self._schema}", f"--table={table}")
        lines = _run("pg_restore", *only, "--file=-", self._file).split("\n")
        copied = takewhile("\\.".__ne__, dropwhile(lambda line: not line.startswith("COPY "), lines))
        return [line.split("\t") for line in copied][1:]


def failure(cause: str) -> ServiceError:
    return ServiceError(f"Nothing was changed. {cause.partition(chr(10))[0]}")


def _run(program: str, *arguments: str, **variables: str) -> str:
    # The table of contents is read by its English words.
    environment = os.environ | {"LC_ALL": "C"} | variables
    done = subprocess.run(
        _command(program, *arguments), env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise failure(done.stderr)
    return done.stdout


def _command(program: str, *arguments: str) -> list[str]:
    return [str(ensure_programs(Settings()) / program), "--no-privileges", *arguments]
