"""The rulings on a fact, and the tag by which a later one tells that the fact has changed."""

from collections.abc import Sequence

from conflict.claims import Claim
from conflict.rulings import Action
from conflict.values import normal
from storage import rulings, versions
from storage.database import Row
from storage.reading import Reader
from storage.versions import Versions


def rulings_on(made: Sequence[Row], fact: str, said: Sequence[Claim]) -> list[Row]:
    """Pick the rulings on a fact: by its id or, after a new extraction, by the turns and values of its claims."""
    spelled = {(claim.source, normal(claim.value)) for claim in said}
    keys = {claim.key for claim in said}

    def is_on_it(ruling: Row) -> bool:
        named = {(source, normal(ruling["value"])) for source in ruling["sources"]}
        if ruling["action"] == Action.SET and ruling["holder_value"]:
            named.add((ruling["holder_source"], normal(ruling["holder_value"])))
        return ruling["fact_id"] == fact or (ruling["key"] in keys and not spelled.isdisjoint(named))

    return list(filter(is_on_it, made))


def version_of_fact(reader: Reader, fact: Row) -> str:
    slot = fact["subject"], fact["slot"]
    return versions.of_slots(reader.connection, reader.tenant, reader.audience, [slot])[slot]


def with_rulings(reader: Reader, fact: Row) -> Row:
    """Add a fact's `rulings`, as the trail has them, and the `version` tag that an amendment may send back."""
    where = reader.connection, reader.tenant, reader.audience
    said = Versions(*where, fact["subject"]).evidence([fact])[fact["id"]]
    ids = [each["id"] for each in rulings_on(rulings.about(*where, fact["subject"]), fact["id"], said)]
    return fact | {"rulings": rulings.trail(*where, ids=ids) if ids else [], "version": version_of_fact(reader, fact)}
