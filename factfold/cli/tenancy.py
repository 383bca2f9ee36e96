"""`tenant`: a tenant's budget, instructions, time zone and retention."""

from dataclasses import asdict, replace

from factfold.cli.access import open_database
from factfold.cli.failures import BadInput
from factfold.cli.output import counted, minute, say, write_json
from pipeline.redaction.redactor import redact
from pipeline.text import clean
from storage import retention, tenants
from storage.tenants import Budget
from workers.settings import Settings

MAX_INSTRUCTION_CHARACTERS = 2000
MAX_BUDGET_DIGITS = 18
MAX_DAYS_DIGITS = 5


def configure(
    tenant: str,
    as_json: bool,
    *,
    daily_tokens: str | None,
    instructions: str | None,
    keep_turns: str | None,
    keep_traces: str | None,
    timezone: str | None,
) -> None:
    limit = None if daily_tokens is None else _limit(daily_tokens, "--daily-tokens", MAX_BUDGET_DIGITS)
    days = {
        f"keep_{name}_days": _limit(given, f"--keep-{name}", MAX_DAYS_DIGITS)
        for name, given in (("turns", keep_turns), ("traces", keep_traces))
        if given is not None
    }
    if instructions and len(instructions) > MAX_INSTRUCTION_CHARACTERS:
        raise BadInput(f"--instructions takes at most {MAX_INSTRUCTION_CHARACTERS:,} characters")
    with open_database(Settings()) as database, database.transaction() as connection:
        if daily_tokens is not None or instructions is not None or days or timezone:
            tenants.register(connection, tenant)
        if timezone and not tenants.set_timezone(connection, tenant, timezone):
            raise BadInput(f"{timezone} is not a time zone; give an IANA name, such as Europe/Lisbon")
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
    if as_json:
        write_json([{"tenant": tenant, **asdict(budget), "instructions": stored, **asdict(kept), "timezone": timezone}])
        return
    say(budget_sentence(tenant, budget), "yellow" if budget.is_spent else "")
    say(f"Instructions: {stored}" if stored else "No instructions of its own.")
    say(f"Its memory is consolidated at 03:00 in {timezone}.")
    say(f"Raw turns are kept {_period(kept.keep_turns_days)}, and traces {_period(kept.keep_traces_days)}.")


def _period(days: int | None) -> str:
    return "for ever" if days is None else f"for {counted(days, 'day')}"


def budget_sentence(tenant: str, budget: Budget) -> str:
    used = f"Tenant {tenant} has used {budget.tokens_today:,}"
    if budget.daily_tokens is None:
        return f"{used} tokens today, and has no daily budget."
    used += f" of its {budget.daily_tokens:,} tokens for today"
    if not budget.is_spent:
        return f"{used}."
    renewal = f"at {minute(budget.renews_at)} UTC, or " if budget.daily_tokens else ""
    return f"{used}. Nothing is lost: work resumes {renewal}when `factfold tenant --daily-tokens` raises the budget."


def _limit(given: str, option: str, digits: int) -> int | None:
    if given.lower() == "none":
        return None
    if not (given.isdecimal() and len(given) <= digits):
        raise BadInput(f"{option} takes a whole number of up to {digits} digits, or none")
    return int(given)
