"""The spool's place on disk: a folder for each token, and in it a locked slot for each running client."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from factfold_client.entries import only_ids
from factfold_client.errors import log, without_quotations
from factfold_client.records import Json

COMPACTING = "compacting"
_SEGMENTS = "[0-9]*.spool"
_REFUSALS_OF_EVERY_TOKEN = f"{'[0-9a-f]' * 24}/refused*.jsonl"
_MAX_REFUSED_BYTES = 16 * 2**20


def owner_only(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


class SpoolFolder:
    def __init__(self, root: Path, token: str, previous_tokens: Sequence[str]) -> None:
        self.path = _folder_of(root, token)
        self.refused = self.path / "refused.jsonl"
        self._inherited = [_folder_of(root, each) for each in previous_tokens]
        root.mkdir(0o700, parents=True, exist_ok=True)
        self.path.mkdir(0o700, exist_ok=True)
        for path in root.glob(_REFUSALS_OF_EVERY_TOKEN):
            _scrub(path)
        self._slot, self._lock = self._first_free_slot()
        self.left_over = sorted(self._slot.glob(_SEGMENTS))
        self._numbers = itertools.count(int(self.left_over[-1].stem) + 1 if self.left_over else 0)

    def next_segment(self) -> Path:
        return self._slot / f"{next(self._numbers):012}.spool"

    def orphans(self) -> Iterator[Path]:
        """Segments of clients that have gone. Move each before asking for the next, while its slot is locked."""
        for folder in (*self._inherited, self.path):
            for slot in sorted(folder.glob("slot-*")):
                if slot != self._slot and any(slot.glob(_SEGMENTS)) and (lock := _try_lock(slot)):
                    try:
                        yield from sorted(slot.glob(_SEGMENTS))
                    finally:
                        lock.release()

    def note_refusal(self, refusal: Json) -> None:
        if self.refused.exists() and self.refused.stat().st_size > _MAX_REFUSED_BYTES:
            self.refused.replace(self.refused.with_suffix(".old.jsonl"))
        with open(self.refused, "ab", opener=owner_only) as file:
            file.write(_line_without_text(refusal))

    def release(self) -> None:
        self._lock.release()

    def _first_free_slot(self) -> tuple[Path, BaseFileLock]:
        number = 0
        while True:
            slot = self.path / f"slot-{number}"
            slot.mkdir(0o700, exist_ok=True)
            if lock := _try_lock(slot):
                return slot, lock
            number += 1


def _line_without_text(refusal: Json) -> bytes:
    kept = {name: refusal[name] for name in ("at", "status", "route", "tenant") if name in refusal}
    cause = refusal["cause"] if "cause" in refusal else without_quotations(refusal["detail"])
    return json.dumps(kept | {"record": only_ids(refusal["record"]), "cause": cause}).encode() + b"\n"


def _scrub(path: Path) -> None:
    """Take the text out of refusals that an earlier release kept whole. Only those have a `detail`."""
    try:
        if b'"detail": ' in (old := path.read_bytes()):
            with path.open("wb") as file:
                for line in old.splitlines():
                    with suppress(ValueError, LookupError, TypeError):
                        file.write(_line_without_text(json.loads(line)))
    except OSError as fault:
        log.warning("Delete %s, which may hold chat text and cannot be rewritten: %s", path, fault.strerror)


def _folder_of(root: Path, token: str) -> Path:
    # The token decides whose records they are. The URL does not: a server may come back on another port.
    return root / hashlib.sha256(f"factfold spool {token}".encode()).hexdigest()[:24]


def _try_lock(slot: Path) -> BaseFileLock | None:
    lock = FileLock(slot / "lock", mode=0o600, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    # A crash may have left this copy of some records.
    (slot / COMPACTING).unlink(missing_ok=True)
    return lock
