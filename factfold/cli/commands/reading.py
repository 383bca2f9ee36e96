"""Commands that read memory."""

from typing import Annotated

import typer

from factfold.cli.options import Channel, Json, Moment, Subject, Tenant, moment_option, optional_name

app = typer.Typer()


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
    key: Annotated[str | None, typer.Option(help="Only this key.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Only this outcome, such as disputed.")] = None,
    rule: Annotated[str | None, typer.Option(help="Only this rule, such as newer_word.")] = None,
    said_in: Annotated[str | None, typer.Option(metavar="CHANNEL", help="Only challenges made there.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this date or time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to this time, or through this date.")] = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show the conflict log: how each conflict ended, and why."""
    from factfold.cli import listing

    if csv and json:
        raise typer.BadParameter("give --csv or --json, not both")
    typed = {"subject": subject, "key": key, "outcome": outcome, "rule": rule, "said_in": said_in}
    listing.conflicts(
        tenant, channel or said_in, json, typed | {"since": since, "until": until}, only_open=only_open, as_csv=csv
    )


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
def export(
    person: Annotated[str | None, optional_name("ID", "Only what this member may be shown of themselves.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Write the tenant's whole memory as JSON Lines, which `load` reads."""
    from factfold.cli import moving, privacy

    if person:
        privacy.export_person(tenant, person)
    else:
        moving.export(tenant)
