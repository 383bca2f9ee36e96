"""The `webhook` commands."""

from typing import Annotated
from urllib.parse import urlsplit

import typer

from factfold.cli.database import open_database
from factfold.cli.failures import BadInput
from factfold.cli.options import Json, Tenant, optional_name
from factfold.cli.output import Row, listing, minute, result, tell
from pipeline.text.cleaning import clean

app = typer.Typer(help="Add, list and remove the receivers of events.", no_args_is_help=True)


@app.command()
def add(
    url: Annotated[str, typer.Argument(help="The http or https address to post to.")],
    event: Annotated[list[str] | None, typer.Option(metavar="TYPE", help="Only this type. May be repeated.")] = None,
    channel: Annotated[str | None, optional_name("CHANNEL", "Send this channel's private events too.")] = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Send the tenant's events to an address from now on, and show the secret that signs them."""
    from pipeline.deliver.sending import LOOPBACK, is_deliverable
    from storage import webhooks
    from storage.events import TYPES
    from storage.reading import Reader

    if not is_deliverable(url):
        raise BadInput("the URL must begin with http:// or https://, name a host, and have no spaces")
    if not set(event or ()) <= set(TYPES):
        raise typer.BadParameter(f"--event is one of {', '.join(TYPES)}")
    types = [each for each in TYPES if not event or each in event]
    with open_database() as database, database.transaction() as connection:
        reader = Reader.for_channel(connection, tenant, channel)
        if channel and channel.startswith("#") and reader.channel_called(channel) is None:
            raise BadInput(f"no channel is called {channel}; give its id if it has yet to be heard from")
        made = webhooks.add(connection, tenant, url, types, reader.channel)
    if urlsplit(url).scheme == "http" and urlsplit(url).hostname not in LOOPBACK:
        tell("Plain HTTP shows facts to anyone on the way. Use https unless the network is your own.")
    if not json:
        tell(f"The secret is shown only once. `factfold webhook remove {made['id']}` ends the deliveries.")
    result(made | {"tenant": tenant, "events": types, "channel": reader.channel}, made["secret"], json)


@app.command("list")
def list_(tenant: Tenant = "default", json: Json = False) -> None:
    """List the tenant's receivers, and say which are failing or behind."""
    from storage import webhooks
    from storage.events import TYPES

    with open_database(tenant) as database, database.connection() as connection:
        stored = webhooks.of_tenant(connection, tenant)
    rows: list[Row] = [row | {"url": _without_credentials(row["url"])} for row in stored]
    listing(
        rows,
        json,
        ("id", "url", "events", "channel", "state", "last delivery"),
        lambda row: (
            *(row["id"], row["url"], "all" if len(row["events"]) == len(TYPES) else ", ".join(row["events"])),
            *(row["channel"] or "", _state(row), minute(row["delivered_at"]) if row["delivered_at"] else ""),
        ),
        if_empty="No receivers. `factfold webhook add URL` adds one.",
    )


@app.command()
def remove(
    webhook: Annotated[str, typer.Argument(metavar="ID", help="As `webhook list` shows it.")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Stop sending to a receiver."""
    from storage import webhooks

    with open_database(tenant) as database, database.connection() as connection:
        if not webhooks.remove(connection, tenant, clean(webhook)):
            raise BadInput(f"tenant {tenant} has no such receiver; `factfold webhook list` shows the ids")
    result({"removed": webhook}, f"Receiver {webhook} is removed.", json)


def _without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _state(row: Row) -> str:
    if row["failing_from"]:
        return f"{row['state']} since {minute(row['failing_from'])}: {row['reason']}"
    return f"behind since {minute(row['waiting_since'])}" if row["state"] == "behind" else "ok"
