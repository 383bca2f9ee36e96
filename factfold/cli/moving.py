"""`export` and `load`."""

import sys
from pathlib import Path

from factfold.cli.access import open_database
from factfold.cli.failures import BadInput
from factfold.cli.output import counted, result
from pipeline.serving import transfer
from workers.settings import Settings


def export(tenant: str) -> None:
    with open_database(Settings()) as database:
        sys.stdout.writelines(f"{line}\n" for line in transfer.exported(database, tenant))


def load(path: Path, tenant: str, as_json: bool) -> None:
    try:
        stream = sys.stdin.buffer if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    with stream, open_database(Settings()) as database:
        counts = transfer.load(database, tenant, stream)
    told = f"{counted(counts['turns'], 'turn')}, {counted(counts['claims'], 'claim')} and all that came of them"
    result(
        {name: counts[name] for name in ("turns", "claims", "summaries")} | {"rows": counts.total()},
        f"Loaded {told}.",
        as_json,
    )
