"""Take a question apart: its topic, and the people and the time that it names."""

import re
from dataclasses import dataclass
from datetime import datetime

from pipeline.read.search.periods import AskedTime, time_named
from pipeline.text.remarks import PLAIN_WORDS
from pipeline.text.words import holds_name
from storage import merges, people
from storage.passages import SearchFilter
from storage.reading import Reader

MOST_PEOPLE = 8
MOST_TERMS = 24

# These words ask, and say nothing of what is asked about.
_ASKING = re.compile(
    r"\b(?:(?:tell|remind|show|give|catch|fill) (?:me|us)(?: up| in)?|(?:go(?:ing|es)?|went) on|up to|kinds? of"
    r"|knows?|remember|recall|tell|told|says?|said|ask(?:ed)?|mention(?:s|ed)?|talk(?:s|ed|ing)?|discuss(?:es|ed)?"
    r"|(?<=what['’]s )new|(?<=what is )new|(?<=did [iI] )miss|recap|summar(?:y|i[sz]e)"
    r"|happen(?:s|ed|ing)?|(?:any|some|every)(?:one|body|thing)|please|thanks|hey|hi|hello|could|would)\b",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"\b(?:i|me|my|mine|myself)\b", re.IGNORECASE)
_LATEST = re.compile(r"\b(?:(?:the|our|my|['’]s) (?:next|last)|latest|upcoming|most recent(?:ly)?)\b", re.IGNORECASE)
_PAST = re.compile(
    r"\b(?:(?:when|where|why) (?:did|was|were)|used to|before|previous(?:ly)?|former(?:ly)?|ever)\b", re.I
)
_OPEN = re.compile(r"\b(?:still open|open (?:questions?|points?|items?)|unanswered(?: questions?)?)\b", re.IGNORECASE)
_OTHERS = re.compile(r"\b(?:whom?|whose|(?:any|some|every)(?:one|body)|else|others?|people|we|us|our)\b", re.IGNORECASE)
_NOUN = re.compile(r"\b(?:[Tt]he|[Aa]n?|[Mm]y|[Oo]ur|[Yy]our) +[a-z]\w*")
_CAPITALIZED = re.compile(r"(?<=[\w,] )[A-Z]\w|\b[A-Z]{2}")
_MENTION = re.compile(r"(?<!\w)@[\w.-]+[,:]?")
# A term that vectors cannot tell from its like: OPS-1207, #4521, C#, or a word in another script than Latin.
_EXACT = re.compile(r"[a-z#.].*[\d+#_].*|\.[a-z]+|[^\0-\u024f]+")


@dataclass(frozen=True, kw_only=True)
class Question:
    text: str
    """The question to embed. It has no time phrase, and "I" for each name, which would outweigh the topic."""
    terms: list[str]
    """The stems that say what it is about."""
    names: list[str]
    """The stems of the names in it."""
    people: list[str]
    """Each id of the people whom it is about."""
    time: AskedTime | None
    is_broad: bool
    """Whether it has no topic, but only people or a time: "what happened yesterday?"."""
    wants_latest: bool
    """Whether it asks for the next or the last of something, so that what was said of earlier ones misleads."""
    wants_past: bool
    """Whether it asks how things were, so that what has since changed is an answer."""
    wants_others: bool
    """Whether it may be about others than its `people`: "who lives near me?"."""
    wants_open: bool
    """Whether it asks which questions are still open."""
    has_proper_name: bool
    """Whether it names something besides members, such as a product or a place."""

    @property
    def exact_terms(self) -> list[str]:
        return [term for term in self.terms if _EXACT.fullmatch(term)]


def understood(scope: SearchFilter, text: str, now: datetime, speaker: str | None, *, is_topic: bool) -> Question:
    """Read a question that is asked at `now`, in the asker's zone. A topic names no member: "Ruby"."""
    reader, time = scope.reader, time_named(text, now)
    text = time.rest if time else text
    named = {} if is_topic else _people_named(reader, text)
    is_about_speaker = speaker and _FIRST_PERSON.search(_ASKING.sub(" ", text))
    ids = [*named, *(merges.ids_of(reader.connection, reader.tenant, speaker) if speaker and is_about_speaker else ())]
    if named:
        spelled = "|".join(map(re.escape, sorted(named.values(), key=len, reverse=True)))
        text = re.sub(rf"(?i)@?\b(?:{spelled})\b(['’]s)?", lambda each: "my" if each[1] else "I", text)
    # A mention of no member is a call to the bot.
    text = _MENTION.sub("", text).strip() or text
    names = scope.terms(" ".join(named.values())) if named else []
    terms = [
        term for term in scope.terms(_ASKING.sub(" ", _LATEST.sub(" ", _OPEN.sub(" ", text)))) if term not in names
    ]
    is_broad = not terms and bool(ids or time or scope.since or _OPEN.search(text))
    terms = terms if terms or is_broad else scope.terms(text)
    return Question(
        text=text,
        terms=sorted(terms, key=len, reverse=True)[:MOST_TERMS],
        names=names,
        people=ids,
        time=time,
        is_broad=is_broad,
        wants_latest=bool(_LATEST.search(text)),
        wants_past=bool(_PAST.search(text) or (time and time.period.end < now)),
        wants_others=not ids or bool(_OTHERS.search(text)),
        wants_open=bool(_OPEN.search(text)),
        has_proper_name=bool(_CAPITALIZED.search(text)),
    )


def _people_named(reader: Reader, question: str) -> dict[str, str]:
    """Find the people whom a question names: each of their ids, with the name that the question uses."""
    # Many first names are words too: "will", "the bill".
    words = {
        word.lower()
        for word in re.findall(r"\w+", _NOUN.sub(" ", question))
        if word.lower() not in PLAIN_WORDS
        or re.search(rf"(?:@|[\w,] +){word.title()}\b|\b{word.title()} [A-Z]\w", question)
    }
    scope = (reader.connection, reader.tenant, reader.audience)
    called = people.going_by(*scope, words) | people.called(*scope, words)
    in_full = {id_: name for id_, name in called.items() if holds_name(question, name)}
    first_names = {name.split()[0] for name in in_full.values()}
    named = in_full | {id_: name.split()[0] for id_, name in called.items() if name.split()[0] not in first_names}
    return {
        id_: name
        for person, name in list(named.items())[:MOST_PEOPLE]
        for id_ in merges.ids_of(reader.connection, reader.tenant, person)
    }
