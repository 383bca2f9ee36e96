"""A durable queue for each tenant, in shared files. It has one reader, for whose I/O its writers never wait."""

import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from factfold_client.entries import Entry, Receipt, Route, Tenant, closing_in, from_line, ids_of, to_line, withdraws
from factfold_client.errors import Problem, Reporter
from factfold_client.records import Json
from factfold_client.segments import DiskSegment, MemorySegment, Segment, Span, lines_in
from factfold_client.spool_folder import SpoolFolder

SEGMENT_BYTES = 2**20
MAX_MEMORY_BYTES = 16 * 2**20
_COMPACT_BELOW = 1 / 8


@dataclass(slots=True)
class _Queue:
    """Where one tenant's lines are, oldest first. It takes 16 bytes for each, and their text stays on disk."""

    positions: "array[int]" = field(default_factory=lambda: array("q"))
    lengths: "array[int]" = field(default_factory=lambda: array("q"))
    pending_bytes: int = 0


class Spool:
    """The queued records, in segments. Positions count bytes from the start of the first segment that it saw."""

    def __init__(self, folder: SpoolFolder | None, max_bytes: int, report: Reporter) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._report = report
        self._changed = threading.Condition()
        self._segments: list[Segment] = []
        self._untidy: set[Segment] = set()
        self._queues: dict[Tenant, _Queue] = {}
        self._wake: Callable[[Tenant], None] = lambda _: None
        self._receipts: dict[int, Receipt] = {}
        self._dropping: dict[Tenant, set[tuple[str, str]]] = {}
        """The tenants whose records are being dropped, each with the closings that were kept in their place."""
        self._pending = self._end = self._in_memory = 0
        self._is_closed = self._disk_is_failing = False
        for path in folder.left_over if folder else ():
            self._take_over(path, None)
        self.adopt_orphans()

    @property
    def end(self) -> int:
        with self._changed:
            return self._end

    def pending_bytes(self, tenants: Collection[Tenant] | None = None) -> int:
        with self._changed:
            return sum(queue.pending_bytes for queue in self._queues_of(tenants))

    def watch(self, wake: Callable[[Tenant], None]) -> None:
        """Have `wake` called for each tenant that has records, and from now on when one gets its first."""
        with self._changed:
            self._wake = wake
            for tenant in self._queues:
                wake(tenant)

    def append(self, tenant: Tenant, route: Route, record: Json, receipt: Receipt | None = None) -> bool:
        """Queue a request, or return False if there is no room. There is always room for one that withdraws."""
        line, is_vital = to_line(tenant, route, record), withdraws(route, record)
        with self._changed:
            if self._is_closed:
                raise RuntimeError("The Factfold client is closed")
            before, was_dropping = self._end, tenant in self._dropping
            new_fault = self._write(tenant, line, is_vital=is_vital)
            is_kept = self._end > before
            if not is_kept:
                new_fault = self._keep_closing(tenant, record) or new_fault
            elif not is_vital:
                self._dropping.pop(tenant, None)
            if is_kept and receipt:
                self._receipts[before] = receipt
        if new_fault:
            self._report(Problem("disk", f"The spool cannot be written, so records wait in memory: {new_fault}"))
        if not is_kept:
            message = f"The spool is full, and new records are dropped: {route} {ids_of(record)}"
            self._report(Problem("dropped", message, record=record, tenant=tenant), repeated=was_dropping)
        return is_kept

    def holds(self, tenant: Tenant, before: int) -> bool:
        with self._changed:
            return tenant in self._queues and self._queues[tenant].positions[0] < before

    def head(self, tenant: Tenant, limit: int, before: int) -> list[Entry]:
        """A tenant's oldest entries before a position that can share a request. They stay until they are settled."""
        while self.holds(tenant, before):
            segment, spans = self._oldest(tenant, limit, before)
            entries: list[Entry] = []
            line = b""
            with suppress(FileNotFoundError):
                for line, (position, _) in zip(segment.read(spans), spans, strict=True):
                    parsed = from_line(line)
                    if not parsed or parsed[0] != tenant:
                        break
                    if entries and (parsed[1] != entries[0].route or entries[0].goes_alone):
                        break
                    with self._changed:
                        entries.append(Entry(parsed[1], parsed[2], self._receipts.get(position)))
            if entries:
                return entries
            if line:
                loss, spans = f"Skipped a spooled line of {len(line)} bytes that is incomplete", spans[:1]
            else:
                loss = f"A spool file is gone, with {sum(length for _, length in spans)} bytes of records"
                with self._changed:
                    segment.seal()
            self._report(Problem("dropped", loss, tenant=tenant))
            self.settle(tenant, len(spans))
        return []

    def settle(self, tenant: Tenant, count: int) -> None:
        """Be done with a tenant's oldest entries, as `head` gave them."""
        segment, spans = self._oldest(tenant, count, self.end)
        segment.erase(spans)
        size = sum(length for _, length in spans)
        with self._changed:
            queue = self._queues[tenant]
            del queue.positions[:count], queue.lengths[:count]
            if not queue.positions:
                del self._queues[tenant]
            queue.pending_bytes -= size
            segment.pending_bytes -= size
            self._pending -= size
            for position, _ in spans:
                self._receipts.pop(position, None)
            self._untidy.add(segment)
            self._changed.notify_all()
        self._tidy()

    def wait_until_settled(self, timeout: float | None, tenants: Collection[Tenant] | None = None) -> bool:
        """Wait until the records that are there now are settled, whatever is appended meanwhile."""
        with self._changed:
            end = self._end

            def is_settled() -> bool:
                return all(queue.positions[0] >= end for queue in self._queues_of(tenants))

            self._changed.wait_for(lambda: is_settled() or self._is_closed, timeout)
            return is_settled()

    def adopt_orphans(self) -> None:
        for path in self.folder.orphans() if self.folder else ():
            self._take_over(path, self.folder)

    def refuse_more(self) -> None:
        with self._changed:
            self._is_closed = True
            self._seal_last()
            self._changed.notify_all()

    def release(self) -> None:
        """Give up the folder, and report any records that were only in memory. It is the reader's last call."""
        self._tidy()
        if self.folder:
            self.folder.release()
        if self._in_memory:
            self._report(Problem("dropped", "Closed with undelivered records that were only in memory"))

    def _queues_of(self, tenants: Collection[Tenant] | None) -> Collection[_Queue]:
        if tenants is None:
            return self._queues.values()
        return [self._queues[each] for each in tenants if each in self._queues]

    def _oldest(self, tenant: Tenant, limit: int, before: int) -> tuple[Segment, list[Span]]:
        """Return the segment with a tenant's oldest line, and the tenant's first lines in it."""
        with self._changed:
            queue = self._queues[tenant]
            following = bisect_right(self._segments, queue.positions[0], key=attrgetter("start"))
            if following < len(self._segments):
                before = min(before, self._segments[following].start)
            count = min(limit, bisect_left(queue.positions, before))
            return self._segments[following - 1], list(zip(queue.positions[:count], queue.lengths[:count], strict=True))

    def _take_over(self, path: Path, into: SpoolFolder | None) -> None:
        """Queue the lines of a file that another client left. A damaged one is queued too, for `head` to report."""
        with path.open("rb") as file:
            lines = [((from_line(line) or [None])[0], offset, len(line)) for offset, line in lines_in(file)]
        with self._changed:
            segment = self._add(
                DiskSegment(self._end, path.rename(into.next_segment()) if into else path, is_new=False)
            )
            self._end += segment.size
            self._untidy.add(segment)
            for tenant, offset, length in lines:
                self._queue(tenant, segment.start + offset, length)

    def _keep_closing(self, tenant: Tenant, dropped: Json) -> OSError | None:
        """Queue the closing that a dropped record carried, once for each channel. Later records may rely on it."""
        kept, closing = self._dropping.setdefault(tenant, set()), closing_in(dropped)
        if not closing or (key := (str(closing["channel"]), closing["visibility"])) in kept:
            return None
        kept.add(key)
        return self._write(tenant, to_line(tenant, "channels", closing), is_vital=True)

    def _write(self, tenant: Tenant, line: bytes, *, is_vital: bool) -> OSError | None:
        """Write to disk, or else to memory, or else nowhere. Returns the fault if the disk has just begun to fail."""
        # A named tenant's records count twice, so that a stuck one leaves as much room as it takes.
        own = self._queues[tenant].pending_bytes if tenant is not None and tenant in self._queues else 0
        if not is_vital and self._pending + own + len(line) > self._max_bytes:
            return None
        last = self._segments[-1] if self._segments else None
        if last and not (last.is_open and last.size < SEGMENT_BYTES):
            last = None
        new_fault = None
        if self.folder and not isinstance(last, MemorySegment):
            try:
                self._put(
                    tenant, line, last or self._add(DiskSegment(self._end, self.folder.next_segment(), is_new=True))
                )
            except OSError as fault:
                new_fault = None if self._disk_is_failing else fault
                self._disk_is_failing, last = True, None
            else:
                self._disk_is_failing = False
                return None
        if is_vital or self._in_memory + min(own, self._in_memory) + len(line) <= MAX_MEMORY_BYTES:
            self._put(tenant, line, last or self._add(MemorySegment(self._end)))
            self._in_memory += len(line)
        elif last is None:
            # Keeps a failing disk from gaining an empty file for each dropped record.
            self._untidy.add(self._add(MemorySegment(self._end)))
        return new_fault

    def _put(self, tenant: Tenant, line: bytes, segment: Segment) -> None:
        segment.append(line)
        self._queue(tenant, self._end, len(line))
        self._end += len(line)

    def _queue(self, tenant: Tenant, position: int, length: int) -> None:
        """Note a line of the last segment."""
        if tenant not in self._queues:
            self._queues[tenant] = _Queue()
            self._wake(tenant)
        queue = self._queues[tenant]
        queue.positions.append(position)
        queue.lengths.append(length)
        queue.pending_bytes += length
        self._segments[-1].pending_bytes += length
        self._pending += length

    def _add(self, segment: Segment) -> Segment:
        self._seal_last()
        self._segments.append(segment)
        return segment

    def _seal_last(self) -> None:
        if self._segments:
            self._segments[-1].seal()
            self._untidy.add(self._segments[-1])

    def _tidy(self) -> None:
        """Discard the segments that are settled, and compact those that nearly are."""
        while True:
            with self._changed:
                if not self._untidy:
                    return
                segment = self._untidy.pop()
                is_in_memory = isinstance(segment, MemorySegment)
                if segment.is_open and (segment.pending_bytes or not is_in_memory):
                    continue
                if not segment.pending_bytes:
                    self._segments.remove(segment)
            size = segment.size
            if not segment.pending_bytes:
                segment.discard()
            elif segment.pending_bytes < size * _COMPACT_BELOW:
                segment.compact()
            if is_in_memory:
                with self._changed:
                    self._in_memory -= size - segment.size
