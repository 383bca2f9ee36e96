"""Who is known, one person's facts over time, and the form that amends one."""

from dataclasses import replace
from typing import get_args

from fastapi import APIRouter, HTTPException, Response

from factfold.console.timeline import Axis, drawn_slots
from factfold.console.visit import Analyst, Visit
from pipeline.records.times import asked_close
from pipeline.review.amendments import Amendment, amend
from pipeline.review.person import Person
from pipeline.review.rulings import BadRuling, NoSuchEntry, RuledMeanwhile
from storage import subjects
from storage.database import Row, now
from storage.reading import Ambiguous, Reader, UnknownName

PEOPLE_SHOWN = 100
NO_SUCH_FACT = "No fact that you may read has this id. Its message may have been deleted, or read again."

router = APIRouter()


@router.get("/people")
def everyone(visit: Analyst) -> Response:
    with visit.reader() as reader:
        return _people_page(visit, reader, visit["name"])


@router.get("/person")
def person(visit: Analyst) -> Response:
    return _person_page(visit, visit["id"], visit["fact"])


@router.post("/person")
def amend_fact(visit: Analyst) -> Response:
    """Amend the fact `id` of the person `about`."""
    fact, subject = visit["id"], visit["about"]
    choice = next((each for each in get_args(Amendment) if each == visit["action"]), None)
    with visit.reader() as reader:
        where = visit.services.database, reader.tenant, reader.audience, fact
    try:
        if choice is None:
            raise BadRuling("action", "Choose what to do.")
        value = visit["value"] if choice == "set" else ""
        amend(*where, choice, visit.signature(), pin=bool(visit["pin"]), value=value, seen=visit["seen"])
    except NoSuchEntry:
        raise HTTPException(404, NO_SUCH_FACT) from None
    except BadRuling as error:
        return _person_page(visit, subject, fact, 422, {error.field: str(error)})
    except RuledMeanwhile as error:
        return _person_page(visit, subject, fact, 409, {"action": str(error)})
    return visit.done(visit.link("person", id=subject, fact=fact, ruled=fact) + f"#fact-{fact}")


def _people_page(visit: Visit, reader: Reader, name: str) -> Response:
    most = PEOPLE_SHOWN + 1
    found = subjects.suggestions(reader, name, most) if name else subjects.listed(reader, most, visit["start"])
    following = found.pop()["subject"] if len(found) == most else None
    asking = replace(visit, fields={**visit.fields, "name": name})
    return asking.page(reader, "people.html", people=found, following=following)


def _person_page(
    visit: Visit, called: str, fact: str, status: int = 200, refusal: dict[str, str] | None = None
) -> Response:
    moments, faults = {}, dict(refusal or {})
    for name in ("true_on", "known_on"):
        try:
            moments[name] = asked_close(visit[name]) if visit[name] else None
        except ValueError as error:
            moments[name], faults[name], status = None, str(error), 422
    true_on, known_on = moments["true_on"], moments["known_on"]
    with visit.reader() as reader:
        described = _subject_called(reader, called)
        if described is None and not faults:
            return _people_page(visit, reader, called)
        described = described or {"subject": called, "subject_name": None}
        today = now(reader.connection)
        at = true_on or known_on or today
        about = Person(reader, described["subject"], at, known_on, looks_back=bool(true_on and true_on < today))
        page, is_today = about.page(visit["start"], fact), not (true_on or known_on)
        axis = Axis.around(page.facts, at)
        return visit.page(
            reader,
            "person.html",
            status,
            person=described,
            profile=about.profile(),
            page=page,
            slots=drawn_slots(about.amendable(page.facts) if is_today else page.facts, axis),
            in_hand=fact,
            axis=axis,
            at=at,
            faults=faults,
        )


def _subject_called(reader: Reader, called: str) -> Row | None:
    """Describe the one subject that has this id or name, if the reader has any fact about it."""
    if found := subjects.described(reader, reader.person_with_id(called)):
        return found
    try:
        return subjects.described(reader, reader.subject_called(called) or "")
    except (Ambiguous, UnknownName):
        return None
