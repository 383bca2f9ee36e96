"""Nominate keys and values that mean much the same, though their spellings are far apart."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from conflict.catalogue import Catalogue
from conflict.values import can_be_same, normal
from pipeline.search.embedders import Embedder
from storage.database import Row
from storage.judgements import KEYS, Pair

SIMILARITY = 0.85
COMPARED = 100


def near_duplicates(embedder: Embedder, facts: Iterable[Row], catalogue: Catalogue, *, is_public: bool) -> set[Pair]:
    """Among the facts of one audience. A verdict on a private key could rename what everyone sees, so those stay."""
    groups: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for fact in facts:
        groups[fact["subject"], fact["slot"]][normal(fact["value"])] = None
        if is_public and fact["slot"] not in catalogue.keys:
            groups[fact["subject"], KEYS][fact["slot"]] = None
    compared = {place: sorted(list(spellings)[-COMPARED:]) for place, spellings in groups.items()}
    candidates = [Pair(*place, *pair) for place, spellings in compared.items() for pair in _possible(spellings)]
    texts = sorted({text for pair in candidates for text in (pair.one, pair.other)})
    vectors = dict(zip(texts, embedder.embed([text.replace("_", " ") for text in texts]), strict=True)) if texts else {}
    return {pair for pair in candidates if vectors[pair.one] @ vectors[pair.other] >= SIMILARITY}


def _possible(spellings: Sequence[str]) -> Iterator[tuple[str, str]]:
    return (pair for pair in combinations(spellings, 2) if can_be_same(*pair))
