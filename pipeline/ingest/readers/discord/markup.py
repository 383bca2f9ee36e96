"""Turns Discord's raw markup into the text that a person saw."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

DELETED_USER = "456226577798135808"
"""The one id that Discord gives to every deleted account."""

_TAG = re.compile(
    r"<(?:@!?(?P<user>\d+)|@&(?P<role>\d+)|#(?P<channel>\d+)|a?(?P<emoji>:\w+:)\d+"
    r"|t:(?P<time>\d{1,10})(?::[a-zA-Z])?|(?P<command>/[\w -]+):\d+|(?P<link>https?://[^\s<>]+))>"
)


def readable(
    text: str, user_names: Mapping[str, str], channel_names: Mapping[str, str], role_names: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The plain text, and the name that stands in it for each user mentioned with markup."""
    mentions: dict[str, str] = {}

    def replace(tag: re.Match[str]) -> str:
        if user := tag["user"]:
            return "@" + mentions.setdefault(user, user_names.get(user, user))
        if role := tag["role"]:
            return "@" + role_names.get(role, role)
        if channel := tag["channel"]:
            return "#" + channel_names.get(channel, channel)
        if time := tag["time"]:
            return f"{datetime.fromtimestamp(int(time), UTC):%Y-%m-%d %H:%M} UTC"
        return tag["emoji"] or tag["command"] or tag["link"]

    plain = _TAG.sub(replace, text)
    mentions.pop(DELETED_USER, None)
    return plain, mentions
