"""The simulated chat: its people and channels, and messages in which every version has a word of its own."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256

PEOPLE = ("ana", "bob", "cleo")
BOT = "bot"
CHANNELS = {"general": "public", "random": "public", "team": "private", "dm": "dm"}
"""Each with its visibility at the start."""
VERBS = {"lives_in": "inhabit", "uses": "use"}
ONE_VALUED = {"lives_in"}
CHANGES = {"quit": "ended", "swapped": "replaced", "misstated": "mistake", "doubted": "unsure"}
"""The verbs of a change of mind, each with the verdict that it calls for."""
PADDING = "-" * 600 + " "
"""It makes a conversation long enough to be summarized by the model."""

_WORD = re.compile(r"zq[b-w]{5}x")
_LETTERS = "bcdfghjklmnprtvw"


def word(number):
    """Spell a word that occurs nowhere else, and that no stemmer changes."""
    digits = f"{number:03x}{sha256(str(number).encode()).hexdigest()[:2]}"
    return f"zq{''.join(_LETTERS[int(digit, 16)] for digit in digits)}x"


def words_in(shown):
    return set(_WORD.findall(str(shown)))


def other_words(value):
    """Return what a change of mind calls a value. It shares no word with it, and does not give it away."""
    return f"thing{sha256(value.encode()).hexdigest()[:8]}"


def first_name(person):
    return person.capitalize()


def surname(person, channel):
    """Return the word in a person's name, which differs by channel."""
    return word(0xF00 + PEOPLE.index(person) * len(CHANNELS) + list(CHANNELS).index(channel))


def full_name(person, channel):
    return f"{first_name(person)} {surname(person, channel)}"


@dataclass(eq=False)
class Statement:
    """A claim that a careful reader would take from a text."""

    subject: str
    key: str
    value: str
    op: str = "assert"
    question: "Version | None" = None
    """The question that has its value, if it is a short answer."""
    by_name: bool = False
    """Its subject is named but not mentioned, so it counts only if the name is known when it is read."""

    @property
    def stands_alone(self):
        return not (self.question or self.by_name or self.op == "correct")


@dataclass(frozen=True)
class Change:
    """The verdict that a text calls for against earlier claims of a value."""

    value: str
    relation: str


@dataclass(eq=False)
class Version:
    """A message's text as it was first written, or after an edit."""

    text: str
    statements: list[Statement] = field(default_factory=list)
    about: str | None = None
    """Another person whom it names."""
    mentions: bool = False
    asks: tuple[str, str, str] | None = None
    """The person, key and value of a question."""
    quotes: "Version | None" = None
    recites: Statement | None = None
    change: Change | None = None
    forgets: str | None = None
    """What it asks the bot to forget: a key, or "that" for the message that it replies to."""
    edited_ts: datetime | None = None
    visibility: str | None = None
    message: "Message" = None

    def __post_init__(self):
        self.words = words_in(self.text)

    def record(self):
        message = self.message
        return {
            "id": message.id,
            "channel": message.channel,
            "author": message.author,
            "author_name": "Bot" if message.author == BOT else full_name(message.author, message.channel),
            "role": "assistant" if message.author == BOT else "user",
            "ts": message.ts.isoformat(),
            "text": self.text,
            "thread": message.thread,
            "reply_to": message.parent and message.parent.id,
            "mentions": {self.about: first_name(self.about)} if self.mentions else None,
            "edited_ts": self.edited_ts and self.edited_ts.isoformat(),
            "visibility": self.visibility,
        }

    def __repr__(self):
        shown = {name: value for name, value in self.record().items() if value and name not in ("role", "author_name")}
        return " ".join(f"{name}={value}" for name, value in shown.items()).replace(PADDING, "(long) ")


@dataclass(eq=False)
class Message:
    id: str
    channel: str
    author: str
    ts: datetime
    thread: str | None = None
    parent: "Message | None" = None
    is_dated_ahead: bool = False
    versions: list[Version] = field(default_factory=list, repr=False)

    def add(self, version):
        version.message = self
        self.versions.append(version)
        return version


class Chat:
    """All that was written on the platform, whether or not Factfold has been sent it."""

    def __init__(self):
        self.messages = []
        self.delayed = []
        self._words = 0
        self._values = {}
        self._last_keys = {}

    def new_word(self):
        self._words += 1
        return word(self._words)

    def new_message(self, channel, author, ts, **more):
        self.messages.append(Message(str(len(self.messages) + 1), channel, author, ts, **more))
        return self.messages[-1]

    def versions(self):
        return [version for message in self.messages for version in message.versions]

    def value(self, dice, subject, key):
        """Choose a new value, or one that was said of this subject before."""
        said = self._values.setdefault((subject, key), [])
        if not said or dice.random() < 0.65:
            said.append(self.new_word())
            return said[-1]
        return dice.choice(said)

    def line(self, dice, author):
        """Write what a person might say, in the phrases that `model.py` reads."""
        other = dice.choice([person for person in PEOPLE if person != author])
        mark, kind = self.new_word(), dice.choices(list(_KINDS), _KINDS.values())[0]
        key = "uses" if kind in ("retraction", "two") else dice.choice(list(VERBS))
        if kind == "correction":
            key = self._last_keys.get(author, key)
        elif "hearsay" not in kind:
            self._last_keys[author] = key
        verb, name = VERBS[key], first_name(other)
        value = self.value(dice, other if "hearsay" in kind else author, key)
        own, told = Statement(author, key, value), Statement(other, key, value, by_name=kind == "hearsay by name")
        match kind:
            case "own":
                line = Version(f"{mark} I {verb} {value}", [own])
            case "two":
                home = Statement(author, "lives_in", self.value(dice, author, "lives_in"))
                line = Version(f"{mark} I use {value}. I inhabit {home.value}", [own, home])
            case "correction":
                line = Version(f"{mark} sorry, I {verb} {value}", [Statement(author, key, value, "correct")])
            case "retraction":
                line = Version(f"{mark} I dropped {value}", [Statement(author, key, value, "retract")])
            case "refused":
                line = Version(f"{mark} I might {verb} {value}")
            case "hearsay":
                line = Version(f"{mark} @{name} {verb}s {value}", [told], other, mentions=True)
            case "hearsay by name":
                line = Version(f"{mark} {name} {verb}s {value}", [told], other)
            case "hearsay and own":
                mine = Statement(author, "uses", self.value(dice, author, "uses"))
                line = Version(f"{mark} @{name} {verb}s {value}. I use {mine.value}", [told, mine], other, True)
            case "refused hearsay":
                line = Version(f"{mark} {name} might {verb} {value}", about=other)
            case _:
                line = Version(f"{mark} happened")
        # In front, since a recalled turn is shown by its end.
        line.text = PADDING * (dice.random() < 0.3) + line.text
        return line

    def change_of_mind(self, dice, author, said):
        """Write that a statement no longer holds, in other words. From anyone but its subject, that is hearsay."""
        verb = dice.choice(list(CHANGES))
        change, phrase = Change(said.value, CHANGES[verb]), f"{verb} the {other_words(said.value)}"
        mark = PADDING * (dice.random() < 0.1) + self.new_word()
        if author != said.subject:
            text = f"{mark} @{first_name(said.subject)} {phrase}"
            return Version(text, about=said.subject, mentions=True, change=change)
        if dice.random() < 0.3:
            new = Statement(author, "uses", self.value(dice, author, "uses"))
            return Version(f"{mark} I {phrase}. I use {new.value}", [new], change=change)
        return Version(f"{mark} I {phrase}", change=change)

    def question(self, dice, to):
        key = dice.choice(list(VERBS))
        value = self.value(dice, to, key)
        return Version(f"{self.new_word()} you {VERBS[key]} {value}?", asks=(to, key, value))

    def answer(self, question):
        return Version(f"yes {self.new_word()}", [Statement(*question.asks, question=question)])

    def request(self, what):
        """Write a request to forget. It has no word of its own, since a request is the whole of its message."""
        return Version(f"{BOT}, forget {'that' if what == 'that' else 'where I live'}", forgets=what)

    def idle_forget(self, dice, author):
        other = first_name(dice.choice([person for person in PEOPLE if person != author]))
        texts = [f"{other}, forget that", f"{other}, forget where I live", "I always forget where I live", "forget it"]
        return Version(dice.choice(texts))

    def quotation(self, quoted):
        return Version(f"{self.new_word()} noted: {quoted.text.removeprefix(PADDING)}", quotes=quoted)

    def repetition(self, said):
        again = Statement(said.subject, said.key, said.value)
        return Version(f"{self.new_word()} I {VERBS[said.key]} {said.value}", [again])

    def recital(self, said):
        text = f"{self.new_word()} @{first_name(said.subject)} remember {said.value}"
        return Version(text, about=said.subject, mentions=True, recites=said)


_KINDS = {
    "own": 8,
    "two": 2,
    "correction": 5,
    "retraction": 1,
    "refused": 1,
    "hearsay": 2,
    "hearsay by name": 1,
    "hearsay and own": 1,
    "refused hearsay": 1,
    "nothing": 1,
}
