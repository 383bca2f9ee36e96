"""A copy of a tenant's current facts and profiles inside the reader's process."""

import hashlib
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self, cast

from factfold_client.api import credentials, tenant_name
from factfold_client.errors import FactfoldError, log, log_failure
from factfold_client.polling import Poller
from factfold_client.records import Fact, Json

_FEED_VERSION = 1
# Beyond this many, asking for everything is quicker than naming them.
_MOST_BUCKETS_NAMED = 500
_PUBLIC = ""


@dataclass(frozen=True, slots=True)
class _Bucket:
    version: str
    entries: Mapping[tuple[str, str], Json]
    """The feed's entries, by subject and audience."""
    read_at: datetime
    due_at: datetime | None
    """When one of its facts begins or ends."""

    @classmethod
    def of(cls, sent: Json) -> "_Bucket":
        entries = {(entry["subject"], entry["audience"]): entry for entry in sent["subjects"]}
        times = (datetime.fromisoformat(entry["due_at"]) for entry in entries.values() if entry["due_at"])
        return cls(sent["version"], entries, datetime.now(UTC), min(times, default=None))


@dataclass(frozen=True, slots=True)
class _Copy:
    cursor: str | None = None
    buckets: Mapping[int, _Bucket] = field(default_factory=dict)
    subjects: Mapping[str, tuple[str, _Bucket]] = field(default_factory=dict)
    """The subject and its bucket, for each of a person's ids."""

    def after(self, feed: Json) -> "_Copy | None":
        """Return the copy with a feed applied, or None if the result fails the server's checksum."""
        buckets = {**self.buckets, **{sent["bucket"]: _Bucket.of(sent) for sent in feed["buckets"]}}
        versions = "".join(f"{number} {buckets[number].version}\n" for number in sorted(buckets))
        if hashlib.sha256(versions.encode()).hexdigest() != feed["checksum"]:
            return None
        if not feed["buckets"]:
            return _Copy(feed["cursor"], self.buckets, self.subjects)
        subjects = {
            id_: (subject, bucket)
            for bucket in buckets.values()
            for (subject, _), entry in bucket.entries.items()
            for id_ in (subject, *entry["other_ids"])
        }
        return _Copy(feed["cursor"], buckets, subjects)


class Replica:
    """A local copy of current facts and profiles. Reads never wait, and go on while the server is away.

    It loads before it returns, or raises FactfoldError, and then follows the server every `interval` seconds.
    Subjects and channels are given by id. A token for all tenants needs a `tenant`.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        tenant: str | int | None = None,
        interval: float | None = 1,
        timeout: float = 120,
    ) -> None:
        self._tenant = None if tenant is None else tenant_name(tenant)
        self._copy = _Copy()
        self._refreshing = threading.Lock()
        self._is_loaded = self._is_closed = self._is_failing = False
        self.refreshed_at = datetime.now(UTC)
        """When the copy was last known to be the server's."""
        self._poller = Poller.join((*credentials(url, token), interval, timeout), self._poll)
        try:
            self.refresh()
        except BaseException:
            self.close()
            raise
        self._is_loaded = True

    def profile(self, subject: str, *, channel: str | None = None) -> str:
        found = self._entry(subject, channel)
        return str(found[0]["profile"]) if found else ""

    def facts(self, subject: str, *, channel: str | None = None) -> list[Fact]:
        """What holds now, by this machine's clock."""
        if not (found := self._entry(subject, channel)):
            return []
        now = datetime.now(UTC)
        days = (now - found[1].read_at) / timedelta(days=1)
        return [
            cast(Fact, fact | {"status": "current", "weight": fact["weight"] * 2 ** (-days / fact["half_life_days"])})
            for fact in found[0]["facts"]
            if _has_come(fact["valid_from"], now) and not (fact["valid_to"] and _has_come(fact["valid_to"], now))
        ]

    def refresh(self) -> None:
        """Catch up now. Raises FactfoldError. A refused token, as after its tenant's erasure, empties the copy."""
        with self._refreshing:
            if self._is_closed:
                raise RuntimeError("The replica is closed")
            started, old = datetime.now(UTC), self._copy
            due = [number for number, bucket in old.buckets.items() if bucket.due_at and bucket.due_at <= started]
            try:
                new = self._advanced(old, due) if old.cursor and len(due) <= _MOST_BUCKETS_NAMED else None
                new = new or self._advanced(_Copy(), [])
            except FactfoldError as error:
                if error.status == 401:
                    self._copy = _Copy()
                raise
            if new is None:
                raise FactfoldError("The snapshot does not match its checksum")
            self._copy, self.refreshed_at = new, started

    def close(self) -> None:
        self._is_closed = True
        with self._refreshing:
            self._poller.leave(self._poll)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _advanced(self, copy: _Copy, due: list[int]) -> _Copy | None:
        feed = self._poller.api.get(self._tenant, "/v1/feed", cursor=copy.cursor, also=due)
        if feed.get("version") != _FEED_VERSION:
            raise FactfoldError("The server's feed has another version; upgrade factfold-client")
        return copy.after(feed)

    def _entry(self, id_: str, channel: str | None) -> tuple[Json, _Bucket] | None:
        if not (known := self._copy.subjects.get(id_)):
            return None
        subject, bucket = known
        entry = bucket.entries.get((subject, channel or _PUBLIC)) or bucket.entries.get((subject, _PUBLIC))
        return (entry, bucket) if entry else None

    def _poll(self) -> None:
        if not self._is_loaded:
            return
        try:
            self.refresh()
        except Exception as error:
            # The thread is shared, so nothing may end it.
            if not (self._is_failing or self._is_closed):
                what = "The replica" if self._tenant is None else f"The replica of {self._tenant!r}"
                if isinstance(error, FactfoldError):
                    log.warning("%s is not being updated: %s", what, error)
                else:
                    log_failure(f"{what} is not being updated", error)
            self._is_failing = True
        else:
            self._is_failing = False


def _has_come(moment: str | None, now: datetime) -> bool:
    return moment is None or datetime.fromisoformat(moment) <= now
