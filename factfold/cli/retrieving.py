"""`search`, `context`, `profile`, `stale` and `index`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from factfold.cli.access import open_database, open_reader
from factfold.cli.failures import BadInput
from factfold.cli.listing import fact_table
from factfold.cli.output import counted, day, result, say_lines, table, tell, write_json
from factfold.cli.progress import progress
from pipeline.local_models.files import ModelUnavailable
from pipeline.search.indexing import catch_up, index_all_turns
from pipeline.search.searcher import MAX_QUESTION_CHARACTERS, MAX_RESULTS, Query, Searcher
from pipeline.serving.context import MAX_BUDGET, build_context
from pipeline.serving.profiles import profile_of, worth_asking
from pipeline.text import clean
from storage import indexing
from workers.policies import build_searcher
from workers.settings import Settings

EMBEDDED_BEFORE_A_SEARCH = 10_000


def query(
    tenant: str, text: str, subject: str | None, channel: str | None, known_at: datetime | None, **options: Any
) -> Query:
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise BadInput(f"the text to search for may have at most {MAX_QUESTION_CHARACTERS:,} characters")
    return Query(tenant=tenant, text=clean(text), subject=subject, channel=channel, known_at=known_at, **options)


def search(asked: Query, as_json: bool) -> None:
    if not asked.text.strip() or asked.limit > MAX_RESULTS:
        raise BadInput(f"give some text to search for, and a --limit of at most {MAX_RESULTS}")
    with _caught_up(asked.tenant) as searcher:
        rows = searcher.search(asked)
    if as_json:
        write_json(rows)
        return
    table(
        ("kind", "date", "score", "text"),
        ((row["kind"], day(row["ts"]), f"{row['score']:.3f}", row["text"]) for row in rows),
        if_empty="Nothing found. --history adds what is past or dormant; --channel, a private channel's memory.",
    )


def context(asked: Query, budget: int, as_json: bool) -> None:
    with _caught_up(asked.tenant) as searcher:
        block = build_context(searcher, asked, min(budget, MAX_BUDGET))
    if as_json:
        write_json([asdict(block)])
    else:
        say_lines(block.text, if_empty="Nothing is known, or nothing fits this budget.")


def profile(tenant: str, subject: str, channel: str | None, known_at: datetime | None, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        told = profile_of(reader, reader.subject_called(subject) or subject, known_at)
    if as_json:
        write_json([asdict(told)])
    else:
        say_lines(told.text, if_empty=f"Nothing current is known of {subject} here.")


def stale(tenant: str, subject: str | None, channel: str | None, as_json: bool) -> None:
    with open_reader(tenant, channel) as reader:
        rows = worth_asking(reader, reader.subject_called(subject))
    if as_json:
        write_json(rows)
    else:
        fact_table(rows, "No fact that matters has gone stale.")


def index(tenant: str, as_json: bool) -> None:
    with _searcher() as searcher:
        embedded = _embed(searcher, tenant)
    result({"embedded": embedded}, f"The index is up to date: {counted(embedded, 'passage')} embedded.", as_json)


@contextmanager
def _searcher() -> Iterator[Searcher]:
    settings = Settings()
    with open_database(settings) as database:
        yield build_searcher(settings, database, _warn)


@contextmanager
def _caught_up(tenant: str) -> Iterator[Searcher]:
    """No worker may be running, so the command does what little waits."""
    with _searcher() as searcher:
        index_all_turns(searcher.database, tenant)
        with searcher.database.connection() as connection:
            waiting, space = indexing.unembedded_count(connection, tenant), indexing.space_of(connection, tenant)
        embedder = searcher.embedder
        if embedder and space not in (None, embedder.space):
            _warn(f"The vectors are those of {space}, and `factfold index` makes them again")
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


def _embed(searcher: Searcher, tenant: str) -> int:
    done = 0
    with progress() as show:
        for done, total in catch_up(searcher.database, searcher.embedder, tenant):
            show("Embedding", done, total)
    return done


def _warn(reason: str) -> None:
    tell(f"{reason}. Searching by words alone.", "yellow")
