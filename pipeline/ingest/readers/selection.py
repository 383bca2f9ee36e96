"""Picks the part of a file that an import is to store."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from pipeline.ingest.readers.audiences import ids_named
from pipeline.records.errors import BadRecord, InputError
from pipeline.records.schemas import Deletion, TurnRecord
from storage.rows import Visibility

Item = TypeVar("Item")


@dataclass(frozen=True)
class Selection:
    since: datetime | None = None
    channels: Collection[str] = ()
    """By id or name. None at all means every channel."""
    tenant: str = "default"
    """That of a record which names none."""

    def of(self, read: Callable[[], Iterator[Item]], label: str) -> Iterator[Item]:
        """Yield what is selected of the items that `read` gives. Raises InputError if that is no turn and no fault."""
        is_empty = True
        for item in self._part(read, label) if self.since or self.channels else read():
            is_empty = is_empty and not isinstance(item, TurnRecord | Deletion | BadRecord)
            yield item
        if is_empty:
            raise InputError(f"{label} holds no turns")

    def _part(self, read: Callable[[], Iterator[Item]], label: str) -> Iterator[Item]:
        # A first pass, since the turn that closes or names a channel may be one that is not selected.
        named: set[tuple[str, str | None]] = set()
        closed: dict[tuple[str, str], Visibility] = {}
        latest: dict[str, datetime] = {}
        for item in read():
            if isinstance(item, TurnRecord):
                named.add((item.channel, item.channel_name))
                latest[item.channel] = max(item.ts, latest.get(item.channel, item.ts))
                if item.visibility in ("private", "dm") and closed.get(self._place(item)) != "dm":
                    closed[self._place(item)] = item.visibility
            elif isinstance(item, Deletion):
                named.add((item.channel, None))
        chosen = {each for wanted in self.channels for each in ids_named("--channel", wanted, named)}
        last = max((at for channel, at in latest.items() if not chosen or channel in chosen), default=None)
        if self.since and last and last < self.since:
            raise InputError(f"--since leaves no turns of {label}: the last is of {last:%Y-%m-%dT%H:%M:%SZ}")

        for item in read():
            if isinstance(item, TurnRecord | Deletion) and chosen and item.channel not in chosen:
                continue
            # A deletion has no time, and passes, so that a trial shows nothing that was deleted.
            if isinstance(item, TurnRecord):
                if self.since and item.ts < self.since:
                    continue
                item.visibility = closed.get(self._place(item), item.visibility)
            yield item

    def _place(self, turn: TurnRecord) -> tuple[str, str]:
        return turn.tenant or self.tenant, turn.channel
