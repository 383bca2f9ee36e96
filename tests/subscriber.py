"""A program that keeps a copy of the facts by the feed of events, as docs/how-to/events.md tells it to."""

from uuid import UUID

from pipeline.read.events import read_events
from storage.events import CursorGone

COPIED = ("subject", "key", "value", "valid_from", "valid_to")


class Subscriber:
    def __init__(self, memory, channel=None, granted=None):
        self.memory = memory
        self.channel = channel
        self.granted = granted
        self.cursor = None
        self.copy = {}

    def read(self, limit=500):
        """Return the events since the last call."""
        found, more = [], True
        while more:
            page = read_events(self.memory.database, self.memory.tenant, self.channel, self.granted, self.cursor, limit)
            found, more, self.cursor = found + page["events"], page["more"], UUID(page["cursor"])
        return found

    def heard(self):
        return [(event["type"], event["data"].get("value", event["data"].get("status"))) for event in self.read()]

    def catch_up(self):
        try:
            events = self.read()
        except CursorGone:
            self.cursor = "latest"
            events, self.copy = self.read(), self.wanted()
        for fact in (event["data"] for event in events if event["type"].startswith("fact.")):
            self.copy.pop(fact["id"], None)
            if fact["status"] != "removed":
                self.copy[fact["id"]] = [fact[name] for name in COPIED]
        return self.copy

    def wanted(self):
        facts = self.memory.read("facts", self.channel, history=True)
        believed = (fact for fact in facts if fact["status"] not in ("held", "disputed"))
        return {fact["id"]: [fact[name] for name in COPIED] for fact in believed}
