"""Makes stored text safe to send."""

from html import escape

from factfold_client.records import Json

_MAX_CHARACTERS = 3000


def plain(text: str) -> Json:
    """Arguments for `say` or `respond` that show the text as it is, ping nobody, and fit."""
    escaped = escape(text, quote=False)
    if len(escaped) > _MAX_CHARACTERS:
        escaped = escaped[: _MAX_CHARACTERS - 1] + "…"
    block = {"type": "section", "text": {"type": "plain_text", "text": escaped, "emoji": False}}
    return {"text": escaped, "blocks": [block], "unfurl_links": False, "unfurl_media": False}
