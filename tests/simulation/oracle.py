"""What people have asked for, and so what must be stored, what may be, and who may see it. It imports no product code.

Some outcomes rightly depend on how far the workers have got: whether a fact had been read when it was forgotten, or
when a turn expires. There the oracle says what may happen, and `observe` learns which did.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.simulation.chat import (
    BOT,
    CHANNELS,
    ONE_VALUED,
    PEOPLE,
    Change,
    Message,
    Statement,
    Version,
    surname,
    words_in,
)

NEVER = datetime.min.replace(tzinfo=UTC)
FOR_EVER = datetime.max.replace(tzinfo=UTC)
KEEP_TURNS = timedelta(days=1)
WAIT_FOR_EPISODE = timedelta(days=2)
_NO_READER = {"only the operator"}
PLACES = ("turns", "copies", "pairs", "derived", "refused")
"""Where a word can be stored: in a turn's text, a reader's trace or a rejection, a judge's trace, anything else that
is derived, or a record that was refused."""


@dataclass
class Channel:
    visibility: str
    decided_at: datetime = NEVER
    is_excluded: bool = False
    erased_until: datetime = NEVER


@dataclass
class Fate:
    """What has become of a message."""

    state: str = "unsent"
    """Then "stored", and perhaps "expired" or "forgotten", which leave its claims, or "gone", which leaves nothing."""
    current: Version | None = None
    texts: set[Version] = field(default_factory=set)
    """The versions whose text is kept."""
    ever_stored: set[Version] = field(default_factory=set)
    received_at: datetime = FOR_EVER
    in_force: set[Statement] = field(default_factory=set)
    """Its claims, when they were last observed."""
    is_silenced: bool = False
    """It was erased or forgotten, so a bot's reply to it is not wanted either."""
    may_go: bool = False
    was_excluded: bool = False


@dataclass
class Forgetting:
    ids: set[str]
    key: str
    value: str | None
    at: datetime
    is_own_word: bool = False
    """It covers only what they said themselves."""


@dataclass
class Ruling:
    word: str
    channels: set[str]
    claims: set[str]
    """The ids of the claims whose words its reason may quote."""
    is_untouched: bool = True
    fact: str | None = None
    """The id of the fact that it amends."""


class Oracle:
    def __init__(self, clock):
        self._clock = clock
        self.channels = {name: Channel(visibility) for name, visibility in CHANNELS.items()}
        self.fates: dict[Message, Fate] = defaultdict(Fate)
        self.person = {id_: id_ for id_ in PEOPLE}
        self.names = set()
        """Who has spoken under a name in which channel."""
        self.mentioned = set()
        self.rulings = []
        self.claims = []
        """The rows of `claims`, when they were last observed."""
        self.refused: set[Version] = set()
        """The versions that came in a record with a fault, and whose text may still be kept."""
        self.last_night = NEVER
        self._opt_outs = []
        self._erased_until = defaultdict(lambda: NEVER)
        self._known_by_name = set()
        """Those whose name was known when they were erased. Of the others, only a mention can be recognised."""
        self._untraceable = set()
        """Texts that had expired when the person whom they name was erased. Only copies with the name can be found."""
        self._forgettings = []
        self._deleted_threads = set()
        self._answered_in_order = set()

    # What people ask for.

    def deliver(self, version):
        message, fate = version.message, self.fates[version.message]
        if version.visibility not in (None, "public"):
            self.close(message.channel, version.edited_ts or message.ts)
        if self._is_erased(message.author, message.ts):
            fate.state, fate.is_silenced = "gone", True
        if fate.state != "stored":
            if not self._is_wanted(version):
                return
            fate.state, fate.received_at, fate.current = "stored", self._clock.now, version
            for said in version.statements:
                if said.question and self.is_current(said.question):
                    self._answered_in_order.add(said)
            if version.forgets:
                self._obey(version)
        elif self.channels[message.channel].is_excluded and not version.edited_ts:
            return
        fate.texts.add(version)
        fate.ever_stored.add(version)
        fate.current = max(fate.ever_stored, key=message.versions.index)
        if message.author != BOT:
            self.names.add((message.author, message.channel))
        if version.mentions and not self._is_erased(version.about, self._said_at(message)):
            self.mentioned.add((version.about, message.channel))

    def refuse(self, version):
        """Note a record with a fault, and say whether its text must be kept, as no removal can have meant it."""
        message = version.message
        if self._is_erased(message.author, message.ts) or self._is_withheld(version) or self._is_shut_out(message):
            return False
        if self.fates[message].state not in ("unsent", "stored"):
            return False
        self.refused.add(version)
        is_first = self.fates[message].state == "unsent" and not self._forgettings
        return is_first and not (version.about or message.author == BOT)

    def delete(self, message):
        self.fates[message].state = "gone"

    def delete_thread(self, channel, thread):
        self._deleted_threads.add((channel, thread))
        self._delete_where(lambda message: (message.channel, message.thread) == (channel, thread))

    def close(self, name, at):
        channel = self.channels[name]
        channel.visibility = "dm" if channel.visibility == "dm" else "private"
        channel.decided_at = max(channel.decided_at, at)

    def open(self, name, at, *, by_admin=False):
        channel = self.channels[name]
        if channel.visibility != "dm" and (by_admin or at > channel.decided_at):
            channel.visibility, channel.decided_at = "public", at

    def exclude(self, name, is_excluded):
        self.channels[name].is_excluded = is_excluded
        for message, fate in self.fates.items():
            fate.was_excluded |= is_excluded and message.channel == name and fate.state == "stored"

    def erase_channel(self, name):
        self.channels[name].erased_until = self._clock.now
        self._delete_where(lambda message: message.channel == name)
        self.names = {each for each in self.names if each[1] != name}
        self.mentioned = {each for each in self.mentioned if each[1] != name}

    def erase_tenant(self):
        """Lose everything but what was asked to be kept out."""
        for name, channel in self.channels.items():
            self.erase_channel(name)
            channel.visibility, channel.is_excluded = CHANNELS[name], False
        self.person, self.rulings = {id_: id_ for id_ in PEOPLE}, []

    def erase(self, person, *, for_ever):
        ids = self.ids_of(person)
        self._drop_refused(lambda each: each.about in ids and (each.mentions or self.is_named(each.about)))
        self._drop_refused(lambda each: self._quotes_stored_text(each) and each.quotes.message.author in ids)
        values = {row["value"] for row in self.claims if row["given_subject"] in ids}
        for message, fate in self._stored():
            if self._echoed_person(message) in ids:
                fate.may_go = True
                if self._quotes_stored_text(fate.current) or (fate.current.recites and fate.current.words & values):
                    fate.state = "gone"
        for message, fate in self._stored():
            fate.is_silenced |= message.author in ids
        self._delete_where(lambda message: message.author in ids)
        claimed = {row["turn_id"] for row in self.claims if row["given_subject"] in ids}
        for message, fate in self.fates.items():
            if message.id not in claimed:
                expired = fate.ever_stored - fate.texts
                self._untraceable |= {each for each in expired if each.about in ids and not self._is_withheld(each)}
        self._known_by_name |= {id_ for id_ in ids if self.is_named(id_)}
        self.names = {each for each in self.names if each[0] not in ids}
        self.mentioned = {each for each in self.mentioned if each[0] not in ids}
        self._opt_outs += [ids] * for_ever
        for id_ in ids:
            self._erased_until[id_], self.person[id_] = self._clock.now, id_

    def opt_in(self, person):
        """Record the person again, under all the ids with which they opted out."""
        for ids in [ids for ids in self._opt_outs if person in ids]:
            self._opt_outs.remove(ids)
            self._erased_until.update(dict.fromkeys(ids, self._clock.now))

    def forget(self, person, key, value):
        ids = self.ids_of(person)
        in_slot = [row for row in self.claims if row["given_subject"] in ids and row["key"] == key]
        found = [row for row in in_slot if value in (row["value"], row["target"])]
        if value is None or (found and key in ONE_VALUED):
            value, found = None, in_slot
        self._forgettings.append(Forgetting(ids, key, value, self._clock.now))
        self._forget_refused(ids, {value})
        self._forget_claims(ids, found)

    def _obey(self, request):
        asking, ids = request.message, self.ids_of(request.message.author)
        if request.forgets == "that":
            meant = asking.parent
            words = {word for version in meant.versions for word in version.words}
            for message, fate in self._stored():
                is_echo = self._echoed_person(message) in ids or bool(words & fate.current.words)
                fate.may_go |= message.author == BOT and is_echo
                if self._quotes_stored_text(fate.current) and fate.current.quotes.message is meant:
                    fate.state = "gone"
            self._drop_refused(lambda each: each.quotes and each.quotes.message is meant)
            self.fates[meant].state, self.fates[meant].is_silenced = "gone", True
            return
        at = self._said_at(asking)
        self._forgettings.append(Forgetting(ids, request.forgets, None, at, is_own_word=True))
        said_by_then = {message.id for message in self.fates if message.author in ids and self._said_at(message) <= at}
        in_slot = [row for row in self.claims if row["given_subject"] in ids and row["key"] == request.forgets]
        self._forget_claims(ids, [row for row in in_slot if not row["relation"] and row["turn_id"] in said_by_then])

    def _forget_refused(self, ids, values):
        """Nobody reads a refused record, so it can be known only by a value that was named or had been claimed."""
        for version in list(self.refused):
            is_theirs = version.message.author in ids or (version.mentions and version.about in ids)
            if is_theirs and version.words & values:
                self.refused.remove(version)

    def _drop_refused(self, is_meant):
        self.refused = {version for version in self.refused if not is_meant(version)}

    def _forget_claims(self, ids, found):
        self._forget_refused(ids, {row["value"] for row in found})
        for _, fate in self._stored():
            recited = fate.current.recites
            if recited and any(row["value"] == recited.value for row in found):
                fate.state = "forgotten"
        for message in list(self.fates):
            if any(row["turn_id"] == message.id for row in found):
                self._forget_text(message, with_echoes=message.author in ids)

    def merge(self, person, other):
        self.person |= dict.fromkeys(self.ids_of(other), self.person[person])

    def split(self, id_):
        self.person[id_] = id_

    def set_value(self, version):
        """Note a value that an analyst has set, as a message that has a claim and no text."""
        self.fates[version.message] = Fate("forgotten", version, set(), {version}, self._clock.now)

    def observe(self, turns, claims, *, may_expire):
        """Learn which claims have been read, and which of the turns that were free to go have gone."""
        left = {row["id"] for row in claims}
        for ruling in self.rulings:
            ruling.is_untouched &= all(row["id"] in left for row in self.claims)
        self.rulings = [ruling for ruling in self.rulings if ruling.claims <= left]
        self.claims = claims
        for message, fate in self._stored():
            if message.id in turns or fate.state != "stored":
                continue
            if may_expire and self._may_expire(message):
                fate.state, fate.texts = "expired", set()
            elif self._may_be_forgotten(message):
                # It was read in this step, so it has the other claims of its latest text.
                fate.in_force = set() if fate.was_excluded else set(fate.current.statements)
                self._forget_text(message, with_echoes=True)

    def note_claims(self, in_force):
        for fate in self.fates.values():
            fate.in_force = {said for version in fate.ever_stored for said in version.statements} & in_force

    # What follows from it.

    def ids_of(self, person):
        return {id_ for id_ in PEOPLE if self.person[id_] == self.person[person]}

    def is_named(self, person):
        return any(id_ == person for id_, _ in self.names | self.mentioned)

    def is_opted_out(self, person):
        return any(person in ids for ids in self._opt_outs)

    def is_current(self, version):
        fate = self.fates[version.message]
        return fate.state == "stored" and fate.current is version

    def is_public(self, channel):
        return self.channels[channel].visibility == "public"

    def seen_from(self, *channels):
        """List the channels that a reader may see who speaks in these."""
        return {name for name in CHANNELS if name in channels or self.is_public(name)}

    def texts(self):
        """Map the id of each turn that must be stored to its text."""
        return {message.id: fate.current.text for message, fate in self._stored()}

    def permitted_words(self):
        """Map each place to the words that may be there, each with the sets of channels that entitle a reader to it."""
        permitted = {place: defaultdict(list) for place in PLACES}

        def permit(words, channels, *places):
            for place in places:
                for word in words:
                    permitted[place][word].append(channels)

        for message, fate in list(self.fates.items()):
            for version in fate.ever_stored if fate.state != "gone" else ():
                here, is_kept = {message.channel}, fate.state == "stored" and version in fate.texts
                if is_kept:
                    permit(version.words, here, "turns")
                if fate.state != "forgotten" and not self._is_withheld(version):
                    permit(version.words, here, "derived", *["copies"] * is_kept)
                    # The judge is shown a claim's quote, which outlives its turn.
                    permit(version.words, here, *["pairs"] * (is_kept or bool(version.statements)))
                if fate.state != "forgotten" and version in self._untraceable:
                    permit(version.words, here, "derived", *["pairs"] * bool(version.statements))
                values = [said.value for said in version.statements if self.may_claim(said, version)]
                permit(values, here, "derived", "pairs")
        for version in self.refused:
            if self.fates[version.message].state not in ("gone", "forgotten"):
                permit(words_in(version.record()), _NO_READER, "refused")
        for person, channel in self.names:
            permit([surname(person, channel)], {channel}, *PLACES[:-1])
        for ruling in self.rulings:
            permit([ruling.word], ruling.channels, "derived")
        return permitted

    def statements(self):
        """Yield all that was ever stored as said, each with its version."""
        for fate in list(self.fates.values()):
            for version in sorted(fate.ever_stored, key=lambda version: version.message.versions.index(version)):
                yield from ((said, version) for said in version.statements)

    def may_claim(self, said, version):
        """Say whether a statement may be on record as a claim, even a retired one."""
        message = version.message
        return not (
            self.fates[message].state == "gone"
            or (said.question and self.fates[said.question.message].state == "gone")
            or self._is_erased(said.subject, self._said_at(message))
            or self._is_forgotten(said, message)
        )

    def changes_behind(self, verdict):
        """List the versions that call for a stored verdict, among the turns that it names as its sources."""
        ids = {source.get("id") for source in verdict["source_turns"]}
        return [
            version
            for message, fate in self.fates.items()
            if message.id in ids and (message.author, message.ts) == (verdict["author"], verdict["said_at"])
            for version in fate.ever_stored
            if version.change == Change(verdict["value"], verdict["relation"])
        ]

    def may_be_in_force(self, said, version, *, is_drained):
        fate = self.fates[version.message]
        if self.channels[version.message.channel].is_excluded and fate.state == "stored" and not fate.in_force:
            return False
        if is_drained and fate.state == "stored":
            return version is fate.current and (not said.question or self._is_latest(said.question))
        return True

    def must_claim(self, said, version, *, is_drained):
        fate = self.fates[version.message]
        if not self.may_claim(said, version) or version.message.author not in PEOPLE:
            return False
        if said.stands_alone and said in fate.in_force and (version is fate.current or fate.state != "stored"):
            return True
        if fate.was_excluded or version is not fate.current or said.by_name:
            return False
        if said.question and not (said in self._answered_in_order and self.is_current(said.question)):
            return False
        # A turn expires only once it has been read.
        return (is_drained and fate.state == "stored") or (fate.state == "expired" and said.stands_alone)

    def overdue(self):
        """List the stored turns that state a forgotten fact. Once they have been read, there should be none."""
        return [
            version.message.id
            for said, version in self.statements()
            if self.is_current(version) and not self.fates[version.message].was_excluded
            if self._is_forgotten(said, version.message) and not (said.question or said.by_name)
            if not self._is_erased(said.subject, self._said_at(version.message))
        ]

    def _stored(self):
        return [(message, fate) for message, fate in self.fates.items() if fate.state == "stored"]

    def _delete_where(self, is_meant):
        self._drop_refused(lambda each: is_meant(each.message))
        for message, fate in self.fates.items():
            if fate.state != "unsent" and is_meant(message):
                fate.state = "gone"

    def _is_wanted(self, version):
        message, fate = version.message, self.fates[version.message]
        is_new_edit = fate.state == "expired" and message.versions.index(version) > message.versions.index(fate.current)
        return (fate.state == "unsent" or is_new_edit) and not self._is_shut_out(message)

    def _is_shut_out(self, message):
        channel = self.channels[message.channel]
        return (
            channel.is_excluded
            or message.ts <= channel.erased_until
            or (message.channel, message.thread) in self._deleted_threads
            or (message.author == BOT and message.parent and self.fates[message.parent].is_silenced)
        )

    def _said_at(self, message):
        return min(message.ts, self.fates[message].received_at)

    def _is_erased(self, person, at):
        return self.is_opted_out(person) or at <= self._erased_until[person]

    def _is_withheld(self, version):
        is_recognised = version.mentions or version.about in self._known_by_name
        return is_recognised and self._is_erased(version.about, self._said_at(version.message))

    def _is_latest(self, version):
        return self.fates[version.message].current is version

    def _forgettings_of(self, said, message):
        return [
            each
            for each in self._forgettings
            if said.subject in each.ids and said.key == each.key and self._said_at(message) <= each.at
            if message.author in each.ids or not each.is_own_word
        ]

    def _is_forgotten(self, said, message):
        return any(each.value in (None, said.value) for each in self._forgettings_of(said, message))

    def _may_be_forgotten(self, message):
        fate, echoed = self.fates[message], self._echoed_person(message)
        return (
            fate.may_go
            or any(echoed in each.ids for each in self._forgettings)
            # A correction states its target too, and which that is depends on what the model is shown.
            or any(
                self._is_forgotten(said, message) or (said.op == "correct" and self._forgettings_of(said, message))
                for said in fate.current.statements
            )
        )

    def _may_expire(self, message):
        received_at, now = self.fates[message].received_at, self._clock.now
        has_had_its_chance = received_at <= self.last_night or received_at <= now - WAIT_FOR_EPISODE
        return message.ts <= now - KEEP_TURNS and has_had_its_chance

    def _forget_text(self, message, *, with_echoes):
        self._drop_refused(lambda each: each.quotes and each.quotes.message is message)
        for _, fate in self._stored() if with_echoes else ():
            if self._quotes_stored_text(fate.current) and fate.current.quotes.message is message:
                fate.state = "forgotten"
        self.fates[message].state, self.fates[message].is_silenced = "forgotten", True

    def _quotes_stored_text(self, version):
        return bool(version.quotes) and self.is_current(version.quotes)

    def _echoed_person(self, message):
        version = message.versions[0]
        return version.quotes.message.author if version.quotes else version.recites and version.recites.subject
