"""The small model's language: what it is shown for a turn, and the lines it answers with. Training uses it too."""

import re
from dataclasses import dataclass

BASE_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PROMPT_START, PROMPT_END, REPLY_END = "<|im_start|>", "\n", "<|im_end|>"
NOTHING = "none"

# One common word each: the model reads and writes them in one token.
_WORD_FOR_KEY = {
    "lives_in": "home",
    "job_title": "job",
    "works_on": "project",
    "reply_length": "length",
    "reply_language": "reply",
    "dislikes": "hates",
}
_KEY_FOR_WORD = {word: key for key, word in _WORD_FOR_KEY.items()}
_LABEL = re.compile(
    r"(?:(?P<mark>end|fix|past) )?(?:@(?P<about>[^:|<\n]+?) )?(?P<key>[a-z][a-z0-9_]*):"
    r"(?P<value>[^|<]*)(?:\|(?P<time>[^|<]*))?(?:<(?P<wrong>[^|<]*))?"
)
_LINK = re.compile(r"https?://\S+")


@dataclass(frozen=True, slots=True)
class Label:
    key: str
    value: str
    mark: str | None = None
    about: str | None = None
    time: str | None = None
    wrong: str | None = None

    @classmethod
    def parse(cls, line: str) -> "Label | None":
        match = _LABEL.fullmatch(line.strip())
        if match is None:
            return None
        time, wrong = ((match[part] or "").strip() or None for part in ("time", "wrong"))
        key = _KEY_FOR_WORD.get(match["key"], match["key"])
        return cls(key, match["value"].strip(), match["mark"], match["about"], time, wrong)

    def __str__(self) -> str:
        head = (self.mark, self.about and f"@{self.about}", f"{_WORD_FOR_KEY.get(self.key, self.key)}:")
        tail = (self.value, self.time and f"| {self.time}", self.wrong and f"< {self.wrong}")
        return " ".join(filter(None, (*head, *tail)))


def request(text: str, *, question: str | None = None, earlier: str | None = None) -> str:
    """`question` is another person's; `earlier` is the speaker's own."""
    context = [f"{name}: {_inert(turn)}" for name, turn in (("Question", question), ("Earlier", earlier)) if turn]
    return "\n".join([*context, f'"{_inert(text)}"'])


def _inert(text: str) -> str:
    """On one line, so that it cannot forge context; with no control token; and without links, which are slow."""
    return " ".join(_LINK.sub("[link]", text).replace("<", "‹").split())
