"""Group windows into packs, each of which is one call, and find a result that rests on a window's neighbours."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from conflict.catalogue import Catalogue
from pipeline.extract.transcript import CONTEXT_CHARACTERS
from pipeline.extract.window_text import Extraction, WindowText
from pipeline.text.tokens import BYTES_PER_TOKEN
from pipeline.text.words import content_words
from storage.queue import PACK_TURNS


def packs(windows: Iterable[WindowText], pack_tokens: int) -> Iterator[list[WindowText]]:
    """Group windows of one audience, in the order given. One that is too large by itself is a pack of one."""
    pack: list[WindowText] = []
    size = _Size()
    for window in windows:
        size.add(window)
        if pack and not size.fits(pack_tokens):
            yield pack
            pack, size = [], _Size()
            size.add(window)
        pack.append(window)
    if pack:
        yield pack


class _Size:
    def __init__(self) -> None:
        self._turns = self._own_bytes = self._context_bytes = 0
        self._written: set[tuple[str, str]] = set()

    def add(self, window: WindowText) -> None:
        self._turns += len(window.turns)
        self._own_bytes += sum(len(turn.text.encode()) for turn in window.turns)
        new = (turn for turn in window.context if (turn.channel, turn.id) not in self._written)
        self._context_bytes += sum(len(turn.text[:CONTEXT_CHARACTERS].encode()) for turn in new)
        self._written |= {(turn.channel, turn.id) for turn in window.shown}

    def fits(self, pack_tokens: int) -> bool:
        return (
            self._turns <= PACK_TURNS and max(self._own_bytes, self._context_bytes, 1) <= pack_tokens * BYTES_PER_TOKEN
        )


def apart(pack: Sequence[WindowText], extractions: Sequence[Extraction], catalogue: Catalogue) -> dict[int, Extraction]:
    """Map window ids to extractions, and leave out any with a word that only a neighbour showed. It is read alone.

    The checks tie a claim's quote and value to its own window. That leaves a free key, and whatever was refused.
    """

    @cache
    def words_shown(place: int) -> set[str]:
        window = pack[place]
        shown = (*window.shown, *extractions[place].recalled)
        return content_words(" ".join(f"{window.name_of_author(turn)} {turn.text}" for turn in shown))

    def borrows(place: int, extraction: Extraction) -> bool:
        keys = [*(each.claim.key for each in extraction.claims), *(each.key for each in extraction.rejections)]
        free = (key for key in keys if catalogue.canonical(key) not in catalogue.keys)
        used = content_words(" ".join([*free, *(f"{each.subject} {each.value}" for each in extraction.rejections)]))
        foreign = used and used - words_shown(place)
        return bool(foreign) and any(foreign & words_shown(other) for other in range(len(pack)))

    return {pack[place].id: each for place, each in enumerate(extractions) if not borrows(place, each)}
