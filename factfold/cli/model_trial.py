"""The full-sized requests with which `doctor` tries a hosted model. They hold made-up chat, never a tenant's."""

from datetime import UTC, datetime, timedelta
from itertools import cycle

from conflict.catalogue import Catalogue
from pipeline.extract.extractor import Extractor
from pipeline.extract.window_text import WindowText
from pipeline.read.search.indexing import PASSAGES_AT_ONCE
from pipeline.text.tokens import BYTES_PER_TOKEN
from pipeline.window.breaks import BreakPolicy
from storage.queue import PACK_TURNS
from storage.rows import Turn

KNOWN_FACTS = {"Tromsø": "I live in Tromsø.", "Halden Optics": "I work at Halden Optics."}
"""Each value, and the turn that states it. One opens the pack and one ends it, as a server may cut either end."""
FULL_BATCH = [f"ready {number}" for number in range(PASSAGES_AT_ONCE)]
FILLER_BYTES = 120

_FILLERS = (
    "The build is running again, and the last two steps are still waiting for a free machine to take them. ",
    "Could somebody look at the second chart on that page, since its numbers seem to differ from the table? ",
    "It was raining a moment ago, but the sky is clearing up now, so the street should be dry before long. ",
)


def missed_facts(extractor: Extractor, pack_tokens: int, catalogue: Catalogue, instructions: str) -> list[str]:
    """Have the model read a full pack, and return the known values that it missed. Its failures are raised."""
    extractions = extractor.extract(_full_pack(pack_tokens, instructions), catalogue, lambda _: None)
    found = " ".join(each.claim.value for extraction in extractions for each in extraction.claims).casefold()
    return [value for value in KNOWN_FACTS if value.casefold() not in found]


def _full_pack(pack_tokens: int, instructions: str) -> list[WindowText]:
    """Windows of one turn, with as much context as a pack may have. Without packing, one window of the most text."""
    size = (pack_tokens or BreakPolicy().max_tokens) * BYTES_PER_TOKEN
    count = min(max(size // FILLER_BYTES, 3), PACK_TURNS)
    length, fillers, start = size // count, cycle(_FILLERS), datetime.now(UTC) - timedelta(days=1)

    def turn(number: int, text: str | None = None) -> Turn:
        text = text or (next(fillers) * (length // 100 + 1))[:length]
        return Turn(channel="trial", id=str(number), author="sam", ts=start + timedelta(minutes=number), text=text)

    first, last = KNOWN_FACTS.values()
    turns = [turn(2 * place + 1, text) for place, text in enumerate([first, *[None] * (count - 2), last])]
    if not pack_tokens:
        return [WindowText(turns, [], {}, instructions)]
    return [WindowText([each], [turn(2 * place)], {}, instructions) for place, each in enumerate(turns)]
