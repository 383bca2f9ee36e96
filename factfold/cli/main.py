"""The commands and their options. Each imports its work only when it runs, so that `--help` stays quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from factfold.cli.options import Channel, Json, Moment, Subject, Tenant, Timeout, moment_option

app = typer.Typer(
    help="Chat turns in; versioned facts and a conflict log out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def run() -> None:
    from factfold.cli.failures import reported

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    with reported():
        app()


@app.command()
def up(tenant: Tenant = "default", json: Json = False) -> None:
    """Start the database, Redis, the model and the workers, in the background."""
    from factfold.cli import services

    services.up(json)


@app.command()
def down(tenant: Tenant = "default", json: Json = False) -> None:
    """Stop everything that Factfold started. The data stays."""
    from factfold.cli import services

    services.down(json)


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
    from factfold.cli import writing

    if dry_run:
        writing.count_import(path, private or [], tenant, json)
    else:
        writing.import_turns(path, private or [], tenant, json, wait=not no_wait, timeout=timeout)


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


@app.command()
def turns(channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """List the turns of all public channels, or of one channel."""
    from factfold.cli import listing

    listing.turns(tenant, channel, json)


@app.command()
def facts(
    subject: Subject = None,
    channel: Channel = None,
    as_of: Annotated[Moment, moment_option("What was true then.")] = None,
    known_at: Annotated[Moment, moment_option("What a reader would have been told then.")] = None,
    history: Annotated[bool, typer.Option("--history", help="Every version, whatever its status.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the facts that hold."""
    from factfold.cli import listing

    listing.facts(tenant, channel, json, subject=subject, as_of=as_of, known_at=known_at, history=history)


@app.command()
def conflicts(
    only_open: Annotated[bool, typer.Option("--open", help="Only what waits for review.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Write CSV.")] = False,
    subject: Subject = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show the conflict log: how each conflict ended, and why."""
    from factfold.cli import listing

    if csv and json:
        raise typer.BadParameter("give --csv or --json, not both")
    listing.conflicts(tenant, channel, json, subject=subject, only_open=only_open, as_csv=csv)


@app.command()
def why(
    fact: Annotated[str | None, typer.Argument(help="A fact's id, or its first characters.")] = None,
    turn: Annotated[str | None, typer.Option(metavar="ID", help="A message's id.")] = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Tell one fact's whole story, or what became of one message."""
    from factfold.cli import explaining

    if fact and not turn:
        explaining.fact(tenant, channel, fact, json)
    elif turn and not fact:
        explaining.turn(tenant, channel, turn, json)
    else:
        raise typer.BadParameter("give a fact's id, or --turn ID")


@app.command()
def keys(
    load: Annotated[Path | None, typer.Option(metavar="FILE", help="Replace the tenant's own keys, in TOML.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the key catalogue, or extend it and re-fold."""
    from factfold.cli import catalogue

    catalogue.keys(tenant, load, json)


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


@app.command("tenant")
def tenant_(
    daily_tokens: Annotated[
        str | None, typer.Option(metavar="N|none", help="Defer work once this many tokens are used in a UTC day.")
    ] = None,
    instructions: Annotated[
        str | None, typer.Option(metavar="TEXT", help='Add this to the hosted prompt; "" removes it.')
    ] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show or set the tenant's daily token budget and its own instructions."""
    from factfold.cli import tenancy

    tenancy.configure(tenant, daily_tokens, instructions, json)


@app.command()
def status(tenant: Tenant = "default", json: Json = False) -> None:
    """Count turns, backlog, claims and facts, and say what is paused or parked."""
    from factfold.cli import services

    services.status(tenant, json)
