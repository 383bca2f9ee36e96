"""A retrieval service's side: a copy of the public facts that is kept from the feed of events alone."""

from contextlib import suppress
from datetime import datetime

import httpx2

from evals.harness import wait_until

Version = tuple[str, datetime | None]
"""A fact's value and its end."""


class Subscriber:
    def __init__(self, http: httpx2.Client) -> None:
        self._http = http
        self._cursor: dict[str, str] = {}
        self.copy: dict[str, Version] = {}

    def read_page(self) -> bool:
        """Apply the next page, unless the API is away, and return whether that was the last."""
        with suppress(httpx2.TransportError):
            answer = self._http.get("/v1/events", params=self._cursor)
            if answer.status_code == httpx2.codes.SERVICE_UNAVAILABLE:
                return False
            page = answer.raise_for_status().json()
            for fact in (event["data"] for event in page["events"] if event["type"].startswith("fact.")):
                if fact["status"] == "removed":
                    self.copy.pop(fact["id"], None)
                else:
                    self.copy[fact["id"]] = fact["value"], fact["valid_to"] and datetime.fromisoformat(fact["valid_to"])
            self._cursor = {"cursor": page["cursor"]}
            return not page["more"]
        return False

    def catch_up(self) -> None:
        wait_until(self.read_page, 300)
