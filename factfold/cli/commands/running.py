"""Commands that start, stop and set up Factfold."""

from pathlib import Path
from typing import Annotated

import typer

from factfold.cli.options import Json, Tenant, optional_name

app = typer.Typer()


@app.command()
def up(tenant: Tenant = "default", json: Json = False) -> None:
    """Start the database, Redis, the model, the workers, the API and the console, in the background."""
    from factfold.cli import services

    services.up(tenant, json)


@app.command()
def down(tenant: Tenant = "default", json: Json = False) -> None:
    """Stop everything that Factfold started. The data stays."""
    from factfold.cli import services

    services.down(json)


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Default: FACTFOLD_HTTP_HOST, or loopback.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: FACTFOLD_HTTP_PORT, or 8642.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Run the HTTP server alone, in the foreground."""
    from factfold.cli import serving

    serving.serve(host, port)


@app.command()
def status(tenant: Tenant = "default", json: Json = False) -> None:
    """Count turns, backlog, claims and facts, and say what is paused or parked."""
    from factfold.cli import services

    services.status(tenant, json)


@app.command("serve-model")
def serve_model(
    host: str = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, envvar="FACTFOLD_MODEL_PORT")] = 8080,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Run the embedded model alone, in the foreground. It demands FACTFOLD_LLM_API_KEY if that is set."""
    from factfold.cli import serving

    serving.serve_model(host, port)


@app.command()
def migrate(tenant: Tenant = "default", json: Json = False) -> None:
    """Bring the database up to this release. Every other command does so too."""
    from factfold.cli import services

    services.migrate(json)


@app.command()
def doctor(tenant: Tenant = "default", json: Json = False) -> None:
    """Name what is wrong, and what to do about it."""
    from factfold.cli import doctor

    doctor.doctor(tenant, json)


@app.command()
def backup(file: Path, tenant: Tenant = "default", json: Json = False) -> None:
    """Write the whole database, with every tenant, to a file."""
    from factfold.cli import backups

    backups.backup(file, json)


@app.command()
def restore(file: Path, tenant: Tenant = "default", json: Json = False) -> None:
    """Restore a backup into a new home or an empty database."""
    from factfold.cli import backups

    backups.restore(file, json)


@app.command("tenant")
def tenant_(
    daily_tokens: Annotated[
        str | None, typer.Option(metavar="N|none", help="Defer work once this many tokens are used in a UTC day.")
    ] = None,
    instructions: Annotated[
        str | None, typer.Option(metavar="TEXT", help='Add this to the hosted prompt; "" removes it.')
    ] = None,
    keep_turns: Annotated[str | None, typer.Option(metavar="DAYS|none", help="Drop raw turns after this long.")] = None,
    keep_traces: Annotated[
        str | None, typer.Option(metavar="DAYS|none", help="Drop prompts and replies after this long.")
    ] = None,
    timezone: Annotated[str | None, optional_name("ZONE", "Where its night is, such as Europe/Lisbon.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show or set the tenant's token budget, instructions, time zone, and how long text is kept."""
    from factfold.cli import tenancy

    tenancy.configure(
        tenant,
        json,
        daily_tokens=daily_tokens,
        instructions=instructions,
        keep_turns=keep_turns,
        keep_traces=keep_traces,
        timezone=timezone,
    )


@app.command()
def keys(
    load: Annotated[Path | None, typer.Option(metavar="FILE", help="Replace the tenant's own keys, in TOML.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the key catalogue, or extend it and re-fold."""
    from factfold.cli import catalogue

    catalogue.keys(tenant, load, json)
