"""Links to messages on Slack and Discord."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

_SLACK_ID = re.compile(r"\d{10}\.\d{6}")


def link_to(turn: Mapping[str, Any]) -> str | None:
    """Return a link to the message on Slack or Discord, if its ids tell which it came from."""
    channel, thread, id_ = (quote(turn[part] or "", safe="") for part in ("channel", "thread", "id"))
    if turn["guild"]:
        return f"https://discord.com/channels/{quote(turn['guild'], safe='@')}/{thread or channel}/{id_}"
    if _SLACK_ID.fullmatch(id_):
        within = f"?{urlencode({'thread_ts': thread, 'cid': channel})}" if thread else ""
        return f"https://slack.com/archives/{channel}/p{id_.replace('.', '')}{within}"
    return None
