"""`keys`."""

from pathlib import Path

from factfold.cli.access import open_database
from factfold.cli.failures import BadInput
from factfold.cli.output import table, write_json
from pipeline.facts.keys import extend_catalogue
from storage import tenants
from workers.settings import Settings


def keys(tenant: str, additions: Path | None, as_json: bool) -> None:
    with open_database(Settings()) as database:
        if additions:
            extend_catalogue(database, tenant, _read(additions))
        with database.connection() as connection:
            specs = tenants.catalogue(connection, tenant).keys
    if as_json:
        write_json({"key": key} | spec.model_dump() for key, spec in specs.items())
        return
    table(
        ("key", "values", "half-life", "impact", "meaning"),
        ((key, s.cardinality, f"{s.half_life_days:g} d", s.impact, s.description) for key, s in specs.items()),
    )


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"{path} cannot be read as UTF-8 text: {error}") from error
