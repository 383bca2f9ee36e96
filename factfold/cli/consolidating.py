"""`consolidate`, `reports`, `episodes` and `lessons`."""

import time
from dataclasses import replace
from pathlib import Path

import typer

from factfold.cli.access import open_database, open_reader
from factfold.cli.failures import FAILED, BadInput
from factfold.cli.output import SHORT_ID, counted, day, minute, result, table, tell, write_json
from factfold.cli.progress import progress
from factfold.cli.services import destination
from pipeline.consolidation.report import Report
from pipeline.consolidation.skills import write_skills
from pipeline.entailment.model import Entailment
from pipeline.text import clean
from storage import consolidations, summaries
from storage.summaries import Review
from workers.policies import build_consolidator, build_embedder
from workers.settings import Settings

POLL_SECONDS = 0.5
COUNTS = ("episodes", "profiles", "lessons", "merged", "dormant", "model_calls", "tokens")


def consolidate(tenant: str, as_json: bool) -> None:
    settings = Settings()
    with open_database(settings) as database, progress() as show:
        job = build_consolidator(settings, database, build_embedder(settings), Entailment(settings.cache))
        if job.llm:
            tell(destination(settings))
        while (report := replace(job, progress=show).run(tenant)) is None:
            show("Waiting for another consolidation", 0, 1)
            time.sleep(POLL_SECONDS)
    result(vars(report), _sentence(report), as_json)
    raise typer.Exit(FAILED if report.stopped else 0)


def _sentence(report: Report) -> str:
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
        report.given_up and f"The model is asked no more about {counted(report.given_up, 'conversation')}.",
        report.stopped and f"Unfinished: {report.stopped}. The next run goes on from here.",
    ]
    return " ".join(str(part) for part in parts if part)


def reports(tenant: str, limit: int, as_json: bool) -> None:
    with open_database(Settings()) as database, database.connection() as connection:
        rows = consolidations.reports(connection, tenant, limit)
    if as_json:
        write_json(rows)
        return
    table(
        ("started (UTC)", *(name.replace("_", " ") for name in COUNTS), "trouble"),
        (
            (minute(row["started_at"]), *(f"{row.get(name, 0):,}" for name in COUNTS), consolidations.trouble(row))
            for row in rows
        ),
        if_empty="No consolidation has run. `factfold consolidate` runs one now.",
    )


def episodes(tenant: str, channel: str | None, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        rows = summaries.of_kind(reader, "episode")
    if as_json:
        write_json(rows)
        return
    table(
        ("date", "channel", "turns", "text"),
        ((day(row["last_ts"]), row["channel"], str(len(row["sources"])), row["text"]) for row in rows),
        if_empty="No episodes here. `factfold consolidate` writes them.",
    )


def review(tenant: str, channel: str | None, lesson: str, to: Review, actor: str, reason: str) -> None:
    with open_reader(tenant, channel) as reader:
        meant = [row["id"] for row in summaries.of_kind(reader, "lesson") if row["id"].startswith(lesson.lower())]
        if len(meant) != 1:
            raise BadInput(f"{counted(len(meant), 'lesson')} here with an id that starts with {lesson}")
        summaries.review(reader.connection, tenant, meant[0], to, actor, clean(reason))


def lessons(tenant: str, channel: str | None, folder: Path | None, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        rows = summaries.of_kind(reader, "lesson")
    if folder:
        approved = [row for row in rows if row["review"] == "approved"]
        write_skills(approved, folder)
        tell(f"{counted(len(approved), 'approved lesson')} in {folder}.")
    if as_json:
        write_json(rows)
        return
    table(
        ("id", "date", "review", "text"),
        ((row["id"][:SHORT_ID], day(row["last_ts"]), row["review"], row["text"]) for row in rows),
        if_empty="No lessons here. They come from corrections of a bot, when `factfold consolidate` runs.",
    )
