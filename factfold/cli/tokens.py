"""`token create`, `list` and `revoke`."""

from collections.abc import Sequence
from urllib.parse import quote, urlsplit

from factfold.cli.access import open_database
from factfold.cli.failures import BadInput
from factfold.cli.output import day, result, table, tell, write_json
from factfold.embedded.postgres import ensure_postgres
from pipeline.text import clean
from storage import tokens
from storage.reading import Reader
from storage.tokens import Issued, Scope
from workers.settings import Settings


def create(tenant: str, scopes: Sequence[Scope], channels: Sequence[str] | None, name: str, as_json: bool) -> None:
    settings = Settings()
    with open_database(settings) as database, database.connection() as connection:
        named = (
            None if channels is None else [Reader.speaking_in(connection, tenant, each).channel for each in channels]
        )
        granted = None if named is None else list(filter(None, named))
        issued = tokens.create(connection, tenant, scopes, granted, clean(name))
    row = {"token": issued.token, "id": issued.id, "tenant": tenant, "scopes": list(scopes), "channels": granted}
    if issued.sql_role:
        row["database_url"] = _login_url(ensure_postgres(settings), issued)
    if not as_json:
        tell(f"It is shown only once. `factfold token revoke {issued.id}` ends it.")
    result(row, str(row.get("database_url", issued.token)), as_json)


def listing(tenant: str, as_json: bool) -> None:
    with open_database(Settings()) as database, database.connection() as connection:
        rows = tokens.of_tenant(connection, tenant)
    if as_json:
        write_json(rows)
        return
    table(
        ("id", "name", "scopes", "private channels", "created", "revoked"),
        (
            (
                *(row["id"], row["name"], ", ".join(row["scopes"])),
                "all" if row["channels"] is None else ", ".join(row["channels"]) or "none",
                *(day(row["created_at"]), day(row["revoked_at"])),
            )
            for row in rows
        ),
        if_empty="No tokens. `factfold token create --scope write` makes one.",
    )


def revoke(tenant: str, id_or_token: str, as_json: bool) -> None:
    with open_database(Settings()) as database, database.transaction() as connection:
        grant = tokens.find(connection, id_or_token)
        token_id = grant.id if grant else clean(id_or_token)
        if not tokens.revoke(connection, tenant, token_id):
            raise BadInput(f"tenant {tenant} has no such token; `factfold token list` shows the ids")
    result({"revoked": token_id}, f"Token {token_id} is revoked.", as_json)


def _login_url(owners_url: str, issued: Issued) -> str:
    from psycopg.conninfo import conninfo_to_dict

    server = conninfo_to_dict(owners_url)
    address = urlsplit(owners_url).netloc.rpartition("@")[2] or f"{server.get('host', '')}:{server.get('port', 5432)}"
    return f"postgresql://{issued.sql_role}:{issued.token}@{address}/{quote(str(server.get('dbname', '')))}"
