"""What waits for an analyst, a page at a time, and the conversations that they judge it by."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal

from conflict.importance import importance
from storage import summaries, tenants
from storage.channels import PUBLIC
from storage.database import Row
from storage.named_queries import composed, fragments, load
from storage.reading import Reader
from storage.turns import TurnKey, keyed
from storage.verdicts import visible_verdicts

SQL = load("review")

END_OF_TIME = datetime.max.replace(tzinfo=UTC)
FREE_KEYS = 0.0
"""The importance that puts the keys outside the catalogue last."""


@dataclass(frozen=True)
class Rank:
    """Where an entry stands in the queue, which is in falling order of these fields. The default is before all."""

    importance: float = float("inf")
    weight: Decimal = Decimal("Infinity")
    decided_at: datetime = END_OF_TIME
    id: str = ""

    def __str__(self) -> str:
        return f"{self.importance}_{self.weight}_{self.decided_at.isoformat()}_{self.id}"

    @classmethod
    def parsed(cls, text: str) -> "Rank":
        """Read what `str` wrote. Raises ValueError."""
        of_key, weight, moment, id_ = text.split("_")
        return cls(float(of_key), Decimal(str(float(weight))), datetime.fromisoformat(moment), id_)


def open_entries(reader: Reader, after: Rank, limit: int) -> list[Row]:
    """List the open entries of the log that follow a rank, each with its own `rank`."""
    keys = tenants.catalogue(reader.connection, reader.tenant).keys
    tiers = defaultdict(list, {FREE_KEYS: list(keys)})
    for key, spec in keys.items():
        tiers[importance(spec, 1)].append(key)
    scope = {"tenant": reader.tenant, "audience": reader.audience, "audiences": list({PUBLIC, reader.audience})}
    ranks: list[Rank] = []
    claims = []
    for tier in sorted((tier for tier in tiers if tier <= after.importance), reverse=True):
        if len(ranks) == limit:
            break
        start = after if tier == after.importance else Rank(tier)
        query = SQL["of_other_keys" if tier == FREE_KEYS else "of_keys"]
        asked = scope | asdict(start) | {"keys": tiers[tier], "limit": limit - len(ranks)}
        for row in reader.connection.execute(composed(query, **fragments(SQL, "open_entries", "in_order")), asked):
            claims.append(row.pop("challenger_claim"))
            ranks.append(replace(start, **row))
    found = {entry["id"]: entry for entry in reader.conflicts(claims=claims)}
    return [found[rank.id] | {"rank": rank} for rank in ranks if rank.id in found]


def lessons(reader: Reader, offset: int, limit: int) -> list[Row]:
    """List the lessons that the reader may see: those that wait first, and the latest first."""
    scope = {"tenant": reader.tenant, "audience": reader.audience, "offset": offset, "limit": limit}
    ids = [row["id"] for row in reader.connection.execute(SQL["lessons"], scope)]
    return sorted(summaries.visible(reader, kind="lesson", ids=ids), key=lambda row: ids.index(row["id"]))


def verdicts(reader: Reader, subject: str | None, offset: int, limit: int) -> list[Row]:
    """List the verdicts that the reader may see. Hidden ones leave no gap, since that would tell of them."""
    scope, read = {"tenant": reader.tenant, "subject": subject}, offset + limit
    while True:
        found = visible_verdicts(reader.connection, reader.tenant, reader.audience, read, subject)[offset:]
        if (
            len(found) >= limit
            or not reader.connection.execute(SQL["verdict_beyond"], scope | {"offset": read}).rowcount
        ):
            return found[:limit]
        read *= 4


def turns_around(reader: Reader, centres: Collection[TurnKey]) -> list[Row]:
    """List the conversation around each of these turns, whose id is in `centre`."""
    scope = keyed(reader.tenant, centres) | {"audience": reader.audience}
    return reader.connection.execute(SQL["turns_around"], scope).fetchall()
