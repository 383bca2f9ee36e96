"""Commands that run the nightly job, and show what it wrote."""

import time
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from factfold.cli.database import open_database, open_reader
from factfold.cli.every_tenant import AllTenants, Failures, NamedTenant, refuse_both
from factfold.cli.failures import FAILED, BadInput
from factfold.cli.options import Channel, Json, Since, Tenant, Until, moment_option, optional_name
from factfold.cli.output import SHORT_ID, counted, day, listing, minute, result, say_lines, tell, write_json
from factfold.cli.progress import progress

if TYPE_CHECKING:
    from pipeline.consolidate.job import Consolidator
    from pipeline.consolidate.report import Report
    from storage.database import Database

POLL_SECONDS = 0.5
COUNTS = ("episodes", "profiles", "lessons", "merged", "dormant", "model_calls", "tokens")

app = typer.Typer()


@app.command()
def consolidate(
    redo: Annotated[
        bool, typer.Option("--redo", help="Write again the episodes that this model did not write.")
    ] = False,
    all_tenants: AllTenants = False,
    tenant: NamedTenant = None,
    json: Json = False,
) -> None:
    """Run the nightly job now, for every tenant unless one is named: episodes, lessons, profiles, merges and expiry."""
    from storage import tenants

    refuse_both(tenant, all_tenants)
    with open_database(tenant or "default") as database:
        with database.connection() as connection:
            has_others = tenant is None and any(name != "default" for name in tenants.names(connection))
        if redo and has_others and not all_tenants:
            tell("--redo spends tokens, so it covers only the tenant default. --all-tenants adds the others.", "yellow")
        elif all_tenants or has_others:
            _consolidate_all(redo, json, row_for_each=all_tenants)
            return
        with progress() as show:
            job = replace(_job(database, redo), progress=show)
            while (report := job.run(tenant or "default")) is None:
                show("Waiting for another consolidation", 0, 1)
                time.sleep(POLL_SECONDS)
    result(vars(report), _sentence(report), json)
    raise typer.Exit(FAILED if report.stopped else 0)


def _job(database: "Database", redo: bool) -> "Consolidator":
    from workers.factories import build_consolidator, build_embedder, build_reconciler
    from workers.model_choice import destination
    from workers.settings import Settings

    settings = Settings()
    embedder = build_embedder(settings)
    job = build_consolidator(settings, database, embedder, build_reconciler(settings, database, embedder))
    if redo and job.llm is None:
        raise BadInput("--redo needs a hosted model: set FACTFOLD_LLM_BASE_URL and FACTFOLD_LLM_MODEL")
    tell(destination(settings))
    return replace(job, redo=redo)


def _consolidate_all(redo: bool, as_json: bool, *, row_for_each: bool) -> None:
    from factfold.embedded.postgres import ensure_postgres
    from pipeline.consolidate.all_nights import LOCK_PATIENCE_SECONDS, consolidate_all, summed
    from storage import tenants
    from storage.database import Database, Row
    from workers.settings import Settings

    failures, rows = Failures(), list[Row]()
    url = ensure_postgres(Settings())
    with (
        Database(url, connections=2, lock_patience=LOCK_PATIENCE_SECONDS, may_migrate=False) as database,
        progress() as show,
    ):
        with database.connection() as connection:
            count = len(tenants.names(connection))

        def show_tenants(step: str, done: int, total: int) -> None:
            show(f"Tenant {len(rows) + 1:,} of {count:,}. {step}", done, total)

        for finished in failures.noted(consolidate_all(replace(_job(database, redo), progress=show_tenants))):
            rows.append(finished)
    if as_json and row_for_each:
        write_json(rows)
    else:
        total, done = summed(rows), counted(len(rows) - len(failures.tenants), "tenant")
        row = vars(total) | {"tenants": len(rows), "unfinished_tenants": failures.tenants}
        result(row, f"Consolidated {done}. {_sentence(total)}", as_json)
    failures.exit_if_any()


@app.command()
def reports(
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="For each tenant.")] = 14,
    all_tenants: AllTenants = False,
    tenant: NamedTenant = None,
    json: Json = False,
) -> None:
    """Show what the latest consolidations did."""
    from storage import tenants
    from storage.consolidations import reports, trouble
    from storage.database import Row

    refuse_both(tenant, all_tenants)
    with open_database(tenant or "default") as database, database.connection() as connection:
        names = tenants.names(connection) if all_tenants else [tenant or "default"]
        rows: list[Row] = [row | {"tenant": name} for name in names for row in reports(connection, name, limit)]
    first = 0 if all_tenants else 1
    listing(
        rows,
        json,
        ("tenant", "started (UTC)", *(name.replace("_", " ") for name in COUNTS), "trouble")[first:],
        lambda row: (
            *(row["tenant"], minute(row["started_at"])),
            *(f"{row.get(name, 0):,}" for name in COUNTS),
            trouble(row),
        )[first:],
        if_empty="No consolidation has run. `factfold consolidate` runs one now.",
    )


@app.command()
def episodes(
    since: Since = None,
    until: Until = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List the summaries of conversations, the latest first."""
    from pipeline.read.episodes import episodes_in

    with open_reader(tenant, channel) as reader:
        rows = episodes_in(reader, since, until)
        labels = reader.channel_labels({row["channel"] for row in rows})
    listing(
        rows,
        json,
        ("date", "channel", "turns", "text"),
        lambda row: (
            *(day(row["last_ts"]), labels.get(row["channel"]) or row["channel"], str(len(row["sources"]))),
            " Still open: ".join([row["text"], *row["open_questions"]]),
        ),
        if_empty="No episodes here. `factfold consolidate` writes them.",
    )


@app.command()
def digest(
    since: Annotated[datetime, moment_option("When the span begins.")],
    until: Until = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Tell what happened in a span of time, what was decided, and what is still open."""
    from pipeline.read.digest import digest

    with open_reader(tenant, channel) as reader:
        written = digest(reader, since, until)
    if json:
        write_json([asdict(written)])
    else:
        say_lines(written.text, if_empty="")


@app.command()
def lessons(
    approve: Annotated[str | None, optional_name("ID", "Let bots have this lesson.")] = None,
    reject: Annotated[str | None, optional_name("ID", "Keep this lesson from bots.")] = None,
    actor: Annotated[str | None, optional_name("NAME", "Who approves or rejects it.")] = None,
    reason: str = "",
    export: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write the approved ones as skills.")] = None,
    channel: Channel = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """List, review or export what bots have been taught."""
    from pipeline.read.skills import write_skills
    from pipeline.review.lessons import review_lesson
    from pipeline.review.rulings import Signature
    from storage import installation, summaries

    if (approve and reject) or bool(approve or reject) != bool(actor):
        raise typer.BadParameter("give --approve or --reject, with --actor")
    with open_reader(tenant, channel) as reader:
        if prefix := approve or reject:
            meant = [row["id"] for row in summaries.of_kind(reader, "lesson") if row["id"].startswith(prefix.lower())]
            if len(meant) != 1:
                raise BadInput(f"{counted(len(meant), 'lesson')} here with an id that starts with {prefix}")
            review: summaries.Review = "approved" if approve else "rejected"
            review_lesson(reader, meant[0], review, Signature.of_command(actor, reason))
        rows = summaries.of_kind(reader, "lesson")
        owner = f"{tenant} {installation.installed_at(reader.connection).timestamp()}"
    if export:
        for file in write_skills(owner, rows, export):
            tell(f"{file} was left as it is: it has been edited, or this tenant did not write it.")
        tell(f"{counted(sum(row['review'] == 'approved' for row in rows), 'approved lesson')} in {export}.")
    listing(
        rows,
        json,
        ("id", "date", "review", "text"),
        lambda row: (row["id"][:SHORT_ID], day(row["last_ts"]), row["review"], row["text"]),
        if_empty="No lessons here. They come from corrections of a bot, when `factfold consolidate` runs.",
    )


def _sentence(report: "Report") -> str:
    written = [
        counted(report.episodes, "episode"),
        counted(report.profiles, "profile"),
        counted(report.lessons, "lesson"),
    ]
    parts = [
        f"Wrote {', '.join(written)}, with {counted(report.model_calls, 'model call')} and {report.tokens:,} tokens.",
        f"Merged {counted(report.merged, 'pair')}; {counted(report.dormant, 'fact')} turned dormant.",
        report.lessons and "`factfold lessons` shows what waits for approval.",
        report.worth_asking and f"`factfold stale` lists {counted(report.worth_asking, 'fact')} worth asking about.",
        *(
            f"{counted(count, 'conversation')} got no summary from the model: {cause}."
            for cause, count in report.failures.items()
        ),
        report.given_up and f"Code wrote the summary of {counted(report.given_up, 'conversation')} in its place.",
        report.failures and "`factfold consolidate --redo` asks it again.",
        report.stopped and f"Unfinished: {report.stopped}. The next run goes on from here.",
    ]
    return " ".join(str(part) for part in parts if part)
