"""Finds what a Slack message says, in its text, blocks and attachments, and gives it in Slack's markup.

The service and the client are installed apart, so each has this file. tests/test_parity.py holds the two equal.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from xml.sax.saxutils import escape

Json = Mapping[str, Any]

_CONTROLS = ("actions", "context_actions", "input", "button", "image", "video")
_PARTS = ("title", "subtitle", "text", "body", "fields", "elements", "child_blocks")
_MARKS_OF_A_PREVIEW = ("is_share", "is_msg_unfurl", "is_app_unfurl", "from_url", "original_url", "app_unfurl_url")
_STYLES = {"code": "`", "strike": "~"}
_STAND_IN_FOR_BLOCKS = "This content can't be displayed."
_WORD = re.compile(r"[^\W_]+")


def is_posted_by_app(message: Json) -> bool:
    """Whether an app posted a message, as a bot or in a member's name."""
    return bool(message.get("subtype") == "bot_message" or message.get("bot_id") or message.get("user") == "USLACKBOT")


def words_of(message: Json, *, by_bot: bool) -> str:
    """Return the author's own words, each part once. Previews and shared messages are someone else's."""
    text, by_app = _string(message.get("text")), by_bot or is_posted_by_app(message)
    blocks = _objects(message.get("blocks"))
    attachments = [each for each in _objects(message.get("attachments")) if not any(map(each.get, _MARKS_OF_A_PREVIEW))]
    if text.strip() and not by_app:
        # What a member types is in both places.
        blocks = [block for block in blocks if block.get("type") != "rich_text"]
    shown = _lines(map(_markup, blocks))
    if by_bot or (by_app and not (text.strip() or shown)):
        attached = _lines(map(_attachment, attachments))
    else:
        # Slack sends a table that a member pastes as an attachment.
        inner = (block for each in attachments for block in _objects(each.get("blocks")))
        attached = _lines(_markup(block) for block in inner if block.get("type") == "table")
    return _without_repeat(_without_repeat(text, shown), attached)


def _without_repeat(text: str, more: str) -> str:
    """Join two parts, or choose one, since an app's text is mostly a copy or a part of its blocks."""
    if not more:
        return text
    first, second = (set(_WORD.findall(each.casefold())) for each in (text, more))
    if second and second <= first:
        return text
    return more if (first and first <= second) or text == _STAND_IN_FOR_BLOCKS else _lines((text, more))


def _attachment(attachment: Json) -> str:
    heads = (_string(attachment.get(name)) for name in ("pretext", "title", "text"))
    fields = (
        ": ".join(filter(None, (_string(field.get("title")), _string(field.get("value")))))
        for field in _objects(attachment.get("fields"))
    )
    return _lines((*heads, *fields, _markup(attachment.get("blocks")))) or _string(attachment.get("fallback"))


def _markup(node: object) -> str:
    """Write out a block or an element. One of an unknown type gives the text of its usual parts."""
    if isinstance(node, list):
        return _lines(map(_markup, node))
    if not isinstance(node, dict):
        return _string(node)
    match node.get("type"):
        case kind if kind in _CONTROLS:
            return ""
        case "rich_text_section":
            return _run(node).rstrip("\n")
        case "rich_text_quote":
            return "\n".join(f"&gt; {line}" for line in _run(node).splitlines())
        case "rich_text_preformatted":
            return f"```{_run(node)}```"
        case "rich_text_list":
            return "\n".join(f"• {_markup(item)}" for item in _objects(node.get("elements")))
        case "table" | "data_table" if isinstance(rows := node.get("rows"), list):
            return _lines(" | ".join(map(_markup, row)) for row in rows if isinstance(row, list))
        case "raw_text":
            return escape(_string(node.get("text")))
    return _lines(map(_markup, map(node.get, _PARTS)))


def _run(section: Json) -> str:
    return "".join(map(_inline, _objects(section.get("elements"))))


def _inline(element: Json) -> str:
    text = escape(_string(element.get("text")))
    match element:
        case {"type": "user", "user_id": str(user)}:
            return f"<@{user}>"
        case {"type": "channel", "channel_id": str(channel)}:
            return f"<#{channel}>"
        case {"type": "usergroup", "usergroup_id": str(group)}:
            return f"<!subteam^{group}>"
        case {"type": "broadcast", "range": str(reach)}:
            return f"<!{reach}>"
        case {"type": "emoji", "name": str(name)}:
            return f":{name}:"
        case {"type": "date", "fallback": str(date)}:
            return escape(date)
        case {"url": str(url)}:
            return f"<{escape(url)}|{text}>" if text else f"<{escape(url)}>"
        case {"style": dict(style)} if text.strip():
            # Only the styles that change what is meant.
            marks = "".join(mark for name, mark in _STYLES.items() if style.get(name))
            return f"{marks[::-1]}{text}{marks}"
    return text


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _string(value: object) -> str:
    return "" if value is None or isinstance(value, dict | list) else str(value)


def _lines(parts: Iterable[str]) -> str:
    return "\n".join(part for part in parts if part.strip())
