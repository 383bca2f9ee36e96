"""Makes stored text safe to send."""

import re

from discord.utils import escape_mentions

_MAX_CHARACTERS = 2000
# discord.utils.escape_markdown leaves <@1> alone, and all that lies between two masked links.
_MARKUP = re.compile(r"[\\*_~`|<>\[\]#]|^[^\S\n]*-", re.MULTILINE)


def plain(text: str) -> str:
    """A message that shows the text as it is, pings nobody, and fits."""
    escaped = escape_mentions(_MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text))
    return escaped if len(escaped) <= _MAX_CHARACTERS else escaped[: _MAX_CHARACTERS - 1] + "…"
