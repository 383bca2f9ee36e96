"""The `token` commands."""

from typing import Annotated
from urllib.parse import quote, urlsplit

import typer

from factfold.cli.database import open_database
from factfold.cli.failures import BadInput
from factfold.cli.options import Channels, Json, Tenant, chosen_tenant, optional_name
from factfold.cli.output import day, listing, result, tell
from pipeline.text.cleaning import clean

app = typer.Typer(help="Create, list and revoke tokens.", no_args_is_help=True)


@app.command()
def create(
    scope: Annotated[list[str], typer.Option(metavar="write|read|review|sql|admin", help="May be repeated.")],
    channel: Annotated[Channels, optional_name("CHANNEL", "Grant this private channel. May be repeated.")] = None,
    all_channels: Annotated[bool, typer.Option("--all-channels", help="Grant every private channel.")] = False,
    name: Annotated[str, typer.Option(help="What it is for.")] = "",
    tenant: Annotated[
        str | None, typer.Option(callback=chosen_tenant, help="The workspace or server, if not default.")
    ] = None,
    all_tenants: Annotated[
        bool, typer.Option("--all-tenants", help="Reach every tenant. Each request names one.")
    ] = False,
    json: Json = False,
) -> None:
    """Make a token for the tenant. With the scope sql, a read-only Postgres login."""
    from storage import tokens
    from storage.reading import Reader

    if not set(scope) <= set(tokens.Scope):
        raise typer.BadParameter(f"--scope is one of {', '.join(tokens.Scope)}")
    if not all_tenants:
        tenant = tenant or "default"
        if tokens.Scope.ADMIN in scope:
            raise BadInput("the scope admin lists, sets up and erases tenants, so it needs --all-tenants")
    elif tenant or channel or tokens.Scope.SQL in scope:
        raise BadInput("--tenant, --channel and the scope sql are for one tenant, and do not go with --all-tenants")
    with open_database() as database, database.connection() as connection:
        ids = (Reader.for_channel(connection, tenant, each).channel for each in channel or []) if tenant else ()
        granted = None if all_channels else list(filter(None, ids))
        issued = tokens.create(connection, tenant, list(map(tokens.Scope, scope)), granted, clean(name))
    row = {"token": issued.token, "id": issued.id, "tenant": tenant, "scopes": scope, "channels": granted}
    if issued.sql_role:
        row["database_url"] = _login_url(issued.sql_role, issued.token)
    if not json:
        tell(f"It is shown only once. `factfold token revoke {issued.id}` ends it.")
    result(row, str(row.get("database_url", issued.token)), json)


@app.command("list")
def list_(tenant: Tenant = "default", json: Json = False) -> None:
    """List the tokens that reach the tenant: its own, and those for all tenants."""
    from storage import tokens
    from storage.database import Row

    with open_database(tenant) as database, database.connection() as connection:
        rows: list[Row] = [
            dict(row, tenant=each) for each in (tenant, None) for row in tokens.of_tenant(connection, each)
        ]
    listing(
        rows,
        json,
        ("id", "name", "tenants", "scopes", "private channels", "created", "revoked"),
        lambda row: (
            *(row["id"], row["name"], "this one" if row["tenant"] else "all", ", ".join(row["scopes"])),
            "all" if row["channels"] is None else ", ".join(row["channels"]) or "none",
            *(day(row["created_at"]), day(row["revoked_at"])),
        ),
        if_empty="No tokens. `factfold token create --scope write` makes one.",
    )


@app.command()
def revoke(
    token: Annotated[str, typer.Argument(help="Its id, or the token itself.")],
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """End a token at once."""
    from storage import tokens

    with open_database(tenant) as database, database.transaction() as connection:
        grant = tokens.find(connection, token)
        token_id = grant.id if grant else clean(token)
        if not any(tokens.revoke(connection, each, token_id) for each in (tenant, None)):
            raise BadInput(f"tenant {tenant} has no such token; `factfold token list` shows the ids")
    result({"revoked": token_id}, f"Token {token_id} is revoked.", json)


def _login_url(role: str, password: str) -> str:
    from psycopg.conninfo import conninfo_to_dict

    from factfold.embedded.postgres import ensure_postgres
    from workers.settings import Settings

    owners_url = ensure_postgres(Settings())
    server = conninfo_to_dict(owners_url)
    address = urlsplit(owners_url).netloc.rpartition("@")[2] or f"{server.get('host', '')}:{server.get('port', 5432)}"
    return f"postgresql://{role}:{password}@{address}/{quote(str(server.get('dbname', '')))}"
