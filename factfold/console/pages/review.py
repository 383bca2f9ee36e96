"""What waits for an analyst: conflicts, lessons and verdicts."""

from functools import partial
from typing import get_args

from fastapi import APIRouter, HTTPException, Response

from factfold.console.entries import with_conversations, with_versions
from factfold.console.pages.conflict import rule_as_posted
from factfold.console.paging import DAMAGED_LINK, Page, in_place, page_of
from factfold.console.visit import Analyst, Visit
from pipeline.review.lessons import review_lesson
from pipeline.review.rulings import BadRuling, overrule_verdict
from storage import review, summaries, verdicts
from storage.reading import Ambiguous, UnknownName
from storage.review import Rank
from storage.summaries import Review

PAGE_ENTRIES = 20

router = APIRouter(prefix="/review")


@router.get("")
def conflicts(visit: Analyst) -> Response:
    return _conflicts_page(visit)


@router.post("")
def rule_on_conflict(visit: Analyst) -> Response:
    return rule_as_posted(visit, _conflicts_page)


@router.get("/lessons")
def lessons(visit: Analyst) -> Response:
    return _lessons_page(visit)


@router.post("/lessons")
def rule_on_lesson(visit: Analyst) -> Response:
    states: dict[str, Review] = {each: each for each in get_args(Review)}

    def act() -> None:
        if not {visit["action"], visit["seen"]} <= states.keys():
            raise BadRuling("action", "Choose what to do.")
        with visit.reader() as reader:
            review_lesson(reader, visit["id"], states[visit["action"]], visit.signature(), seen=states[visit["seen"]])

    return visit.carry_out(act, _lessons_page, "No such lesson. One of its messages may have been deleted.")


@router.get("/verdicts")
def list_verdicts(visit: Analyst) -> Response:
    return _verdicts_page(visit)


@router.post("/verdicts")
def review_verdict(visit: Analyst) -> Response:
    with visit.reader() as reader:
        where = visit.services.database, reader.tenant, reader.audience, visit["about"], visit["id"]

    def act() -> None:
        if visit["action"] not in ("same", "different"):
            raise BadRuling("action", "Choose what to do.")
        overrule_verdict(*where, visit.signature(), same=visit["action"] == "same", seen=visit["seen"])

    return visit.carry_out(act, _verdicts_page, "No such pair. One of its messages may have been deleted.")


def _conflicts_page(visit: Visit, status: int = 200, faults: dict[str, str] | None = None) -> Response:
    try:
        after = Rank.parsed(visit["after"]) if visit["after"] else Rank()
    except ValueError:
        raise HTTPException(422, DAMAGED_LINK) from None
    with visit.reader() as reader:
        found = review.open_entries(reader, after, PAGE_ENTRIES + 1)
        page = Page(
            found[:PAGE_ENTRIES],
            first=visit.varied(after="") if visit["after"] else "",
            next=visit.varied(after=found[PAGE_ENTRIES - 1]["rank"]) if len(found) > PAGE_ENTRIES else "",
        )
        ruled = list(reader.conflicts(id=visit.acted_on)) if visit.acted_on else []
        entries = with_conversations(
            reader, in_place(visit, page.rows, [with_versions(reader, each) for each in ruled])
        )
        return visit.page(reader, "review.html", status, page=page, entries=entries, faults=faults or {})


def _lessons_page(visit: Visit, status: int = 200, faults: dict[str, str] | None = None) -> Response:
    with visit.reader() as reader:
        page = page_of(visit, PAGE_ENTRIES, partial(review.lessons, reader))
        reviewed = summaries.visible(reader, kind="lesson", ids=[visit.acted_on]) if visit.acted_on else []
        found = in_place(visit, page.rows, reviewed)
        return visit.page(reader, "lessons.html", status, page=page, lessons=found, faults=faults or {})


def _verdicts_page(visit: Visit, status: int = 200, faults: dict[str, str] | None = None) -> Response:
    with visit.reader() as reader:
        try:
            subject = reader.subject_called(visit["subject"] or None)
        except (Ambiguous, UnknownName) as error:
            return visit.page(reader, "verdicts.html", 422, page=Page([]), verdicts=[], faults={"subject": str(error)})
        page = page_of(visit, PAGE_ENTRIES, partial(review.verdicts, reader, subject))
        where = reader.connection, reader.tenant, reader.audience
        judged = verdicts.visible_verdicts(*where, 1, visit["about"], visit.acted_on) if visit.acted_on else []
        found = in_place(visit, page.rows, judged)
        return visit.page(reader, "verdicts.html", status, page=page, verdicts=found, faults=faults or {})
