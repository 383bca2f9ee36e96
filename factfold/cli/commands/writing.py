"""Commands that store turns and claims, and have them processed."""

from pathlib import Path
from typing import Annotated

import typer

from factfold.cli.options import Channel, Json, Moment, Tenant, Timeout, moment_option

app = typer.Typer()


@app.command("import")
def import_(
    path: Annotated[Path, typer.Argument(help="JSON Lines (- for standard input), a Slack export, or Discord JSON.")],
    private: Annotated[
        list[str] | None, typer.Option(metavar="CHANNEL", help="Read this channel as private. May be repeated.")
    ] = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Only store the turns.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the turns, model calls and tokens.")] = False,
    timeout: Timeout = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Store a file's turns and wait until they are processed."""
    from factfold.cli import moving, writing
    from pipeline.serving.transfer import is_export

    if is_export(path) and not dry_run:
        moving.load(path, tenant, json)
    elif dry_run:
        writing.count_import(path, private or [], tenant, json)
    else:
        writing.import_turns(path, private or [], tenant, json, wait=not no_wait, timeout=timeout)


@app.command()
def load(
    file: Annotated[Path, typer.Argument(help="The output of `export` (- for standard input).")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Load an exported memory into an empty tenant, with no model call."""
    from factfold.cli import moving

    moving.load(file, tenant, json)


@app.command()
def drain(timeout: Timeout = None, tenant: Tenant = "default", json: Json = False) -> None:
    """Close open windows, try a paused provider at once, and process all that is pending."""
    from factfold.cli import writing

    writing.drain(tenant, json, timeout)


@app.command()
def retry(tenant: Tenant = "default", json: Json = False) -> None:
    """Put parked turns back in the queue."""
    from factfold.cli import writing

    writing.retry(tenant, json)


@app.command()
def reextract(
    channel: Channel = None,
    since: Annotated[Moment, moment_option("Only the windows that reach this time or later.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Make the change that was shown.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show what the current model and prompt would change, in every channel or in one."""
    from factfold.cli import reextracting

    reextracting.reextract(tenant, channel, since, json, apply=apply)


@app.command()
def remember(
    file: Annotated[Path, typer.Argument(help="Ready-made claims as JSON Lines (- for standard input).")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Store ready-made claims and fold them, with no model call."""
    from factfold.cli import writing

    writing.remember(file, tenant, json)


@app.command("eval")
def eval_(
    file: Annotated[Path, typer.Argument(help="Labelled chats, as JSON Lines or YAML.")],
    timeout: Timeout = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Run labelled chats through the pipeline, and score the facts that come out."""
    from factfold.cli import evaluating

    evaluating.evaluate(file, tenant, json, timeout)
