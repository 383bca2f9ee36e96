"""Commands that find things in memory, and keep its search index up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from factfold.cli.database import open_database, open_reader
from factfold.cli.facts import show_facts
from factfold.cli.failures import BadInput
from factfold.cli.options import (
    Channel,
    Json,
    KnownAt,
    SaidIn,
    Since,
    Subject,
    Tenant,
    Until,
    checked_name,
    optional_name,
)
from factfold.cli.output import counted, day, listing, named, result, say_lines, tell, write_json
from factfold.cli.progress import progress
from pipeline.text.cleaning import clean

if TYPE_CHECKING:
    from pipeline.read.search.searcher import Query, Searcher

EMBEDDED_BEFORE_A_SEARCH = 10_000

app = typer.Typer()

Question = Annotated[str, typer.Argument(help="A question, or some words.")]
Limit = Annotated[int, typer.Option(min=1, help="How many results.")]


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
    said_in: SaidIn = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 10,
    kind: Annotated[list[Kind] | None, typer.Option(help="Only this kind. May be repeated.")] = None,
    history: Annotated[bool, typer.Option("--history", help="What is past or dormant, too.")] = False,
    known_at: KnownAt = None,
    rerank: Annotated[bool, typer.Option("--rerank", help="Reorder the best with a cross-encoder.")] = False,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Find facts, episodes, lessons and turns."""
    options = {"limit": limit, "history": history, "rerank": rerank} | ({"kinds": list(map(str, kind))} if kind else {})
    where = {"subject": subject, "channel": channel, "said_in": said_in, "since": since, "until": until}
    query = _query(text, tenant=tenant, known_at=known_at, **where, **options)
    if not query.text.strip():
        raise BadInput("give some text to search for")
    with _up_to_date_searcher(tenant) as searcher:
        rows = searcher.search(query)
    listing(
        rows,
        json,
        ("kind", "date", "score", "text"),
        lambda row: (row["kind"], day(row["ts"]), f"{row['score']:.3f}", row["text"]),
        if_empty="Nothing found. --history adds what is past or dormant; --channel, a private channel's memory.",
    )


@app.command()
def context(
    text: Question,
    budget: Annotated[int, typer.Option(min=0, metavar="TOKENS", help="The most that the block may take.")],
    speaker: Annotated[str | None, optional_name("PERSON", "Who is being answered. Their profile leads.")] = None,
    asking: Annotated[str | None, optional_name("TURN", "The id of the turn being answered, to leave out.")] = None,
    subject: Subject = None,
    channel: Channel = None,
    said_in: SaidIn = None,
    since: Since = None,
    until: Until = None,
    known_at: KnownAt = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Pack what a bot should know into a block for its prompt."""
    from pipeline.read.context import MAX_BUDGET, build_context

    where = {"subject": subject, "channel": channel, "said_in": said_in, "since": since, "until": until}
    query = _query(text, tenant=tenant, speaker=speaker, asking=asking, known_at=known_at, **where)
    with _up_to_date_searcher(tenant) as searcher:
        block = build_context(searcher, query, min(budget, MAX_BUDGET))
    if json:
        write_json([asdict(block)])
    else:
        say_lines(block.text, if_empty="Nothing fits this budget.")


@app.command()
def who(
    topic: Annotated[str, typer.Argument(help="A few words, or a question.")],
    channel: Channel = None,
    limit: Limit = 10,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Find the members who know about something."""
    from pipeline.read.experts import who_knows

    with _up_to_date_searcher(tenant) as searcher:
        rows = who_knows(searcher, _query(topic, tenant=tenant, channel=channel, limit=limit))
    listing(
        rows,
        json,
        ("member", "score", "for example"),
        lambda row: (named(row, "subject"), f"{row['score']:.1f}", row["text"]),
        if_empty="Nobody here has shown that they know about this.",
    )


@app.command()
def profile(
    subject: Annotated[str, typer.Argument(callback=checked_name, help="By id or name.")],
    channel: Channel = None,
    known_at: KnownAt = None,
    tenant: Tenant = "default",
    json: Json = False,
) -> None:
    """Show what a bot keeps of someone in every prompt."""
    from pipeline.read.profiles import profile_of

    with open_reader(tenant, channel) as reader:
        found = profile_of(reader, reader.subject_called(subject, must_be_known=True) or subject, known_at)
    if json:
        write_json([asdict(found)])
    else:
        say_lines(found.text, if_empty=f"Nothing current is known of {subject} here.")


@app.command()
def stale(subject: Subject = None, channel: Channel = None, tenant: Tenant = "default", json: Json = False) -> None:
    """List the facts that matter and are worth asking about again."""
    from pipeline.read.profiles import worth_asking

    with open_reader(tenant, channel) as reader:
        rows = worth_asking(reader, reader.subject_called(subject))
    show_facts(rows, json, "No fact that matters has gone stale.")


@app.command()
def index(tenant: Tenant = "default", json: Json = False) -> None:
    """Index and embed all that waits, as workers do. Only this replaces the vectors of another embedder."""
    from pipeline.read.search.indexing import switch_model

    with _searcher(tenant) as searcher:
        if searcher.embedder:
            switch_model(searcher.database, searcher.embedder, tenant)
        embedded = _embed(searcher, tenant)
    result({"embedded": embedded}, f"The index is up to date: {counted(embedded, 'passage')} embedded.", json)


def _query(text: str, **fields: Any) -> "Query":
    from pipeline.read.search.searcher import MAX_QUESTION_CHARACTERS, MAX_RESULTS, Query

    if len(text) > MAX_QUESTION_CHARACTERS:
        raise BadInput(f"the text to search for may have at most {MAX_QUESTION_CHARACTERS:,} characters")
    if fields.get("limit", 0) > MAX_RESULTS:
        raise BadInput(f"give a --limit of at most {MAX_RESULTS}")
    return Query(text=clean(text), **fields)


@contextmanager
def _searcher(tenant: str) -> Iterator["Searcher"]:
    from workers.factories import build_searcher
    from workers.model_choice import chosen_embedding_server
    from workers.settings import Settings

    settings = Settings()
    if server := chosen_embedding_server(settings):
        tell(f"Chat text is sent to {server.provider}.")
    with open_database(tenant) as database:
        yield build_searcher(settings, database, lambda trouble: tell(trouble, "yellow"))


@contextmanager
def _up_to_date_searcher(tenant: str) -> Iterator["Searcher"]:
    """Index what waits, and embed it if there is little, since perhaps no worker is running."""
    from pipeline.models.store import ModelUnavailable
    from pipeline.read.search.indexing import index_all_turns
    from storage import indexing

    with _searcher(tenant) as searcher:
        index_all_turns(searcher.database, tenant)
        with searcher.database.connection() as connection:
            waiting = indexing.unembedded_count(connection, tenant)
            stored_model = indexing.embedding_model_of(connection, tenant)
        embedder = searcher.embedder
        if embedder and stored_model not in (None, embedder.model):
            _warn(f"The vectors are those of {stored_model}, and `factfold index` makes them again")
            embedder = None
        elif embedder and waiting > EMBEDDED_BEFORE_A_SEARCH:
            tell(f"{waiting:,} passages are found by their words alone, until `factfold index` embeds them.", "yellow")
        elif embedder and waiting:
            try:
                _embed(searcher, tenant)
            except ModelUnavailable as error:
                _warn(str(error))
                embedder = None
        yield replace(searcher, embedder=embedder)


def _embed(searcher: "Searcher", tenant: str) -> int:
    from pipeline.read.search.indexing import catch_up

    done = 0
    with progress() as show:
        for done, total in catch_up(searcher.database, searcher.embedder, tenant):
            show("Embedding", done, total)
    return done


def _warn(reason: str) -> None:
    tell(f"{reason}. Searching by words alone.", "yellow")
