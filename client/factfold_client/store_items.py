"""Spells a key-value store's keys and values so that Factfold, which joins those that look alike, keeps them apart."""

import json
import re
import unicodedata
from collections.abc import Collection, Container
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

_UNSAFE_IN_KEY = re.compile(r"^_|_\Z|(?<=_)_|[^a-z0-9_]")
_REVISION = re.compile(r" #(\d+)\Z")


def fact_key(key: str, aliases: Container[str]) -> str:
    """Percent-encode what the server would normalise in a key, and mark one that it would take for another."""
    spelled = _UNSAFE_IN_KEY.sub(lambda found: _encoded(found[0]), key)
    return f"{spelled}%" if spelled in aliases or not spelled else spelled


def item_key(key: str) -> str:
    return unquote(key.removesuffix("%"))


def fact_value(value: dict[str, Any], held: Collection[str]) -> str:
    """Spell a value. One that the server would take for a `held` one gets a number, since that always sets it apart."""
    as_json, text = json.dumps(value, ensure_ascii=False), value.get("value")
    if same := [each for each in held if json.dumps(item_value(each), ensure_ascii=False) == as_json]:
        return same[0]
    if not (isinstance(text, str) and len(value) == 1 and text.strip() == text != "" and not text.startswith("{")):
        text = as_json
    if _letters(text) not in map(_letters, held):
        return text
    return f"{as_json} #{1 + max((int(found[1]) for found in map(_REVISION.search, held) if found), default=1)}"


def item_value(text: str) -> dict[str, Any]:
    if text.startswith("{"):
        with suppress(ValueError):
            return dict(json.loads(_REVISION.sub("", text)))
    return {"value": text}


def _encoded(character: str) -> str:
    is_kept = character.isalnum() and unicodedata.normalize("NFKC", character).casefold() == character
    return character if is_kept else "".join(f"%{byte:02x}" for byte in character.encode())


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
