"""What `/memory`, `/remember` and `/forget` do on any platform. Each waits for the server and returns plain text."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from operator import itemgetter
from typing import ParamSpec

from factfold_client.errors import FactfoldError, StillQueued, log
from factfold_client.place import Place
from factfold_client.records import Context, Fact
from factfold_client.statements import key_and_value

UNAVAILABLE = "My memory is out of reach just now. Please try again later."

P = ParamSpec("P")


def listed(facts: Iterable[Fact]) -> str:
    """A line for each fact."""
    lines = (f"{fact['subject_name'] or fact['subject']}: {fact['key']} = {fact['value']}" for fact in facts)
    return "\n".join(" ".join(line.split()) for line in lines)


def recited(block: Context) -> str:
    """A block of context without its wrapping, as a reply for a bot that has no model."""
    return "\n".join(block["text"].splitlines()[2:-1]) or "I know nothing about that."


def _replying_on_failure(command: Callable[P, str]) -> Callable[P, str]:
    @wraps(command)
    def run(*arguments: P.args, **options: P.kwargs) -> str:
        try:
            return command(*arguments, **options)
        except StillQueued:
            return "My memory is out of reach just now. Your request is saved, and will be carried out when it is back."
        except FactfoldError as error:
            if error.status == 422:
                return f"That did not work: {error}"
            log.warning("%s failed (HTTP %s)", command.__name__, error.status)
            return UNAVAILABLE

    return run


@dataclass(frozen=True, slots=True)
class MemberCommands:
    """A member's commands on their own memory. Show replies only to them, and escape them: they quote stored text."""

    place: Place
    person: str

    @_replying_on_failure
    def show(self) -> str:
        facts = self.place.memory.facts(subject=self.person, channel=self.place.channel)
        if self.place.for_guest:
            what = itemgetter("subject", "key", "value")
            own = set(map(what, self.place.memory.export(self.person)["claims"])) if facts else set()
            facts = [fact for fact in facts if what(fact) in own or self.place.is_source_of(fact)]
        if not facts:
            return "I know nothing about you here."
        return "\n".join(["What I know about you here:", *(f"{fact['key']} = {fact['value']}" for fact in facts)])

    def export(self) -> bytes:
        """Return what the server holds of the member, as a JSON file. Raises FactfoldError."""
        held = self.place.memory.export(self.person)
        if self.place.for_guest:
            # Facts also rest on what others said elsewhere. The guest's own words are in the turns and claims.
            held["facts"] = []
        return json.dumps(held, indent=2, ensure_ascii=False).encode(errors="backslashreplace")

    @_replying_on_failure
    def remember(self, key: str, value: str | None = None) -> str:
        """Keep a key and its value, or a sentence, which may be given whole or cut after its first word."""
        if not (stated := key_and_value(key, value)):
            return "Give a sentence, or a key and a value, such as /remember I live in Lisbon or /remember pet cat"
        key, value = stated
        if self.place.visibility == "unknown":
            return "I cannot tell who can read this channel, so I kept nothing. Add me to it, or try again later."
        is_stored = self.place.memory.remember(
            {
                "subject": self.person,
                "key": key,
                "value": value,
                "ts": datetime.now(UTC),
                "channel": self.place.channel,
                "visibility": self.place.visibility,
            }
        )
        if not is_stored:
            return "I did not keep that: either you have opted out, or I keep nothing from this channel."
        reach = "I may use it in any channel." if self.place.visibility == "public" else "I will use it only here."
        return f"Noted: {key} = {value}. {reach}"

    @_replying_on_failure
    def forget(self, key: str, value: str | None = None) -> str:
        # The count covers only this channel's view, and a reply that told more would hint at a private fact.
        self.place.memory.forget(self.person, key, value, channel=self.place.channel)
        what = f"{key} = {value}" if value else key
        return f"If I knew {what}, I have now forgotten it, in every channel. /memory shows what I know here."

    @_replying_on_failure
    def forget_everything(self) -> str:
        self.place.memory.forget_everything(self.person)
        return "I have forgotten everything about you. I will remember what you say from now on, unless you opt out."

    @_replying_on_failure
    def opt_out(self) -> str:
        self.place.memory.opt_out(self.person)
        return "I have forgotten everything about you, and will keep nothing more until you opt in."

    @_replying_on_failure
    def opt_in(self) -> str:
        self.place.memory.opt_in(self.person)
        return "I will remember what you say from now on."
