"""One entry of the conflict log, and the ruling form."""

from collections.abc import Callable
from typing import get_args

from fastapi import APIRouter, HTTPException, Response

from factfold.console.entries import with_conversations, with_versions
from factfold.console.visit import Analyst, Visit
from pipeline.review.rulings import BadRuling, Choice, rule
from storage import rulings
from storage.reading import Ambiguous

NO_SUCH_ENTRY = "No conflict that you may read has this id. Its message may have been deleted."

router = APIRouter()


@router.get("/conflict")
def conflict(visit: Analyst) -> Response:
    return _entry_page(visit)


@router.post("/conflict")
def rule_on_it(visit: Analyst) -> Response:
    return rule_as_posted(visit, _entry_page)


def rule_as_posted(visit: Visit, page: Callable[[Visit, int, dict[str, str]], Response]) -> Response:
    """Carry out the ruling form of an entry, and answer with the page that it was on."""
    with visit.reader() as reader:
        where = visit.services.database, reader.tenant, reader.audience, visit["id"]

    def act() -> None:
        choice = next((each for each in get_args(Choice) if each == visit["action"]), None)
        if choice is None:
            raise BadRuling("action", "Choose what to do.")
        rule(*where, choice, visit.signature(), pin=bool(visit["pin"]), value=visit["value"], seen=visit["seen"])

    return visit.carry_out(act, page, NO_SUCH_ENTRY)


def _entry_page(visit: Visit, status: int = 200, faults: dict[str, str] | None = None) -> Response:
    with visit.reader() as reader:
        copies = rulings.decisions_starting_with(reader.connection, reader.tenant, visit["id"] or "-", reader.audience)
        ids = {copy["id"] for copy in copies}
        if len(ids) > 1:
            raise Ambiguous(f"More than one conflict's id starts with {visit['id']}. Give more of it.")
        found = with_conversations(reader, [entry for id_ in ids for entry in reader.conflicts(id=id_)])
        if not found:
            raise HTTPException(404, NO_SUCH_ENTRY)
        trail = rulings.trail(reader.connection, reader.tenant, reader.audience, of=found[0])
        entry = with_versions(reader, found[0]) | {"in_hand": bool(visit.acted_on)}
        return visit.page(reader, "conflict.html", status, entry=entry, trail=trail, faults=faults or {})
