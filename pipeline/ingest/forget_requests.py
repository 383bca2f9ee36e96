"""Carry out a request to forget that was made in chat, in the commit that stores it. In doubt, nothing is removed.

No model is asked, so it works with either reader and during an outage. A request is looked at again when a turn near it
arrives late.
"""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from pipeline.extract.window_text import is_question
from pipeline.privacy.deletion import cascading, drop_copies, read_again
from pipeline.privacy.forgetting import forget_echoes, forget_own_word, forget_turn
from pipeline.privacy.wording import ANY_BOT, Request, request_in, without_value
from pipeline.text.words import content_words
from storage import forget_requests, merges, people, tombstones, turns
from storage.database import Connection, now
from storage.forget_requests import Outcome, StoredRequest
from storage.rows import Turn
from storage.turns import TurnKey

REACH = timedelta(hours=1)
"""How far back "that" can point."""
ANSWER_TIME = timedelta(minutes=10)
TURNS_SEEN = 20

_THANKS = re.compile(r"\W*(?:(?:ok|okay|great|cool|nice|thanks|thank you|thx)\b\W*)+", re.IGNORECASE)
_NUMBER_OR_LINK = re.compile(r"https?://\S+|\d+")


def settle(connection: Connection, tenant: str, key: TurnKey) -> None:
    """Do what a stored request asks, and record the outcome. Needs the tenant's exclusive lock."""
    stored = forget_requests.find(connection, tenant, key)
    if stored and (asked := request_in(stored.turn.text, stored.turn.mentions)):
        outcome, forgot_from = _Scene.of(connection, tenant, stored, asked).carry_out()
        forget_requests.settle(connection, tenant, key, outcome, forgot_from)


@dataclass(frozen=True)
class _Scene:
    """A request, and the conversation that led to it."""

    connection: Connection
    tenant: str
    stored: StoredRequest
    asked: Request
    ids: list[str]
    """The speaker's."""
    earlier: list[Turn]
    """Oldest first. A reply counts as said straight after its parent, and has none if that is missing."""

    @classmethod
    def of(cls, connection: Connection, tenant: str, stored: StoredRequest, asked: Request) -> "_Scene":
        turn = stored.turn
        if turn.reply_to is None:
            earlier = turns.before(connection, tenant, turn, TURNS_SEEN)
        else:
            parent = turns.find(connection, tenant, (turn.channel, turn.reply_to))
            earlier = [*turns.before(connection, tenant, parent, TURNS_SEEN), parent] if parent else []
        spoken = [each for each in earlier if each.role in ("user", "assistant")]
        return cls(connection, tenant, stored, asked, merges.ids_of(connection, tenant, turn.author), spoken)

    def carry_out(self) -> tuple[Outcome, datetime | None]:
        since = self.stored.forgot_from
        if since is None and not self._is_to_a_bot():
            return "not_to_a_bot", None
        if self.asked.keys:
            self._forget_facts()
            return "forgot_facts", None
        meant = self._turn_meant()
        if meant and since and meant.ts <= since:
            meant = None
        if meant:
            forget_turn(self.connection, self.tenant, self.ids, (meant.channel, meant.id))
            since = meant.ts
        if since is None:
            return "unclear", None
        self._delete_replies(meant, since)
        return "forgot_turn", since

    def _is_to_a_bot(self) -> bool:
        turn = self.stored.turn
        if self.asked.called:
            return self._is_a_bots_name(self.asked.called)
        others = [each for each in self.earlier if each.author not in self.ids]
        if turn.reply_to and not (self.earlier and self.earlier[-1].author in self.ids):
            return bool(self.earlier) and self.earlier[-1].role == "assistant"
        if self.stored.is_alone:
            return True
        if others and others[-1].role == "assistant" and turn.ts - others[-1].ts <= REACH:
            answered = self._answered_by(others[-1])
            if answered and answered.author in self.ids:
                return True
        return self.asked.is_unmistakable and not self.stored.is_direct

    def _is_a_bots_name(self, name: str) -> bool:
        turn = self.stored.turn
        ids = [id_ for id_, mentioned in turn.mentions.items() if mentioned == name]
        ids = ids or people.bearing(self.connection, self.tenant, name, [turn.channel]) or [name]
        return name.lower() in ANY_BOT or all(forget_requests.is_bot(self.connection, self.tenant, id_) for id_ in ids)

    def _answered_by(self, reply: Turn) -> Turn | None:
        """Find the person's turn that a bot's turn replies to, or else closely follows."""
        said = [each for each in self.earlier[: self.earlier.index(reply)] if each.role == "user"]
        if reply.reply_to:
            return next((each for each in said if each.id == reply.reply_to), None)
        if not said or reply.ts - said[-1].ts > ANSWER_TIME:
            return None
        # A feed's post may follow a person's by chance. It brings numbers or links of its own.
        brings_its_own = not set(_NUMBER_OR_LINK.findall(reply.text)) <= set(_NUMBER_OR_LINK.findall(said[-1].text))
        return None if brings_its_own and not (self.stored.is_direct or reply.thread) else said[-1]

    def _turn_meant(self) -> Turn | None:
        """Find what "that" is: the speaker's last statement, if nobody but a bot has spoken since."""
        request = self.stored.turn
        if request.edited_ts:
            return None  # It may mean its own earlier text.
        answered, unlinked = None, 0
        for turn in reversed(self.earlier):
            if answered and turn.id != answered:
                continue
            answered = None
            if turn.role == "assistant":
                unlinked += not turn.reply_to
                if self._answered_by(turn) is None or unlinked > 1:
                    return None  # It answers a turn that is missing, or may do.
                answered = turn.reply_to
            elif turn.author not in self.ids or (not request.reply_to and request.ts - turn.ts > REACH):
                return None
            elif not _THANKS.fullmatch(turn.text):
                # After a question, "forget that" means "never mind".
                return None if is_question(turn) or request_in(turn.text, turn.mentions) else turn
            else:
                unlinked = 0
        return None

    def _delete_replies(self, meant: Turn | None, since: datetime) -> None:
        """Delete what bots said of the forgotten turn. Its words are not known if it had gone before they arrived."""
        between = [each for each in self.earlier if each.role == "assistant" and each.ts >= since]
        if meant:
            words = content_words(meant.text)
            between = [each for each in between if each.reply_to == meant.id or words & content_words(each.text)]
        else:
            moment = now(self.connection)
            between = [each for each in between if not each.reply_to and each.received_at == moment]
        with cascading(self.connection, self.tenant) as cascade:
            cascade.delete_turns([(each.channel, each.id) for each in between])

    def _forget_facts(self) -> None:
        turn, value = self.stored.turn, self.asked.value
        for key in self.asked.keys:
            forget_own_word(
                self.connection, self.tenant, self.ids, key, value, min(turn.ts, turn.received_at or turn.ts)
            )
        if value:
            own = (turn.channel, turn.id)
            forget_echoes(self.connection, self.tenant, self.ids, [value], [], turn.channel)
            forget_requests.reword(self.connection, self.tenant, own, without_value(turn.text, value))
            # A bot's reply to it may repeat the value.
            tombstones.add_for_turns(self.connection, self.tenant, "forgotten", [own])
            drop_copies(self.connection, self.tenant, [own])
            read_again(self.connection, self.tenant, [own])
