"""`tenant`: a tenant's budget and instructions."""

from dataclasses import asdict

from factfold.cli.access import open_database
from factfold.cli.failures import BadInput
from factfold.cli.output import minute, say, write_json
from pipeline.redaction.redactor import redact
from pipeline.text import clean
from storage import tenants
from storage.tenants import Budget
from workers.settings import Settings

MAX_INSTRUCTION_CHARACTERS = 2000
MAX_BUDGET_DIGITS = 18


def configure(tenant: str, daily_tokens: str | None, instructions: str | None, as_json: bool) -> None:
    limit = None if daily_tokens is None else _limit(daily_tokens)
    if instructions and len(instructions) > MAX_INSTRUCTION_CHARACTERS:
        raise BadInput(f"--instructions takes at most {MAX_INSTRUCTION_CHARACTERS:,} characters")
    with open_database(Settings()) as database, database.transaction() as connection:
        if daily_tokens is not None or instructions is not None:
            tenants.register(connection, tenant)
        if daily_tokens is not None:
            tenants.set_daily_tokens(connection, tenant, limit)
        if instructions is not None:
            tenants.set_instructions(connection, tenant, redact(clean(instructions).strip()))
        budget, stored = tenants.budget(connection, tenant), tenants.instructions(connection, tenant)
    if as_json:
        write_json([{"tenant": tenant, **asdict(budget), "instructions": stored}])
        return
    say(budget_sentence(tenant, budget), "yellow" if budget.is_spent else "")
    say(f"Instructions: {stored}" if stored else "No instructions of its own.")


def budget_sentence(tenant: str, budget: Budget) -> str:
    used = f"Tenant {tenant} has used {budget.tokens_today:,}"
    if budget.daily_tokens is None:
        return f"{used} tokens today, and has no daily budget."
    used += f" of its {budget.daily_tokens:,} tokens for today"
    if not budget.is_spent:
        return f"{used}."
    renewal = f"at {minute(budget.renews_at)} UTC, or " if budget.daily_tokens else ""
    return f"{used}. Nothing is lost: work resumes {renewal}when `factfold tenant --daily-tokens` raises the budget."


def _limit(given: str) -> int | None:
    if given.lower() == "none":
        return None
    if not (given.isdecimal() and len(given) <= MAX_BUDGET_DIGITS):
        raise BadInput("--daily-tokens takes a whole number, or none")
    return int(given)
