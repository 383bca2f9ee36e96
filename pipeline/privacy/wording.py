"""Recognise a request to forget. It must be the whole of a turn, so a remark, a quote or a negation is never one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from conflict.catalogue import key_name

LONGEST_REQUEST = 200
ANY_BOT = ("bot", "assistant", "factfold")
"""What any bot may be called."""
BLANK = "[forgotten]"

_QUESTIONS = {
    r"where i (?:live|am living)": ("lives_in",),
    r"where i work|who i work for": ("employer",),
    r"where i(?:'m| am| come) from|where i (?:was born|grew up)": ("hometown",),
    r"how old i am": ("age", "birthday"),
    r"when i was born|when my birthday is": ("birthday",),
    r"what i do for (?:a living|work)": ("job_title",),
    r"what i(?:'m| am) allergic to": ("allergy",),
}
_VERBS = {
    r" live (?:in|at)": "lives_in",
    r" work (?:at|for)": "employer",
    r"(?:'m| am) from": "hometown",
    r"(?:'m| am) allergic to": "allergy",
    r" (?:like|love)": "likes",
    r" (?:dislike|hate)": "dislikes",
    r" speak": "speaks",
    r" use": "uses",
}
_ALSO_MEANS = {"address": "lives_in", "home_address": "lives_in"}

_SOFTENER = r"(?:hey|hi|oh|ok|okay|actually|sorry|oops|wait|no|and|also|now|please|pls|just)"
_THANKS = r"(?:please|pls|thanks|thank you)"
_MENTION = "\ue000"
_CALLED = rf"{_MENTION}|@[\w.-]*\w|{'|'.join(ANY_BOT)}"
_REQUEST = re.compile(
    rf"(?:{_SOFTENER}[,.!]? )*(?:(?P<first>{_CALLED}|\w+(?=,))(?:,|(?<={_MENTION}):)? )?(?:{_SOFTENER},? )*"
    rf"(?P<asks>(?:can|could|would|will) you )?(?:(?:please|just) )*forget (?P<what>.+?)"
    rf"(?:[,.!?]? {_THANKS})?(?:,? (?P<last>{_CALLED}|(?<=, )\w+))?(?:,? {_THANKS})?(?(asks)[?.!]*|[.!]*)",
    re.IGNORECASE,
)
_LAST_TURN = re.compile(
    r"that|(?:that )?i (?:just |ever )?(?:said|told you|mentioned) that|what i just (?:said|wrote|told you)"
    r"|what i (?:said|wrote|told you)|my (?:last|previous) message",
    re.IGNORECASE,
)
# Words that begin a clause or a condition: "forget that I live in Lisbon for a moment" asks for something else.
_WORD = (
    r"(?!(?:and|but|or|so|for|if|when|while|because|then|i|you|it|now|today|here|this|that|lol|again|all"
    r"|sometimes|often)\b)\w[\w'+#-]*"
)
_PHRASE = rf"({_WORD}(?: {_WORD}){{0,3}}|{re.escape(BLANK)})"
_MY = re.compile(rf"my {_PHRASE}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Request:
    keys: tuple[str, ...] = ()
    """What to forget. With none, it is the speaker's last turn."""
    value: str | None = None
    is_unmistakable: bool = False
    """Whether people hardly say it to each other, as they do "forget that" and "forget my diet"."""
    called: str | None = None
    """The name of whoever it addresses."""


def request_in(text: str, mentions: Mapping[str, str] | None = None) -> Request | None:
    if len(text) > LONGEST_REQUEST or "forget" not in text.lower() or "\n" in text.strip():
        return None
    text, mentioned = " ".join(text.replace("’", "'").split()), None
    for name in (mentions or {}).values():
        # A name may have spaces.
        if mentioned is None and f"@{name}" in text:
            text, mentioned = text.replace(f"@{name}", _MENTION, 1), name
    found = _REQUEST.fullmatch(text)
    if found is None or (found["first"] and found["last"]):
        return None
    called = found["first"] or found["last"]
    return _request(found["what"], mentioned if called == _MENTION else called and called.removeprefix("@"))


def _request(what: str, called: str | None) -> Request | None:
    if _LAST_TURN.fullmatch(what):
        return Request(called=called)
    for question, keys in _QUESTIONS.items():
        if re.fullmatch(question, what, re.IGNORECASE):
            return Request(keys, is_unmistakable=True, called=called)
    for verb, key in _VERBS.items():
        if stated := re.fullmatch(rf"(?:that )?i{verb} {_PHRASE}", what, re.IGNORECASE):
            return Request((key,), stated[1], called=called)
    if named := _MY.fullmatch(what):
        key = key_name(named[1])
        return Request((key, _ALSO_MEANS[key]) if key in _ALSO_MEANS else (key,), called=called)
    return None


def without_value(text: str, value: str) -> str:
    """Blank the value in a request, where a search would find it again."""
    pattern = r"\s+".join(re.escape(word).replace("'", "['’]") for word in value.split())
    *_, last = re.finditer(rf"(?<!\w){pattern}(?!\w)", text)
    return text[: last.start()] + BLANK + text[last.end() :]
