"""Turns a Slack message into a turn, as the importer does for an export."""

import re
from collections.abc import Mapping
from xml.sax.saxutils import unescape

from factfold_client.records import Json, Turn, Visibility, webhook_author
from factfold_client.slack.directory import UNKNOWN, Listing

_SPEECH = {"", "bot_message", "thread_broadcast", "me_message", "file_share"}
_SLACKBOT = "USLACKBOT"
_LINKED_ID = re.compile(r"<[@#]([A-Z0-9]+)[|>]")
_LINK = re.compile(r"<[@#]([A-Z0-9]+)(?:\|[^<>]*)?>")
_MAX_LINKED_IDS = 20


def is_speech(message: Json) -> bool:
    return (message.get("subtype") or "") in _SPEECH and not message.get("is_ephemeral")


def words_of(message: Json) -> str:
    """The author's own words. Attachments count only for a bot: a member's are previews and shared messages."""
    text: str = message.get("text") or ""
    if text.strip() or not _says_it_is_a_bot(message):
        return text
    blocks = map(_block_words, message.get("blocks") or ())
    attachments = map(_attachment_words, message.get("attachments") or ())
    return "\n".join(filter(None, (*blocks, *attachments)))


def ids_to_look_up(message: Json, channel: str) -> set[str]:
    linked = list(dict.fromkeys(_LINKED_ID.findall(words_of(message))))[:_MAX_LINKED_IDS]
    return set(filter(None, (channel, message.get("user"), *linked)))


def turn_of(message: Json, channel: str, visibility: Visibility, listings: Mapping[str, Listing]) -> Turn:
    posing_as = message.get("username") and webhook_author(message["username"])
    author = message.get("user") or posing_as or message.get("bot_id") or "bot"
    user = listings.get(author, UNKNOWN)
    is_bot = user.is_bot or _says_it_is_a_bot(message)
    profile = message.get("user_profile") or {}
    name = user.name or profile.get("display_name") or profile.get("real_name") or profile.get("name")
    if is_bot and not name:
        name = message.get("username") or (message.get("bot_profile") or {}).get("name")
    text = words_of(message)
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

    return unescape(_LINK.sub(named, words_of(message)))


def _says_it_is_a_bot(message: Json) -> bool:
    return bool(message.get("subtype") == "bot_message" or message.get("bot_id") or message.get("user") == _SLACKBOT)


def _block_words(block: Json) -> str:
    text = block.get("text") or ""
    return text if isinstance(text, str) else str(text.get("text") or "")


def _attachment_words(attachment: Json) -> str:
    if any(map(attachment.get, ("is_share", "is_msg_unfurl", "from_url"))):
        return ""
    fields = (
        ": ".join(map(str, filter(None, (item.get("title"), item.get("value")))))
        for item in attachment.get("fields") or ()
    )
    parts = (*map(attachment.get, ("pretext", "title", "text")), *fields)
    return "\n".join(filter(None, parts)) or attachment.get("fallback") or ""
