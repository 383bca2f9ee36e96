"""How often analysts overturn each rule, and the settings that would have agreed with them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

from conflict.tuning import Case, proposals
from storage import rulings, tenants
from storage.database import Row
from storage.reading import Reader


def overturns(reader: Reader) -> list[Row]:
    """For each rule and key that analysts have ruled on."""
    counts: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for case in rulings.cases(reader.connection, reader.tenant, reader.audience):
        counts[case["rule"], case["key"]].append(case["overturns"])
    rows: list[Row] = [
        {"rule": rule, "key": key, "rulings": len(each), "overturned": sum(each)}
        for (rule, key), each in counts.items()
    ]
    return sorted(rows, key=lambda row: (-row["overturned"], row["rule"], row["key"]))


def proposed_changes(reader: Reader) -> Iterator[Row]:
    catalogue = tenants.catalogue(reader.connection, reader.tenant)
    cases: dict[str, list[Case]] = defaultdict(list)
    for row in rulings.cases(reader.connection, reader.tenant, reader.audience):
        key, action, _ = row.pop("key"), row.pop("action"), row.pop("overturns")
        # Keeping both, or setting a third value, says nothing of which of the two should have won.
        if action in ("accept", "reject"):
            cases[catalogue.canonical(key)].append(Case(accepted=action == "accept", **row))
    for key in sorted(cases):
        yield from ({"key": key, **asdict(proposal)} for proposal in proposals(catalogue.spec(key), cases[key]))
