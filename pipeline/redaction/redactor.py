"""Replace each secret by a marker. The same text always gives the same result, so a replay stays a replay."""

from pipeline.redaction.cards import find_cards
from pipeline.redaction.found import marker
from pipeline.redaction.phrases import find_phrases, kind_called
from pipeline.redaction.shapes import find_shapes


def redact(text: str) -> str:
    secrets = [*find_shapes(text), *find_cards(text), *find_phrases(text)]
    if not secrets:
        return text
    parts: list[str] = []
    position = 0
    for secret in sorted(secrets, key=lambda each: (each.start, -each.end)):
        if secret.start >= position:
            parts += text[position : secret.start], marker(secret.kind)
        position = max(position, secret.end)
    return "".join((*parts, text[position:]))


def redact_value(key: str, value: str) -> str:
    """A claim's value has no sentence around it, so its key says whether it is a secret."""
    kind = kind_called(key, value)
    return marker(kind) if kind else redact(value)
