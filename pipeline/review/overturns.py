"""How often analysts overturn each rule, and the settings that would have agreed with them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

from conflict.tuning import Case, proposals
from storage import rulings, tenants
from storage.database import Row
from storage.reading import Reader


def overturns(reader: Reader, latest: int | None = None) -> list[Row]:
    """Count the rulings in force, or the `latest` of them, and those that overturned the fold, by rule and key."""
    counts: dict[tuple[str, str], list[bool]] = defaultdict(list)
    for row in rulings.cases(reader.connection, reader.tenant, reader.audience, latest):
        counts[row["rule"], row["key"]].append(row["overturns"])
    return [
        {"rule": rule, "key": key, "rulings": len(made), "overturned": sum(made)}
        for (rule, key), made in sorted(counts.items(), key=lambda each: (-sum(each[1]), each[0]))
    ]


def proposed_changes(reader: Reader, latest: int | None = None) -> Iterator[Row]:
    catalogue = tenants.catalogue(reader.connection, reader.tenant)
    cases: dict[str, list[Case]] = defaultdict(list)
    for row in rulings.cases(reader.connection, reader.tenant, reader.audience, latest):
        key, action, _ = row.pop("key"), row.pop("action"), row.pop("overturns")
        # Keeping both, or setting a third value, says nothing of which of the two should have won.
        if action in ("accept", "reject"):
            cases[catalogue.canonical(key)].append(Case(accepted=action == "accept", **row))
    for key in sorted(cases):
        yield from ({"key": key, **asdict(proposal)} for proposal in proposals(catalogue.spec(key), cases[key]))


def with_proposals(rows: list[Row], proposed: list[Row]) -> list[Row]:
    return [row | {"proposals": [each for each in proposed if each["key"] == row["key"]]} for row in rows]
