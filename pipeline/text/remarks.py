"""Cut a message into sentences that can be quoted, and tell by English cues which of them need what came before."""

import re
from functools import lru_cache
from importlib.resources import files

from pipeline.text.cleaning import one_line
from pipeline.text.sentences import sentences
from pipeline.text.words import UNSPACED, words

PLAIN_WORDS = frozenset((files("pipeline.text") / "plain_words.txt").read_text(encoding="utf-8").split())
READ_CHARACTERS = 8000
SENTENCE_CHARACTERS = 500
QUOTED_CHARACTERS, CODE_CHARACTERS = 240, 700
WORDS_OF_A_TOPIC, WORDS_OF_A_PARAGRAPH = 3, 10

_CODE = re.compile(r"```(.*?)(?:```|\Z)", re.DOTALL)
_BLOCK_QUOTE = re.compile(r"(^[ \t]*>>>(?s:.*)|(?:^[ \t]*>.*\n?)+)", re.MULTILINE)
_EMOJI = re.compile(r"(?<![\w:])(?::(?:[a-z][a-z0-9_+-]*|[+-]1|100):)+(?![\w:])")
_LINK_AS_ITS_LABEL = re.compile(r"(?<!\S)(?:https?://)?([\w-]+\.[\w.-]+)\S* \((https?://(?:www\.)?\1\S*)\)")
_CHANNEL_ID = re.compile(r"#[CG](?=[A-Z]*\d)[A-Z\d]{8,}\b")
_LONG_QUERY = re.compile(r"(https?://[^\s?]+)\?[^\s)]{60,}")
_ATTACHED = re.compile(r"https?://\S+|\[file: [^]]*\]")
_MENTION = re.compile(r"(?<!\w)@[\w.-]+(?: [A-Z][\w-]+)?(?: ?\([^()]{1,60}\))?")
_LAUGH = re.compile(r"a?(?:h[aei]|ja|lo)+[hl]?|k+|w+|[哈ㅋㅎ]+")
_STRETCHED = re.compile(r"([^\W\d])\1{2,}")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|(?<!s)s|e)$")
_ABBREVIATED = re.compile(r"(?:\b(?:e\.g|i\.e|vs|cf|approx|mrs?|ms|dr|prof|st|[ap]\.m|\w)|\.\.|^\d+)\.$", re.IGNORECASE)
_BRACKETS = (("(", ")"), ("[", "]"))
_GREETING = re.compile(r"^(?:\W|(?:hi|hey|hello|all|everyone|folks|team|good morning)\b)+", re.IGNORECASE)
_REPLYING = re.compile(
    r"(?:y(?:es|eah?|ep|up)|no(?:pe)?(?! \w)|nah|ok(?:ay)?|sure|right|exactly|agreed?|true|same|me too|o+h|a+h|hm+|wow"
    r"|thanks?|thx|cool|great|nice|awesome|perfect|good (?:point|idea|call|catch|to know)|sounds|looks|seems|done|sorry"
    r"|also|and|but|or|so|then|though|because|otherwise|plus|actually|well|maybe|probably|still|another|not|nor|e\.g"
    r"|that|it|they|he|she|these|those|this(?! (?:morning|afternoon|evening|week|month|year))|both|either"
    r"|i (?:agree|see|mean|meant)|(?:what|how) about|which (?:means|is why))\b",
    re.IGNORECASE,
)
_POINTING = re.compile(
    r"\b(?:it|its|they|them|their|he|she|him|his|her|those|these|too|as well|instead|either|above|the same|the other"
    r"|th(?:at|is)(?! (?:i|we|you|the|a|morning|afternoon|evening|week|month|year)\b))\b",
    re.IGNORECASE,
)
# One inside brackets or quotation marks is an aside, or somebody else's.
_QUESTION_MARK = re.compile(r"[?？؟](?![)\]\"”])[\W_]*$")
_UNMARKED_QUESTION = re.compile(
    r"(?:(?:how|what|where|when|why|who) (?:do|does|did|can|should)|(?:does|did|has|can|is) (?:any|some)(?:one|body)"
    r"|(?:do|did|can|could|are) you)\b[^.!]*$",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(
    r"\b(?:y(?:es|eah?|ep|up)|no(?! worries| problem)|nope|nah|not|never|sure|agreed?|ok(?:ay)?|sounds good|will do"
    r"|i can|i will|done|lgtm)\b|n['’]t\b",
    re.IGNORECASE,
)


def remarks(text: str) -> list[str]:
    """Split a message into sentences. A pasted block is one, in brackets. Emoji codes go, unless between words."""
    found: list[str] = []
    for place, piece in enumerate(_CODE.split(text[:READ_CHARACTERS])):
        if place % 2:
            found.append(_code(piece))
            continue
        piece = _LONG_QUERY.sub(r"\1?…", _LINK_AS_ITS_LABEL.sub(r"\2", _EMOJI.sub(_between_words, piece)))
        for inner, part in enumerate(_BLOCK_QUOTE.split(_CHANNEL_ID.sub("[a channel]", piece))):
            found += [_quoted(part)] if inner % 2 else _sentences(part)
    return found


def is_pasted(sentence: str) -> bool:
    return sentence.startswith(("[code: ", "[quoting: "))


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[:characters].rsplit(' ', 1)[0]} …"


def topic_words(text: str) -> frozenset[str]:
    """Return the stems that say what a text is about. Links, mentions and emoji codes are none."""
    return _topic_words(text[:READ_CHARACTERS])


@lru_cache(maxsize=4096)
def _topic_words(text: str) -> frozenset[str]:
    return stems(_MENTION.sub(" ", _EMOJI.sub(" ", _ATTACHED.sub(" ", text))).replace("+1", " "))


def stems(text: str) -> frozenset[str]:
    """Stem all but the plain words. A script without spaces is cut into pairs of characters."""
    return frozenset(stem for word in words(text) for stem in _stems_of_word(word))


@lru_cache(maxsize=20_000)
def _stems_of_word(word: str) -> tuple[str, ...]:
    spellings = (word, _STRETCHED.sub(r"\1", word), _STRETCHED.sub(r"\1\1", word))
    if not PLAIN_WORDS.isdisjoint(spellings) or _LAUGH.fullmatch(word):
        return ()
    if UNSPACED.match(word):
        return tuple(word[start : start + 2] for start in range(len(word) - 1))
    return (_ENDING.sub("", word),)


def has_attachment(text: str) -> bool:
    return bool(_ATTACHED.search(text))


def asks(sentence: str) -> bool:
    return bool(_QUESTION_MARK.search(sentence) or _UNMARKED_QUESTION.match(_opening(sentence)))


def says_yes_or_no(sentence: str) -> bool:
    return bool(_YES_OR_NO.search(sentence))


def leans(text: str) -> bool:
    """Whether a text needs what was said before it: it points back, or names no topic."""
    if has_attachment(text):
        return not topic_words(text)
    return len(topic_words(text)) < WORDS_OF_A_TOPIC or points_back(text)


def names_a_subject(text: str) -> bool:
    """Whether a message says in words what it is about. A link, a picture or pasted code does not."""
    said = [each for each in remarks(text) if not each.startswith("[code: ")]
    return len(topic_words(" ".join(said))) >= WORDS_OF_A_PARAGRAPH or any(
        len(topic_words(each)) >= WORDS_OF_A_TOPIC + 2 * points_back(" ".join(said[: place + 1])) + has_attachment(each)
        for place, each in enumerate(said)
        if not points_back(each)
    )


def is_laughter(text: str) -> bool:
    return all(map(_LAUGH.fullmatch, words(text)))


def points_back(text: str) -> bool:
    """Whether a text opens as a reply does, or has a pronoun before anything that it could stand for."""
    opening = _opening(text)
    pointing = _POINTING.search(opening)
    return bool(_REPLYING.match(opening) or (pointing and len(topic_words(opening[: pointing.start()])) < 2))


def _opening(text: str) -> str:
    return _GREETING.sub("", _MENTION.sub("", text))


def _between_words(found: re.Match[str]) -> str:
    before, after = found.string[: found.start()][-2:], found.string[found.end() :][:2]
    return found[0] if re.fullmatch(r"\w  \w", before + after) else ""


def _sentences(text: str) -> list[str]:
    found: list[str] = []
    for line in text.splitlines():
        goes_on = False
        for part in map(str.strip, sentences(one_line(line))):
            found.append(f"{found.pop()} {part}" if goes_on else part)
            goes_on = len(found[-1]) < SENTENCE_CHARACTERS and _is_unfinished(found[-1])
    return [shortened(each, SENTENCE_CHARACTERS) for each in found]


def _quoted(text: str) -> str:
    unmarked = re.sub(r"(?m)^\s*>+", "", text)
    return f"[quoting: {shortened(one_line(unmarked), QUOTED_CHARACTERS)}]"


def _code(text: str) -> str:
    """Put code on one line. Of a long block both ends are kept, since an error comes last."""
    code, half = " ⏎ ".join(filter(None, map(one_line, text.splitlines()))), CODE_CHARACTERS // 2
    if len(code) > CODE_CHARACTERS:
        code = f"{shortened(code, half)} {code[-half:].split(' ', 1)[-1]}"
    return f"[code: {code}]"


def _is_unfinished(sentence: str) -> bool:
    return bool(_ABBREVIATED.search(sentence)) or any(sentence.count(a) > sentence.count(b) for a, b in _BRACKETS)
