"""Turns a Slack message into a turn, as the importer does for an export."""

import re
from collections.abc import Mapping
from xml.sax.saxutils import unescape

from factfold_client.records import Json, Turn, Visibility, webhook_author
from factfold_client.slack.directory import UNKNOWN, Listing
from factfold_client.slack.words import is_posted_by_app, words_of

_SPEECH = {"", "bot_message", "thread_broadcast", "me_message", "file_share"}
_SLACKBOT = "USLACKBOT"
_LINKED_ID = re.compile(r"<[@#]([A-Z0-9]+)[|>]")
_LINK = re.compile(r"<[@#]([A-Z0-9]+)(?:\|[^<>]*)?>")
_MAX_LINKED_IDS = 20


def is_speech(message: Json) -> bool:
    return (message.get("subtype") or "") in _SPEECH and not message.get("is_ephemeral")


def all_words(message: Json) -> str:
    """The most that a message may say, before its author has been looked up."""
    return words_of(message, by_bot=is_posted_by_app(message))


def ids_to_look_up(message: Json, channel: str) -> set[str]:
    linked = list(dict.fromkeys(_LINKED_ID.findall(all_words(message))))[:_MAX_LINKED_IDS]
    return set(filter(None, (channel, message.get("user"), *linked)))


def turn_of(message: Json, channel: str, visibility: Visibility, listings: Mapping[str, Listing]) -> Turn:
    posing_as = message.get("username") and webhook_author(message["username"])
    author = message.get("user") or posing_as or message.get("bot_id") or "bot"
    user = listings.get(author, UNKNOWN)
    # A member who posts through an app has its `bot_id` too, so the lookup decides.
    is_bot = (
        message.get("subtype") == "bot_message"
        or author in (_SLACKBOT, posing_as)
        or (bool(message.get("bot_id")) if user is UNKNOWN else user.is_bot)
    )
    profile = message.get("user_profile") or {}
    name = user.name or profile.get("display_name") or profile.get("real_name") or profile.get("name")
    if is_bot and not name:
        name = message.get("username") or (message.get("bot_profile") or {}).get("name")
    text = words_of(message, by_bot=is_bot)
    linked = {each: listings.get(each, UNKNOWN) for each in _LINKED_ID.findall(text)}
    return {
        "id": message["ts"],
        "channel": channel,
        "channel_name": listings.get(channel, UNKNOWN).name,
        "visibility": visibility,
        "thread": message.get("thread_ts"),
        "author": author,
        "author_name": name,
        "role": "assistant" if is_bot else "user",
        "timezone": user.timezone,
        "ts": message["ts"],
        "edited_ts": (message.get("edited") or {}).get("ts"),
        "text": text,
        "markup": "slack",
        # A link to a private channel does not show its name to those outside it.
        "names": {
            each: found.name for each, found in linked.items() if found.name and found.visibility in (None, "public")
        },
    }


def question_in(message: Json, listings: Mapping[str, Listing], bot: str | None) -> str:
    """A message's words with names in place of ids, and without the mention of the bot that is asked."""

    def named(link: re.Match[str]) -> str:
        return "" if link[1] == bot else listings.get(link[1], UNKNOWN).name or link[1]

    return unescape(_LINK.sub(named, all_words(message)))
