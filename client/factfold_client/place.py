"""Where something is said, as the adapters see it."""

from dataclasses import dataclass

from factfold_client.client import Client
from factfold_client.records import Visibility


@dataclass(frozen=True, slots=True)
class Place:
    memory: Client
    """The client of the guild or workspace."""
    channel: str
    """What to pass as `channel` to read the memory that may be told here."""
    visibility: Visibility
    thread: str | None = None
    channel_name: str | None = None
