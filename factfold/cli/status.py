"""Commands that say how tenants are faring."""

import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from factfold.cli.database import open_database, open_existing_database
from factfold.cli.every_tenant import TENANTS_NAMED, AllTenants, Failures, NamedTenant, refuse_both
from factfold.cli.options import Json
from factfold.cli.output import advise, counted, listing, minute, say, table, tell, write_json
from factfold.cli.problems import ADVICE, tenantless_refusals
from factfold.cli.services import other_language_sentence
from factfold.cli.tenants import budget_sentence

if TYPE_CHECKING:
    from storage.database import Connection, Row

PARKED_SHOWN = 10
COUNTS = ("turns", "pending", "parked", "claims", "facts", "open_conflicts", "tokens_today")

app = typer.Typer()


@app.command("tenants")
def list_tenants(
    unhealthy: Annotated[bool, typer.Option("--unhealthy", help="Only those that have a problem.")] = False,
    tenant: NamedTenant = None,
    json: Json = False,
) -> None:
    """List the tenants, with each one's backlog, tokens today, last night and problems."""
    from storage import tenants
    from workers.settings import Settings

    with open_database(tenant or "default") as database, database.connection() as connection:
        rows = tenants.overview(connection, tenant, silence_seconds=Settings().silence_seconds)
        _tell_of_tenantless(connection)
    listing(
        (row for row in rows if not (unhealthy and row["healthy"])),
        json,
        ("tenant", "pending", "parked", "tokens today", "last night (UTC)", "problems"),
        lambda row: (
            row["tenant"],
            *(f"{row[name]:,}" for name in ("pending", "parked", "tokens_today")),
            minute(row["last_night"]) if row["last_night"] else "",
            _problems(row),
        ),
        if_empty="Every tenant is healthy." if rows else "No tenant yet. One begins with its first import or token.",
    )


@app.command()
def status(all_tenants: AllTenants = False, tenant: NamedTenant = None, json: Json = False) -> None:
    """Count turns, backlog, claims and facts, and say what is paused, parked or unhealthy."""
    from factfold.embedded import home
    from storage import providers, tenants
    from workers.settings import Settings

    refuse_both(tenant, all_tenants)
    settings, name = Settings(), tenant or "default"
    with open_existing_database() if all_tenants else open_database(name) as database:
        with database.connection() as connection:
            faring = tenants.overview(connection, tenant, silence_seconds=settings.silence_seconds)
            paused = list(map(asdict, providers.outages(connection)))
            _tell_of_tenantless(connection)
        shared = {"paused": paused, "running": home.running(settings)}
        problems = {row["tenant"]: row["problems"] for row in faring}

        def status_of(each: str, _patience: float = 0) -> "Row":
            with database.connection() as connection:
                return _counts(connection, each) | shared | {"problems": problems.get(each, {})}

        if all_tenants:
            from pipeline.all_tenants import in_each_tenant

            failures = Failures()
            _list_statuses(list(failures.noted(in_each_tenant(database, status_of))), json)
            _say_pauses([] if json else paused)
            failures.exit_if_any()
            return
        row, others = status_of(name), [each for each in faring if each["tenant"] != name]
        if json:
            write_json([row | ({} if tenant else {"other_tenants": _summed(others)})])
            return
        with database.connection() as connection:
            _say_status(connection, name, row)
    if others:
        _say_others(_summed(others))


def _counts(connection: "Connection", tenant: str) -> "Row":
    from storage import queue, reading, refused, statements, tenants

    budget = tenants.budget(connection, tenant)
    return {
        **reading.totals(connection, tenant),
        "other_language": reading.turns_in_other_languages(connection, [tenant]),
        "first_parked": reading.parked_turns(connection, tenant, PARKED_SHOWN),
        "deferred": queue.deferred(connection, [tenant]),
        "unjudged": statements.unjudged(connection, [tenant]).waiting,
        "refused": refused.count(connection, tenant),
        **asdict(budget),
        "budget_spent": budget.is_spent,
    }


def _summed(others: list["Row"]) -> "Row":
    return {
        "count": len(others),
        "pending": sum(row["pending"] for row in others),
        "parked": sum(row["parked"] for row in others),
        "unhealthy": [{"tenant": row["tenant"], "problems": row["problems"]} for row in others if not row["healthy"]],
    }


def _list_statuses(rows: list["Row"], as_json: bool) -> None:
    listing(
        (row for row in rows if as_json or not row["error"]),
        as_json,
        ("tenant", *(name.replace("_", " ") for name in COUNTS), "problems"),
        lambda row: (row["tenant"], *(f"{row[name]:,}" for name in COUNTS), _problems(row)),
        if_empty="No tenant to show.",
    )


def _say_status(connection: "Connection", tenant: str, row: "Row") -> None:
    from factfold.cli.backlog import unjudged_sentence
    from storage import statements, tenants

    totals = (*COUNTS[:5], "conflicts", "open_conflicts", "model_calls", "prompt_tokens", "completion_tokens")
    table([name.replace("_", " ") for name in totals], [[f"{row[name]:,}" for name in totals]])
    say(f"Running here: {', '.join(row['running']) or 'nothing'}.")
    if row["daily_tokens"] is not None:
        advise(budget_sentence(tenant, tenants.budget(connection, tenant)), "yellow" if row["budget_spent"] else "")
    if row["pending"] > row["deferred"] and "worker" not in row["running"]:
        advise("`factfold drain` processes what is pending; `factfold up` keeps doing so.")
    if row["unjudged"]:
        advise(unjudged_sentence(statements.unjudged(connection, [tenant])), "yellow")
    if row["other_language"]:
        advise(other_language_sentence(row["other_language"]), "yellow")
    _say_pauses(row["paused"])
    for kind, cause in row["problems"].items():
        if kind not in ("parked", "budget"):
            advise(f"Unhealthy: {cause}. {ADVICE[kind][1].replace('NAME', shlex.quote(tenant))}", "yellow")
    if parked := row["first_parked"]:
        advise(f"{counted(row['parked'], 'turn')} parked; `factfold retry` puts them back.", "yellow")
        table(("channel", "turn", "cause"), ((each["channel"], each["id"], each["error"] or "") for each in parked))


def _tell_of_tenantless(connection: "Connection") -> None:
    if found := tenantless_refusals(connection):
        tell(f"{found}; `factfold refused` says why.", "yellow")


def _say_pauses(outages: list["Row"]) -> None:
    for each in outages:
        say(f"Paused since {minute(each['failing_from'])} UTC: {each['provider']}: {each['reason']}.", "yellow")


def _say_others(others: "Row") -> None:
    unhealthy = others["unhealthy"]
    say(
        f"That is the tenant default. In {counted(others['count'], 'other tenant')}: "
        f"{counted(others['pending'], 'turn')} pending, and {others['parked']:,} parked. `factfold tenants` lists them."
    )
    for row in unhealthy[:TENANTS_NAMED]:
        say(f"Tenant {row['tenant']} is unhealthy: {_problems(row)}.", "yellow")
    if unhealthy[TENANTS_NAMED:]:
        say(f"`factfold tenants --unhealthy` lists all {len(unhealthy):,} unhealthy tenants.", "yellow")


def _problems(row: "Row") -> str:
    return "; ".join(row["problems"].values())
