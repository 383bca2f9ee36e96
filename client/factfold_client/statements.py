"""Find the key and the value in what a member types after `/remember`."""

import re

NOTE = "note"

_OPENINGS = {
    r"i live in": "lives_in",
    r"i work (?:at|for)": "employer",
    r"i work as an?": "job_title",
    r"i(?:'m| am) from": "hometown",
    r"i(?:'m| am) allergic to": "allergy",
    r"i (?:like|love)": "likes",
    r"i (?:dislike|hate)": "dislikes",
    r"i speak": "speaks",
    r"i use": "uses",
    r"call me": "name",
}
# Anything longer, or with a condition or a second clause, is kept whole.
_WORD = r"(?!(?:and|but|or|not|no|with|when|if|since|until|at|on|in|for|to|now|it|that)\b)[^\s,;]+?"
_VALUE = rf"(?P<value>{_WORD}(?: {_WORD}){{0,3}})[.!]?"
_MY = re.compile(rf"my (?P<key>\w+(?: \w+)?) (?:is|are) {_VALUE}", re.IGNORECASE)
_STARTS_A_SENTENCE = re.compile(
    r"(?:i|im|my|me|we|our|you|your|he|his|she|her|they|their|it|its|the|a|an|this|that|these|those|there|to|on|in|at"
    r"|if|when|please|always|never|do|don|dont|call)\b(?![-_])|\w+ (?:is|are|was|were|has|have|will)\b",
    re.IGNORECASE,
)


def key_and_value(first: str, rest: str | None) -> tuple[str, str] | None:
    """Take `first` as the key, unless it begins a sentence. A sentence that fits no key is a note."""
    text = " ".join(f"{first} {rest or ''}".split())
    if " " not in text:
        return None
    if rest and not _STARTS_A_SENTENCE.match(text):
        return first, rest
    sentence = re.sub(r"(?i)^that (?=(?:i|my)\b)", "", text.replace("’", "'"))
    for opening, key in _OPENINGS.items():
        if found := re.fullmatch(f"{opening} {_VALUE}", sentence, re.IGNORECASE):
            return key, found["value"]
    if found := _MY.fullmatch(sentence):
        return found["key"].lower().replace(" ", "_"), found["value"]
    return NOTE, text
