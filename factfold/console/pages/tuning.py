"""What analysts have ruled, and what another setting of a key would change."""

import math
import re

from fastapi import APIRouter, HTTPException, Response

from conflict.catalogue import CatalogueError, key_name
from factfold.console.visit import Analyst, Visit
from pipeline.review.catalogue import Scope, change_key, what_if
from pipeline.review.overturns import overturns, proposed_changes
from pipeline.review.rulings import BadRuling, RuledMeanwhile
from pipeline.review.trail import CURSOR, trail_page
from storage import tenants

TRAIL_SHOWN = 100
RULINGS_COUNTED = 500
CLAIMS_PREVIEWED = 2000
DIFFERENCES_SHOWN = 200
RANGES = {"half_life_days": (0.001, 1e6, "Give a number of days above 0."), "min_confidence": (0, 1, "Give 0 to 1.")}

router = APIRouter()


@router.get("/rulings")
def ruled(visit: Analyst) -> Response:
    if visit["cursor"] and not re.fullmatch(CURSOR, visit["cursor"]):
        raise HTTPException(422, "This address is cut short or mistyped. Open Rulings again.")
    with visit.reader() as reader:
        trail, following = trail_page(reader, TRAIL_SHOWN, visit["cursor"])
        return visit.page(
            reader,
            "rulings.html",
            trail=trail,
            following=following,
            rates=overturns(reader, RULINGS_COUNTED),
            most_counted=RULINGS_COUNTED,
            proposals=list(proposed_changes(reader, RULINGS_COUNTED)),
        )


@router.get("/what-if")
def preview(visit: Analyst) -> Response:
    return _page(visit, *_setting(visit))


@router.post("/what-if")
def apply(visit: Analyst) -> Response:
    fields, faults = _setting(visit)
    if faults or not fields or visit["action"] == "preview":
        return _page(visit, fields, faults)
    with visit.reader() as reader:
        where = visit.services.database, reader.tenant, visit["key"]
    try:
        by = visit.signature()
        change_key(*where, fields, by, audience=reader.audience, seen=visit["seen"], scope=_scope(visit))
    except BadRuling as error:
        return _page(visit, fields, {error.field: str(error)})
    except CatalogueError:
        return _page(visit, fields, {})
    except RuledMeanwhile as error:
        return _page(visit, fields, {"action": f"{error} This is the preview as it stands now."}, 409)
    return visit.done(visit.link("what-if", key=visit["key"], applied=1))


def _scope(visit: Visit) -> Scope:
    return Scope(visit["start"], CLAIMS_PREVIEWED)


def _setting(visit: Visit) -> tuple[dict[str, str | float], dict[str, str]]:
    fields: dict[str, str | float] = {}
    faults = {}
    for name, (least, most, advice) in RANGES.items():
        try:
            number = float(visit[name])
        except ValueError:
            number = math.nan
        if least <= number <= most:
            fields[name] = number
        elif visit[name]:
            faults[name] = advice
    if visit["cardinality"] in ("one", "many"):
        fields["cardinality"] = visit["cardinality"]
    elif visit["cardinality"]:
        faults["cardinality"] = "Choose one or many."
    if fields and not key_name(visit["key"]):
        faults["key"] = "Name a key."
    return fields, faults


def _page(visit: Visit, fields: dict[str, str | float], faults: dict[str, str], refusal: int = 422) -> Response:
    with visit.reader() as reader:
        catalogue, shown = tenants.catalogue(reader.connection, reader.tenant), None
        if fields and faults.keys() <= {"actor", "reason", "action"}:
            try:
                shown = what_if(reader, visit["key"], fields, _scope(visit))
            except CatalogueError as error:
                faults = {"key": f"{str(error)[0].upper()}{str(error)[1:].replace('`', '')}."}
        return visit.page(
            reader,
            "what_if.html",
            refusal if faults else 200,
            keys=catalogue.keys,
            spec=catalogue.spec(key_name(visit["key"])) if visit["key"] and "key" not in faults else None,
            preview=shown,
            shown=DIFFERENCES_SHOWN,
            faults=faults,
        )
