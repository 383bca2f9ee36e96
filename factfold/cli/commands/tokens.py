"""The `token` commands."""

from typing import Annotated

import typer

from factfold.cli.options import Channels, Json, Tenant, optional_name

app = typer.Typer(help="Create, list and revoke tokens.", no_args_is_help=True)


@app.command()
def create(
    scope: Annotated[list[str], typer.Option(metavar="write|read|review|sql", help="May be repeated.")],
    channel: Annotated[Channels, optional_name("CHANNEL", "Grant this private channel. May be repeated.")] = None,
    all_channels: Annotated[bool, typer.Option("--all-channels", help="Grant every private channel.")] = False,
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Make a token for the tenant. With the scope sql, a read-only Postgres login."""
    from factfold.cli import tokens
    from storage.tokens import Scope

    if not set(scope) <= set(Scope):
        raise typer.BadParameter(f"--scope is one of {', '.join(Scope)}")
    tokens.create(tenant, list(map(Scope, scope)), None if all_channels else channel or [], name, json)


@app.command("list")
def list_(tenant: Tenant = "default", json: Json = False) -> None:
    """List the tenant's tokens."""
    from factfold.cli import tokens

    tokens.listing(tenant, json)


@app.command()
def revoke(
    token: Annotated[str, typer.Argument(help="Its id, or the token itself.")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """End a token at once."""
    from factfold.cli import tokens

    tokens.revoke(tenant, token, json)
