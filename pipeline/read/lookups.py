"""List facts by their value, and turns with their links."""

from contextlib import closing
from typing import Any

from pipeline.read.episodes import check_span
from pipeline.read.links import link_to
from pipeline.text.words import holds_name, words
from storage.reading import Reader, Rows


def facts_with_value(reader: Reader, value: str | None, **asked: Any) -> Rows:
    """Stream the facts whose value holds these whole words, in any case. It also takes what `Reader.facts` takes."""
    wanted = (value or "").split()
    with closing(reader.facts(holding=words(value or ""), **asked)) as facts:
        for fact in facts:
            if all(holds_name(fact["value"], word) if words(word) else word in fact["value"] for word in wanted):
                yield fact


def linked_turns(reader: Reader, **asked: Any) -> Rows:
    """Stream turns, each with its `link`. It takes what `Reader.turns` takes."""
    check_span(asked.get("since"), asked.get("until"))
    with closing(reader.turns(**asked)) as turns:
        yield from (turn | {"link": link_to(turn)} for turn in turns)
