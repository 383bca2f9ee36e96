"""Commands that consolidate memory, and find things in it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from factfold.cli.options import Channel, Json, Moment, Subject, Tenant, checked_name, moment_option, optional_name

app = typer.Typer()

Question = Annotated[str, typer.Argument(help="A question, or some words.")]
KnownAt = Annotated[Moment, moment_option("What a reader would have been told then.")]


class Kind(StrEnum):
    FACT = "fact"
    EPISODE = "episode"
    LESSON = "lesson"
    TURN = "turn"


@app.command()
def search(
    text: Question,
    subject: Subject = None,
    channel: Channel = None,
    limit: Annotated[int, typer.Option(min=1, help="How many results.")] = 10,
    kind: Annotated[list[Kind] | None, typer.Option(help="Only this kind. May be repeated.")] = None,
    history: Annotated[bool, typer.Option("--history", help="What is past or dormant, too.")] = False,
    known_at: KnownAt = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Reorder the best with a cross-encoder.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Find facts, episodes, lessons and turns."""
    from factfold.cli import retrieving

    options = {"limit": limit, "history": history, "rerank": rerank} | ({"kinds": list(map(str, kind))} if kind else {})
    retrieving.search(retrieving.query(tenant, text, subject, channel, known_at, **options), json)


@app.command()
def context(
    text: Question,
    budget: Annotated[int, typer.Option(min=0, metavar="TOKENS", help="The most that the block may take.")],
    subject: Subject = None,
    channel: Channel = None,
    known_at: KnownAt = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Pack what a bot should know into a block for its prompt."""
    from factfold.cli import retrieving

    retrieving.context(retrieving.query(tenant, text, subject, channel, known_at), budget, json)


@app.command()
def profile(
    subject: Annotated[str, typer.Argument(callback=checked_name, help="By id or name.")],
    channel: Channel = None,
    known_at: KnownAt = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show what a bot keeps of someone in every prompt."""
    from factfold.cli import retrieving

    retrieving.profile(tenant, subject, channel, known_at, json)


@app.command()
def stale(subject: Subject = None, channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """List the facts that matter and are worth asking about again."""
    from factfold.cli import retrieving

    retrieving.stale(tenant, subject, channel, json)


@app.command()
def index(tenant: Tenant = "default", json: Json = False) -> None:
    """Index and embed all that waits. Workers do so in the background."""
    from factfold.cli import retrieving

    retrieving.index(tenant, json)


@app.command()
def consolidate(tenant: Tenant = "default", json: Json = False) -> None:
    """Run the nightly job now: episodes, lessons, profiles, merges and dormancy."""
    from factfold.cli import consolidating

    consolidating.consolidate(tenant, json)


@app.command()
def reports(
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 14, tenant: Tenant = "default", json: Json = False
) -> None:
    """Show what the latest consolidations did."""
    from factfold.cli import consolidating

    consolidating.reports(tenant, limit, json)


@app.command()
def episodes(channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """List the summaries of conversations, the latest first."""
    from factfold.cli import consolidating

    consolidating.episodes(tenant, channel, json)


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
    from factfold.cli import consolidating

    if (approve and reject) or bool(approve or reject) != bool(actor):
        raise typer.BadParameter("give --approve or --reject, with --actor")
    if lesson := approve or reject:
        consolidating.review(tenant, channel, lesson, "approved" if approve else "rejected", actor or "", reason)
    consolidating.lessons(tenant, channel, export, json)
