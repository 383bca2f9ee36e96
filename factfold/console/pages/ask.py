"""The block that a bot would get for a question."""

from fastapi import APIRouter, Response

from factfold.console.visit import Analyst
from pipeline.read.context import MAX_BUDGET, MOST_CUT, compose
from pipeline.read.search.searcher import MAX_QUESTION_CHARACTERS, Query
from pipeline.read.tracing import shown
from pipeline.records.times import asked_close
from storage.database import Row
from storage.reading import Ambiguous, UnknownName

DEFAULT_BUDGET, LEAST_BUDGET = 800, 60

router = APIRouter()


@router.get("/ask")
def ask(visit: Analyst) -> Response:
    faults, known_at, budget = {}, None, visit["budget"] or str(DEFAULT_BUDGET)
    try:
        known_at = asked_close(visit["known_on"]) if visit["known_on"] else None
    except ValueError as error:
        faults["known_on"] = str(error)
    if not (budget.isdecimal() and len(budget) < 10 and LEAST_BUDGET <= int(budget) <= MAX_BUDGET):
        faults["budget"] = f"Give {LEAST_BUDGET} to {MAX_BUDGET:,}."
    if len(visit["text"]) > MAX_QUESTION_CHARACTERS:
        faults["text"] = f"Give at most {MAX_QUESTION_CHARACTERS:,} characters."
    with visit.reader() as reader:
        try:
            speaker = reader.subject_called(visit["speaker"] or None, must_be_known=True)
        except (Ambiguous, UnknownName) as error:
            faults["speaker"] = str(error)
    answer: Row = {"served": []}
    if visit["text"] and not faults:
        where: Row = {"tenant": reader.tenant, "channel": reader.channel, "granted": visit.grant.channels}
        query = Query(text=visit["text"], speaker=speaker, known_at=known_at, **where)
        _, block = compose(visit.services.searcher, query, int(budget))
        answer = {
            "served": [shown(part, {}) for part in block.parts()],
            "cut": [shown(line, {}) for line in block.cut[:MOST_CUT]],
            "tokens": visit.services.searcher.token_counter.count(block.text),
        }
    with visit.reader() as reader:
        status = 422 if faults else 200
        return visit.page(reader, "ask.html", status, faults=faults, default_budget=DEFAULT_BUDGET, **answer)
