"""`import --dry-run`: quote what an import and its first night would cost."""

from collections.abc import Iterable
from dataclasses import asdict, astuple

from factfold.cli.database import open_database
from factfold.cli.output import counted, notes, say, table, write_json
from pipeline.bill.dry_run import Cost, Plan, count_cost
from pipeline.records.schemas import Deletion, TurnRecord
from workers.factories import break_policy
from workers.settings import Settings

ESTIMATED = ["reply_tokens", "reconciling"]
ESTIMATES = (
    "Prompts are counted at four bytes a token. Replies, reconciling and the embedding of claims and episodes are "
    "estimates, since they depend on what the model finds. A reasoning model's thinking and any retries come on top."
)


def count(records: Iterable[TurnRecord | Deletion], tenant: str, settings: Settings) -> Cost:
    plan = Plan(
        policy=break_policy(settings),
        pack_tokens=settings.pack_tokens,
        hosted=not settings.uses_embedded_model,
        judge=settings.judge,
        hosted_embedder=settings.embedder.startswith("openai:"),
    )
    with open_database() as database, notes.status("Counting"):
        return count_cost(database, records, tenant, plan)


def show(cost: Cost, settings: Settings, bad: int, skipped: str, as_json: bool) -> None:
    profile, total = "embedded" if settings.uses_embedded_model else "hosted", cost.total
    if as_json:
        totals = {"calls": total.calls, "tokens": total.prompt_tokens, "reply_tokens": total.reply_tokens}
        write_json([asdict(cost) | totals | {"estimated": ESTIMATED, "profile": profile, "bad": bad}])
        return
    say(
        f"Nothing was stored. Of {counted(cost.read, 'turn')} read, {cost.turns:,} would be processed in "
        f"{counted(cost.windows, 'window')} by the {profile} reader.{skipped}"
    )
    lines = cost.stages | {"in all": total}
    table(
        ("stage", "calls", "prompt tokens", "reply tokens"),
        ([stage, *(f"{number:,}" for number in astuple(spending))] for stage, spending in lines.items()),
    )
    if profile == "hosted":
        say(ESTIMATES)
    else:
        say("The embedded reader runs on this machine, so nobody bills its calls or the turns' own tokens.")
    if not settings.embedder.startswith("openai:"):
        say("No text is sent out to be embedded.")
