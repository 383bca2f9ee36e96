"""Commands that show and change a tenant's settings and its key catalogue."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from factfold.cli.database import NoInstallation, open_database
from factfold.cli.every_tenant import NamedTenant
from factfold.cli.failures import BadInput
from factfold.cli.options import Json, Tenant, optional_name
from factfold.cli.output import advise, counted, listing, minute, result, say, tell, write_json
from pipeline.text.cleaning import clean

if TYPE_CHECKING:
    from storage.tenants import Budget

MAX_INSTRUCTION_CHARACTERS = 2000
MAX_BUDGET_DIGITS = 18
MAX_DAYS_DIGITS = 5

app = typer.Typer()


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
    timezone: Annotated[
        str | None, optional_name("ZONE", "For its night and its dates, such as Europe/Lisbon.")
    ] = None,
    defaults: Annotated[bool, typer.Option("--defaults", help="Those of every tenant that is yet to begin.")] = False,
    tenant: NamedTenant = None,
    json: Json = False,
) -> None:
    """Show or set the tenant's token budget, instructions, time zone, and how long text is kept."""
    from pipeline.privacy.redaction.redactor import redact
    from storage import retention, tenants

    limit = None if daily_tokens is None else _limit(daily_tokens, "--daily-tokens", MAX_BUDGET_DIGITS)
    days = {
        f"keep_{name}_days": _limit(given, f"--keep-{name}", MAX_DAYS_DIGITS)
        for name, given in (("turns", keep_turns), ("traces", keep_traces))
        if given is not None
    }
    if instructions and len(instructions) > MAX_INSTRUCTION_CHARACTERS:
        raise BadInput(f"--instructions takes at most {MAX_INSTRUCTION_CHARACTERS:,} characters")
    if defaults:
        if tenant or instructions is not None:
            raise typer.BadParameter("--defaults takes neither --tenant nor --instructions")
        budgeted = {} if daily_tokens is None else {"daily_tokens": limit}
        _defaults({**days, **budgeted, **({"timezone": timezone} if timezone else {})}, json)
        return
    tenant = tenant or "default"
    is_change = daily_tokens is not None or instructions is not None or days or timezone
    with open_database(None if is_change else tenant) as database, database.transaction() as connection:
        if is_change:
            tenants.register(connection, tenant)
        if timezone and not tenants.set_timezone(connection, tenant, timezone):
            raise _no_zone(timezone)
        timezone = tenants.timezone(connection, tenant)
        if daily_tokens is not None:
            tenants.set_daily_tokens(connection, tenant, limit)
        if instructions is not None:
            tenants.set_instructions(connection, tenant, redact(clean(instructions).strip()))
        kept = replace(retention.of_tenant(connection, tenant), **days)
        if days:
            retention.store(connection, tenant, kept)
        budget = tenants.budget(connection, tenant)
        _, stored = tenants.prompt_settings(connection, tenant)
    if json:
        write_json([{"tenant": tenant, **asdict(budget), "instructions": stored, **asdict(kept), "timezone": timezone}])
        return
    advise(budget_sentence(tenant, budget), "yellow" if budget.is_spent else "")
    say(f"Instructions: {stored}" if stored else "No instructions of its own.")
    say(f"Its memory is consolidated at 03:00 in {timezone}.")
    say(f"Raw turns are kept {_period(kept.keep_turns_days)}, and traces {_period(kept.keep_traces_days)}.")


def _defaults(changes: dict[str, Any], as_json: bool) -> None:
    from storage import tenants

    with open_database(None if changes else "default") as database, database.connection() as connection:
        chosen = replace(tenants.defaults(connection), **changes)
        if changes and not tenants.set_defaults(connection, chosen):
            raise _no_zone(chosen.timezone)
    budget = "no daily budget" if chosen.daily_tokens is None else f"{counted(chosen.daily_tokens, 'token')} a day"
    sentence = (
        f"A new tenant has {budget} and the zone {chosen.timezone}. It keeps raw turns "
        f"{_period(chosen.keep_turns_days)}, and traces {_period(chosen.keep_traces_days)}."
    )
    result(asdict(chosen), sentence, as_json)


def _no_zone(name: str) -> BadInput:
    return BadInput(f"{name} is not a time zone; give an IANA name, such as Europe/Lisbon")


@app.command()
def keys(
    load: Annotated[Path | None, typer.Option(metavar="FILE", help="Replace the tenant's own keys, in TOML.")] = None,
    actor: Annotated[str | None, typer.Option(help="Who loads them, for the audit trail.")] = None,
    reason: Annotated[str, typer.Option(help="Why.")] = "",
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the key catalogue, or extend it and re-fold."""
    from pipeline.review.catalogue import extend_catalogue
    from pipeline.review.rulings import Signature
    from storage import tenants
    from storage.catalogue import with_additions

    try:
        with open_database(None if load else tenant) as database:
            if load:
                extend_catalogue(database, tenant, _text_of(load), Signature.of_command(actor, reason))
            with database.connection() as connection:
                specs = tenants.catalogue(connection, tenant).keys
    except NoInstallation as missing:
        tell(f"So far {missing.found}, so this is the answer for a new one.", "yellow")
        specs = with_additions().keys
    listing(
        ({"key": key} | spec.model_dump() for key, spec in specs.items()),
        json,
        ("key", "values", "half-life", "impact", "meaning"),
        lambda row: (row["key"], row["cardinality"], f"{row['half_life_days']:g} d", row["impact"], row["description"]),
    )


def budget_sentence(tenant: str, budget: "Budget") -> str:
    used = f"Tenant {tenant} has used {budget.tokens_today:,}"
    if budget.daily_tokens is None:
        return f"{used} tokens today, and has no daily budget."
    used += f" of its {budget.daily_tokens:,} tokens for today"
    if not budget.is_spent:
        return f"{used}."
    renewal = f"at {minute(budget.renews_at)} UTC, or " if budget.daily_tokens else ""
    return f"{used}. Nothing is lost: work resumes {renewal}when `factfold tenant --daily-tokens N` raises the budget."


def _period(days: int | None) -> str:
    return "for ever" if days is None else f"for {counted(days, 'day')}"


def _limit(given: str, option: str, digits: int) -> int | None:
    if given.lower() == "none":
        return None
    if not (given.isdecimal() and len(given) <= digits):
        raise BadInput(f"{option} takes a whole number of up to {digits} digits, or none")
    return int(given)


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"{path} cannot be read as UTF-8 text: {error}") from error
