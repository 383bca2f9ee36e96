"""Choose the few earlier claims that a statement is compared with. The choice depends on nothing but the claims."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from conflict.catalogue import Catalogue
from conflict.values import normal
from pipeline.text.quotes import without_pasted
from pipeline.text.words import content_words
from storage.channels import PUBLIC, may_see
from storage.statements import GROUPS, Statement, StoredClaim

CONSIDERED = 300
"""How many of a subject's latest claims are chosen from."""
BEST_OF_EACH_WAY = 2

Similarity = Callable[[str, str], float]
_content_words = lru_cache(maxsize=20_000)(content_words)


@dataclass(frozen=True, slots=True)
class Placed:
    """A stored claim with its places in time and in the fold, which every statement of its subject asks for."""

    stored: StoredClaim
    said: tuple[datetime, str, int, str]
    place: tuple[str, str, str]
    value: tuple[str, str, str]


def latest_first(claims: Iterable[StoredClaim], catalogue: Catalogue) -> list[Placed]:
    def placed(stored: StoredClaim) -> Placed:
        claim = stored.claim
        slot, value = (claim.subject, catalogue.slot(claim.key)), normal(claim.value)
        is_one = catalogue.spec(claim.key).cardinality == "one"
        return Placed(stored, claim.order[:4], (*slot, "" if is_one else value), (*slot, value))

    return list(map(placed, sorted(claims, key=lambda each: each.claim.order, reverse=True)))


def words_of(statement: Statement) -> str:
    return " ".join(without_pasted(statement.turn.text)[slice(*statement.span)].split())


def candidates(statement: Statement, said: Sequence[Placed], similarity: Similarity) -> Iterator[StoredClaim]:
    """Yield the best claims by each way of finding them, for each reader who could see both."""
    turn, words = statement.turn, words_of(statement)
    place = (turn.ts, turn.channel, len(turn.id), turn.id)
    own = [each for each in said if each.said == place]
    earlier = [each for each in said if each.said < place] if words else []
    # A private channel's claims are chosen apart, so that they never crowd out a public one.
    groups = [[each for each in earlier if may_see(statement.audience, each.stored.audience)]]
    private = sorted({each.stored.audience for each in earlier} - {PUBLIC}) if statement.audience == PUBLIC else []
    groups += [[each for each in earlier if each.stored.audience == audience] for audience in private]
    for group in groups:
        best = _best(statement, _still_open(group[:CONSIDERED], own), own, similarity)
        yield from {each.claim.id: each for each in best}.values()


def _still_open(group: Iterable[Placed], own: list[Placed]) -> list[Placed]:
    """List the latest claim of each value that the turn's own claims do not already settle in the fold."""
    settled = {each.place for each in own if not each.stored.claim.ends}
    ended = {
        each.value if each.stored.claim.ends else (*each.value[:2], normal(each.stored.claim.target or ""))
        for each in own
    }
    found: dict[object, Placed] = {}
    for each in group:
        claim = each.stored.claim
        if not (claim.ends or each.place in settled or each.value in ended):
            found.setdefault((each.place, claim.authority), each)
    return list(found.values())


def _best(
    statement: Statement, placed: list[Placed], own: list[Placed], similarity: Similarity
) -> Iterator[StoredClaim]:
    words, open_ = words_of(statement), [each.stored for each in placed]
    asked = f"{statement.question.text} {words}" if statement.question else words
    wanted, most = _content_words(asked), 1 if statement.subject == GROUPS else BEST_OF_EACH_WAY

    def shared_words(each: StoredClaim) -> int:
        return 2 * len(wanted & _content_words(each.claim.value)) + len(wanted & _content_words(each.quote or ""))

    def nearest(among: list[StoredClaim], count: int) -> list[StoredClaim]:
        if len(among) <= count:
            return among
        return sorted(among, key=lambda each: -similarity(asked, _as_text(each)))[:count]

    slots = {each.place[1] for each in own}
    yield from nearest([each.stored for each in placed if each.place[1] in slots], 1)
    if statement.is_change:
        # One word of a quote is shared by chance too often.
        yield from sorted((each for each in open_ if shared_words(each) > 1), key=lambda each: -shared_words(each))[
            :most
        ]
        yield from nearest(open_, most)
        # "It" is most often the last thing that was spoken of.
        yield from [
            each for each in open_ if statement.subject != GROUPS or each.claim.channel == statement.turn.channel
        ][:1]


def _as_text(each: StoredClaim) -> str:
    return f"{each.claim.key.replace('_', ' ')}: {each.claim.value}. {each.quote or ''}"
