"""What stands in for the user and the time zone that a file leaves out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from pipeline.records.errors import Notice


@dataclass
class Defaults:
    user: str | None = None
    timezone: Callable[[], str] = lambda: "UTC"
    """Looks up the tenant's time zone. It is called only if a time has no offset."""
    _zone: ZoneInfo | None = None

    def placed(self, moment: datetime) -> datetime:
        """Take a time with no offset for one in the tenant's time zone."""
        if moment.tzinfo:
            return moment
        self._zone = self._zone or ZoneInfo(self.timezone())
        return moment.replace(tzinfo=self._zone).astimezone(UTC)

    def notices(self) -> Iterator[Notice]:
        if self._zone:
            yield Notice(f"Times with no UTC offset were read in the tenant's time zone, which is {self._zone.key}.")
